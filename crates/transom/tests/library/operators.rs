//! Rank, Aggregate and Lag/Lead.

use std::fs;
use std::path::Path;

use transom::operators::{Aggregate, Common, LagLead, Outcome, Rank};
use transom::{ReadOptions, Session, Source, Table};

use crate::session::text;

fn ordered_by(column: &str) -> Common {
    Common { order_by: Some(column.into()), keep: Some(Vec::new()), ..Common::default() }
}

fn values(rows: &str) -> Table {
    Session::new().unwrap().sql(&format!("SELECT * FROM (VALUES {rows}) AS t(k, x)")).unwrap()
}

fn rank(common: Common) -> Rank {
    Rank { common, rank: true, ..Rank::default() }
}

/// Ranks a file by its column `k`, and removes the file before anything is read from `removed`.
fn rank_file(content: &str, options: &[(&str, &str)]) -> (String, Outcome) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.csv");
    fs::write(&path, content).unwrap();
    let mut read = ReadOptions::default();
    options.iter().for_each(|(name, value)| read.set(name, value).unwrap());
    let table = Session::new().unwrap().read(Source::file(path, read)).unwrap();
    let outcome = table.rank(&rank(ordered_by("k"))).unwrap();
    (text(&outcome.table), outcome)
}

fn removed_lines(outcome: Outcome) -> String {
    let db = Session::new().unwrap();
    db.register("removed", outcome.removed).unwrap();
    text(&db.sql("SELECT line FROM removed").unwrap())
}

#[test]
fn the_golf_example() {
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples");
    let db = Session::new().unwrap();
    let common =
        Common { partition_by: vec!["play".into()], keep: None, ..ordered_by("Temperature") };
    let all = Rank {
        row_number: true,
        dense_rank: true,
        cume_dist: true,
        quantiles: Some(2),
        ..rank(common)
    };
    let ranked = db.read(examples.join("golf.csv")).unwrap().rank(&all).unwrap();
    let expected = fs::read_to_string(examples.join("golf.expected.csv")).unwrap();
    assert_eq!(text(&ranked.table), expected.trim_end().replace('\n', "|"));
}

#[test]
fn ties_keep_input_order_when_descending_and_null_keys_take_no_rank() {
    let common = Common { descending: true, ..ordered_by("k") };
    let numbered = Rank { row_number: true, cume_dist: true, ..rank(common) };
    let outcome = values("(1, 0), (NULL, 0), (2, 0), (2, 0), (0, 0)").rank(&numbered).unwrap();
    assert_eq!(text(&outcome.table), "row_number,rank,cume_dist|3,3,0.75|1,1,0.5|2,1,0.5|4,4,1.0");
    assert_eq!((outcome.summary.rows_read(), outcome.summary.null_rows), (5, 1));
    assert_eq!(removed_lines(outcome), "line|2");
}

#[test]
fn only_the_order_column_and_declared_columns_make_rows_dirty() {
    let clean: String = (1..=9).map(|k| format!("{},{k}\n", 13 - k)).collect();
    let content = format!("k,invoice\n{clean}1,\"A\n7\"\nsoon,1\n,2\n3\n2,3.5\n");
    let (ranks, outcome) = rank_file(&content, &[]);
    assert_eq!(ranks, "rank|11|10|9|8|7|6|5|4|3|1|2");
    assert_eq!((outcome.summary.dirty_rows, outcome.summary.null_rows), (2, 1));
    assert_eq!(removed_lines(outcome), "line|13|14|15");

    let (ranks, outcome) = rank_file(&content, &[("type", "invoice=integer")]);
    assert_eq!(ranks, "rank|9|8|7|6|5|4|3|2|1");
    assert_eq!(removed_lines(outcome), "line|11|13|14|15|16");
}

#[test]
fn a_row_without_a_key_is_traced_to_its_own_file() {
    for (extension, line) in [("csv", 3), ("parquet", 2)] {
        let folder = tempfile::tempdir().unwrap();
        let path = |stem: &str| folder.path().join(stem).with_extension(extension);
        values("(2, 20), (1, 10)").write(path("a")).unwrap();
        values("(3, 30), (NULL, 40)").write(path("b")).unwrap();
        let table = Session::new().unwrap().read(path("*")).unwrap();
        let outcome = table.rank(&rank(ordered_by("k"))).unwrap();
        assert_eq!((text(&outcome.table).as_str(), outcome.summary.null_rows), ("rank|2|1|3", 1));
        let row =
            format!(r#"{},{line},"column ""k"": the value is missing",",40""#, path("b").display());
        assert_eq!(text(&outcome.removed), format!("file,line,reason,row|{row}"));
    }
}

#[test]
fn an_order_column_with_too_few_numbers_is_text_and_the_summary_says_so() {
    let (ranks, outcome) = rank_file("k\n9\n10\nA7\n", &[]);
    assert_eq!((ranks.as_str(), outcome.summary.rows_removed()), ("rank|2|1|3", 0));
    assert!(outcome.summary.reading_notes[0].contains(r#"line 4, column "k": "A7""#));
}

#[test]
fn dates_of_a_declared_format_are_ranked_by_time() {
    let content = "k\n01/02/25\n12/31/24\n2025-01-01\n";
    let (ranks, outcome) = rank_file(content, &[("date-format", "k=MM/dd/yy")]);
    assert_eq!((ranks.as_str(), outcome.summary.dirty_rows), ("rank|2|1", 1));
}

fn aggregate(functions: &str, frame: &str, bounds: [Option<&str>; 2]) -> Aggregate {
    let [start, end] = bounds.map(|bound| bound.map(|bound| bound.parse().unwrap()));
    let functions = functions.split(',').map(|name| name.parse().unwrap()).collect();
    let (common, columns) = (ordered_by("k"), vec!["x".into()]);
    Aggregate { common, columns, functions, frame: frame.parse().unwrap(), start, end }
}

#[test]
fn each_frame_type() {
    let numbers = values("(4, 40), (1, NULL), (2, 20)");
    let times =
        values("(TIMESTAMP '2025-01-01 00:00:00', 1), (TIMESTAMP '2025-01-01 12:00:00', 2)");
    for (table, parameters, expected) in [
        (
            &numbers,
            aggregate("count,mean,first_value,last_value", "partition", [None, None]),
            "x_count,x_mean,x_first_value,x_last_value|2,30.0,,40|2,30.0,,40|2,30.0,,40",
        ),
        (&numbers, aggregate("sum,min", "rows", [None, None]), "x_sum,x_min|60,20|\"\",|20,20"),
        (
            &numbers,
            aggregate("count,max", "rows", [Some("1 following"), Some("unbounded")]),
            "x_count,x_max|0,|2,40|1,40",
        ),
        (&numbers, aggregate("count", "range", [Some("1.5 preceding"), None]), "x_count|1|0|1"),
        (&times, aggregate("sum", "range", [Some("12 hours preceding"), None]), "x_sum|1|3"),
    ] {
        assert_eq!(text(&table.aggregate(&parameters).unwrap().table), expected);
    }
}

#[test]
fn lags_come_before_leads_and_operators_chain() {
    let common = Common { keep: None, ..ordered_by("k") };
    let offsets = LagLead { common, columns: vec!["X".into()], lag: vec![2], lead: vec![1] };
    let lagged = values("(3, 'c'), (1, 'a'), (2, 'b')").lag_lead(&offsets).unwrap().table;
    assert_eq!(text(&lagged), "k,x,x_lag_2,x_lead_1|3,c,a,|1,a,,b|2,b,,c");
    assert_eq!(text(&lagged.rank(&rank(ordered_by("x_lead_1"))).unwrap().table), "rank|1|2");
}

#[test]
fn wrong_parameters_are_refused_by_name() {
    let table = values("(1, 1)");
    let ranked = table.rank(&rank(Common { keep: None, ..ordered_by("k") })).unwrap().table;
    let lag =
        |lag| LagLead { common: ordered_by("k"), columns: vec!["x".into()], lag, lead: vec![] };
    let start = |frame, bound| aggregate("sum", frame, [Some(bound), None]);
    for (outcome, cause) in [
        (table.rank(&rank(ordered_by("kk"))), "did you mean \"k\""),
        (table.rank(&rank(Common::default())), "needs a column to order by"),
        (table.rank(&Rank { rank: false, ..rank(ordered_by("k")) }), "no function"),
        (table.rank(&Rank { quantiles: Some(0), ..rank(ordered_by("k")) }), "1 or more"),
        (
            ranked.rank(&rank(Common { keep: None, ..ordered_by("k") })),
            "two columns named \"rank\"",
        ),
        (table.lag_lead(&lag(vec![])), "at least one"),
        (table.lag_lead(&lag(vec![0])), "1 or more"),
        (table.aggregate(&start("partition", "1 preceding")), "rows or range"),
        (table.aggregate(&start("rows", "1 following")), "ends before it starts"),
        (values("(1, 'a')").aggregate(&start("rows", "unbounded preceding")), "\"x\" is text"),
        (table.rank(&rank(ordered_by("k,x"))), "orders by one column"),
        (table.aggregate(&start("rows", "1 day preceding")), "whole number of rows"),
        (table.aggregate(&start("range", "1) FROM t -- preceding")), "must be a number"),
    ] {
        let error = outcome.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
