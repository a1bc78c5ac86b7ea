//! The report: one HTML page that needs no other file and runs no script.

mod chart;

use maud::{Html, html};

use super::{Outcome, Summary};
use crate::html::cut;
use crate::{Result, Table};

const MOST_ROWS: usize = 1000;
/// A wide table shows fewer rows, so that a browser can still lay the page out.
const MOST_CELLS: usize = 50_000;

pub(super) fn page(outcome: &Outcome) -> Result<String> {
    let summary = &outcome.summary;
    let body = html! {
        h1 { (summary.operator) " report" }
        p.quiet {
            (count(summary.rows_read())) " rows read, "
            (count(summary.rows_removed())) " removed, "
            (count(summary.rows_written)) " written"
        }
        input #show-output type="radio" name="tab" checked;
        label for="show-output" { "Output" }
        input #show-summary type="radio" name="tab";
        label for="show-summary" { "Summary" }
        section #output {
            (chart::draw(outcome)?)
            h2 { "Table" }
            (first_rows(&outcome.table, summary.rows_written)?)
        }
        section #summary {
            (account(summary))
            @for note in &summary.reading_notes { p.quiet { (note) } }
            @if summary.rows_removed() > 0 {
                h2 { "Removed rows" }
                (first_rows(&outcome.removed, summary.rows_removed())?)
            }
        }
    };
    Ok(crate::html::page(&format!("{} report", summary.operator), include_str!("style.css"), body))
}

fn account(summary: &Summary) -> Html {
    let counts = [
        ("Rows read", summary.rows_read()),
        ("Dirty rows removed", summary.dirty_rows),
        ("Rows removed for nulls", summary.null_rows),
        ("Rows written", summary.rows_written),
    ];
    html! {
        @if !summary.notes.is_empty() {
            h2 { "Notes" }
            p.notes { (summary.notes) }
        }
        h2 { "Rows" }
        table.facts {
            @for (name, rows) in counts { tr { th scope="row" { (name) } td.number { (count(rows)) } } }
        }
        h2 { "Parameters" }
        table.facts {
            @for (name, setting) in &summary.parameters {
                tr { th scope="row" { (name) } td { (setting) } }
            }
        }
    }
}

fn first_rows(table: &Table, total: u64) -> Result<Html> {
    let most = (MOST_CELLS / table.schema()?.fields().len().max(1)).clamp(10, MOST_ROWS);
    let (rows, shown, has_more) = crate::html::first_rows(table, most)?;
    Ok(html! {
        p.quiet {
            @if has_more {
                "The first " (count(shown as u64)) " of " (count(total)) " rows"
            } @else {
                "All rows (" (count(total)) ")"
            }
        }
        div.scrolling tabindex="0" { (rows) }
    })
}

/// A number with commas between its thousands.
fn count(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", count(thousands), number % 1000),
    }
}
