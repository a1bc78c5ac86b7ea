//! Draws nodes as SVG, from the top down, with a row for each stage.

use std::collections::{BTreeMap, HashMap};

use maud::{Html, html};

use super::NodeStory;

const WIDTH: usize = 176;
const HEIGHT: usize = 42;
const ACROSS: usize = WIDTH + 20;
const DOWN: usize = HEIGHT + 24;
const MARGIN: usize = 8;
const MOST_CHARACTERS: usize = 24;

/// A column and a row.
type Cell = (usize, usize);

pub fn draw(nodes: &[NodeStory]) -> Html {
    let places: HashMap<_, _> =
        nodes.iter().enumerate().map(|(index, it)| (&it.id, index)).collect();
    let sources =
        |node: &NodeStory| node.sources.iter().filter_map(|id| places.get(id).copied()).collect();
    let sources: Vec<Vec<usize>> = nodes.iter().map(sources).collect();
    let cells = arrange(&sources);
    let corner = |node: usize| (MARGIN + cells[node].0 * ACROSS, MARGIN + cells[node].1 * DOWN);
    let corners = || (0..nodes.len()).map(corner);
    let width = corners().map(|it| it.0).max().unwrap_or(0) + WIDTH + MARGIN;
    let height = corners().map(|it| it.1).max().unwrap_or(0) + HEIGHT + MARGIN;
    let edge = |from: usize, to: usize| {
        let ((x1, y1), (x2, y2)) = (corner(from), corner(to));
        let (x1, y1, x2) = (x1 + WIDTH / 2, y1 + HEIGHT, x2 + WIDTH / 2);
        let (turn, middle) = (y2 - (DOWN - HEIGHT), y2 - (DOWN - HEIGHT) / 2);
        format!("M{x1} {y1}V{turn}C{x1} {middle} {x2} {turn} {x2} {y2}")
    };
    html! {
        svg width=(width) height=(height) role="group" aria-label="The graph of nodes" {
            marker #arrow viewBox="0 0 8 8" refX="8" refY="4"
                markerWidth="6" markerHeight="6" orient="90" {
                path d="M0 0L8 4L0 8z" {}
            }
            @for (node, sources) in sources.iter().enumerate() {
                @for &source in sources {
                    path.edge d=(edge(source, node)) marker-end="url(#arrow)" {}
                }
            }
            @for ((index, node), (x, y)) in nodes.iter().enumerate().zip(corners()) {
                a href={ "#node-" (index) } class=(super::html::tone(node)) {
                    title { (node.title()) }
                    rect x=(x) y=(y) width=(WIDTH) height=(HEIGHT) rx="6" {}
                    text x=(x + 10) y=(y + 18) { (cut(node.label.as_ref().unwrap_or(&node.id))) }
                    text.quiet x=(x + 10) y=(y + 34) { (cut(&node.action)) }
                }
            }
        }
    }
}

/// A node takes the leftmost column that is free from its row down to its last reader, so that its
/// edges can run straight down and cross no node. It prefers the column of its first source.
fn arrange(sources: &[Vec<usize>]) -> Vec<Cell> {
    let mut rows = vec![0; sources.len()];
    for (node, sources) in sources.iter().enumerate() {
        rows[node] = sources.iter().map(|&source| rows[source] + 1).max().unwrap_or(0);
    }
    // Each node then sinks to just above its first reader, which keeps a late load near its join.
    let mut readers: Vec<Option<(usize, usize)>> = vec![None; sources.len()];
    for (node, sources) in sources.iter().enumerate().rev() {
        rows[node] = readers[node].map_or(rows[node], |(first, _)| first - 1);
        for &source in sources {
            let (first, last) = readers[source].unwrap_or((rows[node], rows[node]));
            readers[source] = Some((first.min(rows[node]), last.max(rows[node])));
        }
    }
    let mut by_row: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    rows.iter().enumerate().for_each(|(node, &row)| by_row.entry(row).or_default().push(node));
    let (mut cells, mut free_from) = (vec![(0, 0); sources.len()], vec![0; sources.len()]);
    for (row, mut nodes) in by_row {
        nodes.sort_by_key(|&node| sources[node].first().map_or(usize::MAX, |&it| cells[it].0));
        for node in nodes {
            let mut columns =
                sources[node].first().map(|&it| cells[it].0).into_iter().chain(0..sources.len());
            let column = columns.find(|&column| free_from[column] <= row).unwrap_or(0);
            free_from[column] = readers[node].map_or(row + 1, |(_, last)| last);
            cells[node] = (column, row);
        }
    }
    cells
}

fn cut(text: &str) -> String {
    match text.chars().count() > MOST_CHARACTERS {
        true => text.chars().take(MOST_CHARACTERS - 1).chain(['…']).collect(),
        false => text.to_owned(),
    }
}
