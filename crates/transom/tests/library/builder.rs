//! The builder, `update_by` and live tables, from Rust.

use std::time::Duration;

use transom::builder::*;
use transom::update_by::{Span, rolling_min};
use transom::{Session, Table};

use crate::session::text;

fn costs() -> Table {
    let rows = "FROM (VALUES ('S1', 'A', 4), ('S2', 'A', 2), ('S3', 'A', 7), ('S4', 'A', 7),
        ('S5', 'A', 10), ('S6', 'A', NULL), ('S7', 'B', 5), ('S8', 'B', NULL), ('S9', NULL, 3)
    ) AS costs(sku, category, cost)";
    Session::new().unwrap().sql(rows).unwrap().materialize().unwrap()
}

#[test]
fn windows_over_all_rows() {
    let category = window().all_rows().partition_by(["category"]);
    let sorted = category.sort_by([asc_nulls_last("cost"), asc_nulls_last(col("sku"))]);
    for (expr, expected) in [
        (category.avg("cost").cast("int"), "6|6|6|6|6|6|5|5|3"),
        (category.filter(col("cost").lt(5)).count_all(), "2|2|2|2|2|2|0|0|1"),
        (sorted.sum("cost"), "30|30|30|30|30|30|5|5|3"),
        (sorted.last_value("sku"), "S6|S6|S6|S6|S6|S6|S8|S8|S9"),
        (sorted.lag("cost", 1, -1), "2|-1|4|7|7|10|-1|5|-1"),
    ] {
        assert_eq!(text(&costs().select([expr.alias("w")]).unwrap()), format!("w|{expected}"));
    }
    let error = costs().add_columns([sorted.filter(lit(true)).rank() + 1]).unwrap_err();
    assert_eq!(error.to_string(), "filter applies only to aggregates, and rank is not one");
}

#[test]
fn a_filter_keeps_the_best_ranks() -> transom::Result<()> {
    let rank =
        window().all_rows().partition_by(["category"]).sort_by([asc_nulls_last("cost")]).rank();
    let kept =
        costs().select([col("sku"), rank.alias("costRank")])?.filter(col("costRank").le(3))?;
    assert_eq!(text(&kept), "sku,costRank|S1,2|S2,1|S3,3|S4,3|S7,1|S8,2|S9,1");
    Ok(())
}

#[test]
fn a_rolling_minimum_in_ticks_nanoseconds_and_durations() -> transom::Result<()> {
    let rows = "SELECT TIMESTAMP '2025-01-01' + s * INTERVAL '1 second' AS ts, x
                FROM (VALUES (0, 3), (1, 1), (2, 4), (4, 5)) AS t(s, x)";
    let (table, second) = (Session::new()?.sql(rows)?, Duration::from_secs(1));
    for (span, expected) in [
        (Span::ticks(2, 0), "3|1|1|4"),
        (Span::ticks(1, 1), "1|1|4|5"),
        (Span::time("ts", 1_000_000_000, 0), "3|1|1|5"),
        (Span::time("ts", -1, 2_000_000_000), "1|4|5|\"\""),
        (Span::time("ts", second, 0), "3|1|1|5"),
        (Span::time("ts", second, "PT1S"), "1|1|1|5"),
    ] {
        let updated = table.update_by([rolling_min(span, ["low = x"])], [""; 0])?;
        assert_eq!(text(&updated.select(["low"])?), format!("low|{expected}"));
    }
    Ok(())
}

#[test]
fn a_live_table_reports_what_changed() -> transom::Result<()> {
    let total = window().partition_by(["category"]).sum("cost").alias("total");
    let mut live = costs().select([col("sku"), total])?.live(["sku"])?;
    let change = live.delete(&costs().filter(col("sku").eq("S7"))?.collect()?)?;
    let shown = |rows| text(&live.session().read(rows).unwrap());
    assert_eq!(shown(change.removed), "sku,total|S7,5");
    assert_eq!(shown(change.modified), "sku,total|S8,");
    Ok(())
}
