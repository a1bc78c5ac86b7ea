//! What Transom's pages share, and a table's first rows as HTML.

use maud::{DOCTYPE, Html, html};

use crate::{Result, Table, cells};

const MOST_CHARACTERS: usize = 500;

/// A whole page, which may fetch nothing and run no script.
pub fn page(title: &str, style: &'static str, body: Html) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy"
                    content="default-src 'none'; style-src 'unsafe-inline'";
                title { (title) }
                style { (Html::from_already_escaped(style.to_owned())) }
            }
            body { (body) }
        }
    };
    page.into_string()
}

impl Table {
    /// The first rows as an HTML table, with a line below it if there are more.
    pub fn to_html(&self, most_rows: usize) -> Result<String> {
        let (table, shown, has_more) = first_rows(self, most_rows)?;
        Ok(html! { (table) @if has_more { p { "The first " (shown) " rows" } } }.into_string())
    }
}

/// The table, how many rows it shows, and whether there are more.
pub(crate) fn first_rows(table: &Table, most: usize) -> Result<(Html, usize, bool)> {
    let (schema, mut rows) = (table.schema()?, Vec::new());
    for batch in table.stream()? {
        let batch = batch?;
        let wanted = most.saturating_add(1) - rows.len();
        rows.extend(cells(&batch.slice(0, batch.num_rows().min(wanted)))?);
        if rows.len() > most {
            break;
        }
    }
    let has_more = rows.len() > most;
    rows.truncate(most);
    let is_number = |column: usize| schema.field(column).data_type().is_numeric();
    let markup = html! {
        table.rows {
            thead { tr {
                @for (column, field) in schema.fields().iter().enumerate() {
                    th.number[is_number(column)] scope="col" { (field.name()) }
                }
            } }
            tbody { @for row in &rows { tr {
                @for (column, cell) in row.iter().enumerate() {
                    td.number[is_number(column)].quiet[cell.is_none()] {
                        (cut(cell.as_deref().unwrap_or("null"), MOST_CHARACTERS))
                    }
                }
            } } }
        }
    };
    Ok((markup, rows.len(), has_more))
}

pub(crate) fn cut(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
