//! `Session::explain`.

use transom::Session;
use transom::explain::{Explained, Request};

fn session() -> Session {
    let session = Session::new().unwrap();
    let rows = "(1, 'a', 1, 10), (2, 'a', 2, NULL), (3, 'b', 1, 5), (4, 'a', 2, 30), (5, 'a', 4, 40), (6, NULL, 1, 7)";
    session
        .sql(&format!("CREATE TABLE t AS SELECT * FROM (VALUES {rows}) AS v(id, g, k, v)"))
        .unwrap();
    session
}

fn explained(query: &str, row: Option<u64>) -> Explained {
    session().explain(query, &Request { row, ..Request::default() }).unwrap().windows.remove(0)
}

#[test]
fn idioms_are_named_even_without_the_tables() {
    for (query, idiom) in [
        ("SELECT sum(v) OVER (ORDER BY k) FROM {}", "Running total of v"),
        ("SELECT avg(v * 2) OVER (ORDER BY k ROWS 2 PRECEDING) FROM {}", "Moving average of v * 2"),
        ("SELECT v / sum(v) OVER (PARTITION BY g) AS v FROM {}", "Partition total"),
        (
            "SELECT last_value(v) IGNORE NULLS OVER w FROM {} WINDOW w AS (ORDER BY k)",
            "Forward fill",
        ),
        (
            "SELECT * FROM {} x QUALIFY row_number() OVER (PARTITION BY x.g ORDER BY k) = 1",
            "Deduplication",
        ),
        (
            "WITH r AS (SELECT *, rank() OVER (ORDER BY v) AS n FROM {}) SELECT * FROM r WHERE n < 4",
            "Top 3: keeps",
        ),
        (
            "SELECT CASE WHEN row_number() OVER (ORDER BY k) = 1 THEN v ELSE 0 END FROM {}",
            "First occurrence",
        ),
    ] {
        for table in ["t", "elsewhere"] {
            let found = explained(&query.replace("{}", table), None).narration.idiom;
            assert!(found.as_ref().is_some_and(|it| it.starts_with(idiom)), "{query}: {found:?}");
        }
    }
}

#[test]
fn checks_give_evidence_or_stay_quiet() {
    for (call, wanted) in [
        ("row_number() OVER (PARTITION BY g ORDER BY k)", "2 rows in 1 g partition tie on k"),
        ("sum(v) OVER (ORDER BY k ROWS 1 PRECEDING)", "5 rows tie on k"),
        ("last_value(v) OVER (PARTITION BY g ORDER BY id)", "stops short on 3 rows"),
        ("lag(v) OVER (PARTITION BY g)", "this affects 4 rows"),
        ("lag(v) OVER (PARTITION BY id)", ""),
        ("row_number() OVER (PARTITION BY g ORDER BY k, id)", ""),
        ("rank() OVER (ORDER BY k)", ""),
        (
            "last_value(v) OVER (ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)",
            "",
        ),
    ] {
        let findings = explained(&format!("SELECT {call} FROM t"), None).findings;
        let messages: String = findings.iter().map(|finding| finding.message.clone()).collect();
        assert!(
            messages.contains(wanted) && messages.is_empty() == wanted.is_empty(),
            "{call}: {messages}"
        );
    }
}

#[test]
fn the_rows_that_are_marked_give_the_value() {
    for frame in [
        "",
        "ROWS BETWEEN 1 FOLLOWING AND 2 FOLLOWING",
        "RANGE BETWEEN 1 PRECEDING AND 2 FOLLOWING EXCLUDE TIES",
        "GROUPS BETWEEN 1 PRECEDING AND CURRENT ROW EXCLUDE CURRENT ROW",
    ] {
        let query = format!(
            "SELECT array_agg(id) FILTER (WHERE id <> 5) OVER (PARTITION BY g ORDER BY k {frame}) FROM t"
        );
        for row in 1..=6 {
            let story = explained(&query, Some(row)).row.unwrap();
            let marked = story.neighbours.iter().filter(|it| it.in_frame);
            let ids: Vec<_> = marked.map(|it| it.values[1].clone().unwrap()).collect();
            let current = story.neighbours.iter().find(|it| it.is_current).unwrap();
            assert_eq!(
                current.values[2],
                (!ids.is_empty()).then(|| format!("[{}]", ids.join(", ")))
            );
            assert_eq!(story.frame_rows, Some(ids.len() as i64));
        }
    }
}

#[test]
fn a_row_is_counted_in_the_result() {
    let query = "SELECT * FROM (SELECT id, lag(v) IGNORE NULLS OVER (PARTITION BY g ORDER BY k) AS before FROM t) \
                 WHERE id < 5 ORDER BY id DESC";
    let story = explained(query, Some(1)).row.unwrap();
    assert_eq!(
        story.summary,
        "Row 1 of the result has before = 10. It is row 3 of 4 where g is a."
    );
    let marks = story.neighbours.iter().map(|it| (it.is_source, it.is_peer));
    assert_eq!(
        Vec::from_iter(marks),
        [(true, false), (false, true), (false, false), (false, false)]
    );

    let error =
        session().explain(query, &Request { row: Some(5), ..Request::default() }).unwrap_err();
    assert!(error.message().contains("the result has 4 rows"), "{error}");
    let grouped = "SELECT max(s) FROM (SELECT sum(sum(v)) OVER () AS s FROM t GROUP BY g)";
    assert!(
        explained(grouped, Some(3))
            .row
            .unwrap()
            .summary
            .starts_with("Row 3 of the window's input has s = 92")
    );
}
