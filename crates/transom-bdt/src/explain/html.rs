//! An explanation as one page, which fetches nothing and has no script.

use maud::{Html, html};
use transom::explain::{Severity, list};

use super::{Explanation, NodeStory, graph};

impl Explanation {
    pub fn to_html(&self) -> String {
        let body = html! {
            nav { (graph::draw(&self.nodes)) }
            main {
                h1 { (self.title()) }
                p { (self.summary) }
                @for output in &self.outputs {
                    p {
                        b { (output.name) } " (" (output.write_mode) ")"
                        " is made from " (list(&output.sources)) "."
                    }
                }
                @for (index, node) in self.nodes.iter().enumerate() {
                    (self.card(index, node))
                }
            }
        };
        transom::html::page(self.title(), include_str!("style.css"), body)
    }

    fn card(&self, index: usize, node: &NodeStory) -> Html {
        let place = |id: &String| self.nodes.iter().position(|it| it.id == *id);
        html! {
            section id={ "node-" (index) } class=(tone(node)) {
                h2 { (node.title()) }
                p.quiet {
                    (node.action)
                    @for (nth, source) in node.sources.iter().enumerate() {
                        @if nth == 0 { ", from " } @else { " and " }
                        a href=[place(source).map(|it| format!("#node-{it}"))] { (source) }
                    }
                }
                @for sentence in node.effect.iter().chain(&node.rows) { p { (sentence) } }
                dl { @for (label, names) in node.changes() { dt { (label) } dd { (names) } } }
                @for window in &node.windows {
                    h3 { (window.name) ": " code { (window.call) } }
                    dl { @for (label, text) in window.parts() { dt { (label) } dd { (text) } } }
                }
                @for finding in &node.findings {
                    p class={ "finding " (finding.severity) } {
                        b { (finding.severity) ": " } (finding.message)
                        @if let Some(fix) = &finding.fix { br; b { "fix: " } (fix) }
                    }
                }
            }
        }
    }
}

/// The class that colours a node.
pub fn tone(node: &NodeStory) -> &'static str {
    match node.findings.iter().map(|finding| finding.severity).max() {
        Some(Severity::Error) => "error",
        Some(Severity::Warning) => "warning",
        _ if !node.windows.is_empty() => "window",
        _ => "plain",
    }
}
