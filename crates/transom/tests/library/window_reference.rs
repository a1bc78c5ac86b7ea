//! Runs the examples of `docs/windows.md`, and holds it against the catalogue of functions.

use transom::Session;
use transom_core::Function;

use crate::sql_files::rows;

const PAGE: &str = include_str!("../../../../docs/windows.md");

/// A session in which the page's first SQL block has made the sample table.
fn session() -> Session {
    let session = Session::new().unwrap();
    session.sql(blocks()[0].strip_prefix("sql").unwrap()).unwrap();
    session
}

/// The fenced blocks from the first one of SQL on, each starting with its language.
fn blocks() -> Vec<&'static str> {
    PAGE.split("```").skip(1).step_by(2).skip_while(|block| !block.starts_with("sql")).collect()
}

/// The page rounds to two decimals.
fn rounded(cell: &str) -> String {
    let number = cell.parse::<f64>();
    number.map_or(cell.into(), |number| ((number * 100.0).round() / 100.0 + 0.0).to_string())
}

#[test]
fn examples_in_tables_give_their_results() {
    let (session, mut examples) = (session(), 0);
    for line in PAGE.lines() {
        let cells: Vec<_> = line.split('|').map(|cell| cell.trim().trim_matches('`')).collect();
        let [.., example, expected, ""] = cells[..] else { continue };
        if example.contains(" OVER ") {
            let query = format!("SELECT {example} FROM sales WINDOW w AS (ORDER BY day)");
            let batches = session.sql(&query).and_then(|table| table.collect()).expect(&query);
            let values: Vec<_> = rows(&batches).iter().map(|row| rounded(&row[0])).collect();
            assert_eq!(values.join(" "), expected, "{example}");
            examples += 1;
        }
    }
    assert!(examples > Function::all().count());
}

#[test]
fn queries_give_the_rows_printed_after_them() {
    let (session, mut examples) = (session(), 0);
    for pair in blocks()[1..].windows(2) {
        let Some(query) = pair[0].strip_prefix("sql") else { continue };
        let table = session.sql(query).expect(query);
        let names = table.schema().unwrap().fields().iter().map(|f| f.name().clone()).collect();
        let lines = [vec![names], rows(&table.collect().unwrap())].concat().concat().join(" ");
        let expected = pair[1].strip_prefix("text").expect(query);
        assert!(lines.split_whitespace().eq(expected.split_whitespace()), "{query}: {lines}");
        examples += 1;
    }
    assert!(examples > 0);
}

#[test]
fn every_function_is_described() {
    for function in Function::all() {
        let opening = format!("| `{function}`");
        let line = PAGE.lines().find(|line| line.starts_with(&opening)).expect(&opening);
        assert!(line.contains(function.description), "{line}");
        assert!(
            function.aliases.iter().all(|alias| line.contains(&format!("`{alias}`"))),
            "{line}"
        );
    }
}
