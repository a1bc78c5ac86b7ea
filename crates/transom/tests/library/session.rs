//! Sessions: names, errors, statements, row order and interrupts.

use std::sync::Arc;

use transom::arrow::array::{AsArray, Int64Array, RecordBatch};
use transom::arrow::datatypes::Int64Type;
use transom::{ErrorKind, Format, Interrupt, Options, Session, Table};

/// The table as CSV, with `|` between its lines.
pub fn text(table: &Table) -> String {
    let mut csv = Vec::new();
    table.write_to(&mut csv, Format::Csv).unwrap();
    String::from_utf8(csv).unwrap().trim_end().replace('\n', "|")
}

fn sales() -> Session {
    let db = Session::new().unwrap();
    let rows = r#"SELECT * FROM (VALUES (1, 30, 7, 8), (2, 10, 5, 6)) AS t(Id, Price, "Ab", "AB")"#;
    db.register("Sales", db.sql(rows).unwrap().materialize().unwrap()).unwrap();
    db
}

#[test]
fn names_match_exactly_or_else_in_the_only_other_case() {
    let db = sales();
    for (query, expected) in [
        ("SELECT price, SALES.id FROM sales", "Price,Id|30,1|10,2"),
        (r#"SELECT "PRICE", Ab, AB FROM "Sales" LIMIT 1"#, "Price,Ab,AB|30,7,8"),
        ("SELECT -price AS price FROM sales ORDER BY PRICE", "price|-30|-10"),
        ("SELECT sum(price) AS price FROM sales HAVING sum(price) > 1", "price|40"),
        ("SELECT id, rank() OVER (ORDER BY price) AS R FROM sales QUALIFY r = 1", "Id,R|2,1"),
        ("SELECT lag(id) OVER W AS x FROM sales WINDOW w AS (ORDER BY PRICE) LIMIT 1", "x|2"),
        ("WITH C(Cost) AS (SELECT price FROM sales) SELECT c.COST FROM c", "Cost|30|10"),
        ("SELECT id FROM (SELECT * EXCLUDE (price) FROM sales) AS S WHERE s.ID = 2", "Id|2"),
        ("SELECT * REPLACE (0 AS price) FROM sales LIMIT 1", "Id,Price,Ab,AB|1,0,7,8"),
        ("SELECT b.price FROM sales JOIN sales B USING (id) ORDER BY id", "Price|30|10"),
        ("SELECT id FROM sales UNION SELECT 0 ORDER BY id", "Id|0|1|2"),
        ("SELECT id FROM sales WHERE id IN (SELECT 2 AS id)", "Id|2"),
        (
            "SELECT id FROM sales WHERE EXISTS (SELECT 1 FROM (SELECT 10 AS P) WHERE p = price)",
            "Id|2",
        ),
        (
            "WITH RECURSIVE r AS (SELECT 1 AS N UNION ALL SELECT n + 1 FROM R WHERE n < 2) \
             SELECT n FROM r",
            "N|1|2",
        ),
    ] {
        assert_eq!(text(&db.sql(query).expect(query)), expected, "{query}");
    }
}

#[test]
fn a_mistake_gets_its_cause_its_place_and_the_nearest_name() {
    let db = sales();
    for (query, cause, place) in [
        ("SELECT prise FROM sales", r#"named "prise"; did you mean "Price"?"#, "1, column 8"),
        ("SELECT 1;\nSELECT 'é', zz FROM sales", r#"choose from "Id", "Price""#, "2, column 13"),
        ("SELECT ab FROM sales", r#"ambiguous; write one of "Ab", "AB""#, "1, column 8"),
        ("SELECT id FROM sales a, sales b", r#""Id" is ambiguous"#, "1, column 8"),
        ("SELECT sum(id) OVER (ORDER BY prise) FROM sales", "did you mean", "1, column 31"),
        ("SELECT * FROM sale", r#"no table named "sale"; did you mean "Sales"?"#, "1, column 15"),
        ("SELECT * FROM t.csv", "single quotes: 't.csv'", "1, column 15"),
        ("SELECT sqr(2)", "sqrt", "1, column 8"),
        ("SELECT (1\n  FROM sales", "syntax error", "2, column 3"),
        ("SELECT 1 +", "found the end", "1, column 11"),
        ("SELECT 'open", "Unterminated", "1, column 8"),
    ] {
        let error = db.sql(query).unwrap_err().to_string();
        assert!(error.contains(cause), "{query}: {error}");
        assert!(error.contains(&format!("at line {place}:")), "{query}: {error}");
    }
}

#[test]
fn what_cannot_be_obeyed_is_refused() {
    let db = sales();
    for (statement, cause) in [
        (" ; -- nothing", "no SQL"),
        ("COPY sales TO 'copy.csv'", "not supported"),
        ("EXPLAIN ANALYZE COPY sales TO 'copy.csv'", "not supported"),
        ("CREATE TABLE sales (x INT)", "already exists"),
        ("CREATE TABLE other.t (x INT)", "schema"),
        ("DROP TABLE other.sales", "schema"),
        ("CREATE TABLE t (x INT PRIMARY KEY)", "PRIMARY KEY"),
        ("CREATE VIEW v AS SELECT 1; INSERT INTO v VALUES (2)", "cannot insert"),
        ("CREATE TABLE n (x INT NOT NULL); INSERT INTO n VALUES (NULL)", "null"),
        ("SELECT * FROM sales NATURAL JOIN (SELECT 1 AS id) AS t", "spelled alike"),
    ] {
        let error = db.sql(statement).expect_err(statement).to_string();
        assert!(error.contains(cause), "{statement}: {error}");
    }
}

#[test]
fn statements_make_tables_that_keep_their_rows_in_order() {
    let db = Session::new().unwrap();
    let script = "CREATE TABLE t (Qty INT, note TEXT); INSERT INTO t VALUES (3, ';'), (1, 'b');
                  INSERT INTO T (qty) VALUES (2); CREATE TABLE u AS SELECT * FROM t;
                  CREATE VIEW v AS SELECT qty, lag(note) OVER () AS last FROM u; DROP TABLE t;
                  SELECT * FROM v";
    assert_eq!(text(&db.sql(script).unwrap()), "Qty,last|3,|1,;|2,b");
    assert_eq!(text(&db.sql("SHOW TABLES").unwrap()), "name|u|v");
}

#[test]
fn uneven_batches_keep_their_order_on_any_number_of_threads() {
    let batches = [0, 5, 5, 40_000, 40_100, 100_000].windows(2).map(|ends| {
        let ids = Arc::new(Int64Array::from_iter_values(ends[0]..ends[1]));
        RecordBatch::try_from_iter([("id", ids as _)]).unwrap()
    });
    let batches: Vec<_> = batches.collect();
    for threads in [Some(1), Some(7)] {
        let db = Session::with_options(Options { threads, ..Options::default() }).unwrap();
        db.register("t", (batches[0].schema(), batches.clone())).unwrap();
        for (query, expected) in [
            ("SELECT id FROM t", 0..100_000),
            ("SELECT id FROM t WHERE id >= 9000", 9000..100_000),
            ("SELECT id FROM t WHERE id >= 9000 LIMIT 30000 OFFSET 1", 9001..39_001),
            ("SELECT lead(id, 1, 100000) OVER () FROM t WHERE id >= 10", 11..100_001),
            ("SELECT id FROM t ORDER BY id / 1000", 0..100_000),
            ("SELECT 99999 - id FROM t WHERE id >= 10 ORDER BY id / 7 DESC, -id", 0..99_990),
            ("SELECT row_number() OVER (ORDER BY -id) FROM t ORDER BY id DESC", 1..100_001),
        ] {
            let rows = db.sql(query).unwrap().stream().unwrap().map(Result::unwrap);
            let ids = rows.flat_map(|b| b.column(0).as_primitive::<Int64Type>().values().to_vec());
            assert!(ids.eq(expected), "{query}");
        }
    }
}

#[test]
fn a_sort_finishes_under_a_memory_limit() {
    let db =
        Session::with_options(Options { memory: Some(24 << 20), ..Options::default() }).unwrap();
    let query =
        "SELECT i, repeat('x', 100) FROM generate_series(1, 300000) AS t(i) ORDER BY i DESC";
    let rows = db.sql(query).unwrap().stream().unwrap().map(Result::unwrap);
    let ids = rows.flat_map(|b| b.column(0).as_primitive::<Int64Type>().values().to_vec());
    assert!(ids.eq((1..=300_000).rev()));
}

#[test]
fn an_interrupt_ends_a_query_and_its_stream() {
    let wanted = Arc::new(std::sync::OnceLock::new());
    let seen = wanted.clone();
    let interrupt = Some(Interrupt::when(move || seen.get().is_some()));
    let db = Session::with_options(Options { interrupt, ..Options::default() }).unwrap();
    let endless = db.sql("SELECT * FROM generate_series(1, 1000000000000)").unwrap();
    let mut batches = endless.stream().unwrap();
    wanted.set(()).unwrap();
    assert_eq!(batches.find_map(Result::err).unwrap().kind(), ErrorKind::Cancelled);
    assert!(batches.next().is_none());
}

#[tokio::test]
async fn a_session_works_inside_another_runtime() {
    assert_eq!(text(&sales().sql("SELECT max(id) AS m FROM sales").unwrap()), "m|2");
}
