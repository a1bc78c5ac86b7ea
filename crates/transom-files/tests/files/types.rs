//! The type that a column's values give it, and what declarations change.

use transom_files::Mixed;

use crate::*;

/// A column `v` of these values, which `|` separates, beside a column of text.
fn file(values: &str) -> String {
    values.split('|').fold("k;v\n".to_owned(), |text, value| format!("{text}x;{value}\n"))
}

#[track_caller]
fn check(values: &str, settings: Options, expected: &str) {
    let batch = read(file(values), settings).unwrap();
    assert_eq!(show(&batch.project(&[1]).unwrap()), format!("v {expected}"), "{values}");
}

fn mark(values: &str) -> Option<(String, u64, String)> {
    let mixed = Mixed::of(read(file(values), &[]).unwrap().schema().field(1))?;
    Some((mixed.kind, mixed.line, mixed.value))
}

#[test]
fn inferred() {
    for (values, expected) in [
        ("0|-5|9223372036854775807", "Int64: 0|-5|9223372036854775807"),
        ("1|2.5|NaN|-inf|.5", "Float64: 1.0|2.5|NaN|-inf|0.5"),
        ("12%|7.5%", "Float64: 12.0|7.5"),
        ("1,23,456|7", "Int64: 123456|7"),
        ("TRUE|false|NA", "Boolean: true|false|∅"),
        ("00123|00456", "Utf8: 00123|00456"),
        ("00123|7", "Utf8: 00123|7"),
        ("+441632960001|+12025550100", "Utf8: +441632960001|+12025550100"),
        (
            "12345678901234567890|22345678901234567891",
            "Utf8: 12345678901234567890|22345678901234567891",
        ),
        ("7|12345678901234567891", "Decimal128(38, 0): 7|12345678901234567891"),
        ("0.5|9007199254740993", "Decimal128(38, 1): 0.5|9007199254740993.0"),
        ("0.5|12345678901234567.25", "Decimal128(38, 2): 0.50|12345678901234567.25"),
        ("1.2.10|1.3.11", "Utf8: 1.2.10|1.3.11"),
        ("NA|US", "Utf8: NA|US"),
        ("March|May", "Utf8: March|May"),
        ("2025-02-30|2025-02-31", "Utf8: 2025-02-30|2025-02-31"),
        ("01/01/2025|02/02/2025", "Date32: 2025-01-01|2025-02-02"),
        ("1/15/85|1/15/25", "Date32: 1985-01-15|2025-01-15"),
        ("9:05|10:00:30|1:15 PM", "Time64(µs): 09:05:00|10:00:30|13:15:00"),
        (
            "2025-01-02|2025-01-02T03:04:05.25|1/31/2025 12:30 AM",
            "Timestamp(µs): 2025-01-02T00:00:00|2025-01-02T03:04:05.250|2025-01-31T00:30:00",
        ),
        ("1969-12-31 23:59:59.123456789", "Timestamp(ns): 1969-12-31T23:59:59.123456789"),
        (
            "2025-01-02T05:30:00+05:30|2025-01-02 00:00:00Z|2025-01-01 19:00-0500",
            "Timestamp(µs, \"UTC\"): 2025-01-02T00:00:00Z|2025-01-02T00:00:00Z|2025-01-02T00:00:00Z",
        ),
    ] {
        check(values, &[], expected);
    }
}

#[test]
fn declared() {
    check("007|1.0|1e2", &[("type", "V=integer")], "Int64: 7|1|100");
    check("1|2.50", &[("type", "v=text")], "Utf8: 1|2.50");
    check("1,5|2", &[("type", "v=decimal(5,2)")], "Decimal128(5, 2): 1.50|2.00");
    check("1|-999|?", &[("null", "-999"), ("null", "?")], "Int64: 1|∅|∅");
    check("a|?|NA", &[("null", "?")], "Utf8: a|∅|NA");
    assert_refused(read(file("1"), &[("type", "vv=text")]), &["no column \"vv\""]);
    assert_refused(ReadOptions::default().set("type", "v=money"), &["unknown type", "decimal("]);
    assert_refused(ReadOptions::default().set("seperator", ";"), &["did you mean \"separator\""]);
}

#[test]
fn date_formats() {
    for (format, values, expected) in [
        ("v=MM/dd/yy", "03/04/85|1/2/03", "Date32: 2085-03-04|2003-01-02"),
        ("dd/MM/yyyy", "03/04/2025", "Date32: 2025-04-03"),
        ("v=yyyyMMdd", "20250304", "Date32: 2025-03-04"),
        ("v=MMM yyyy", "Mar 2025", "Date32: 2025-03-01"),
        ("v=d MMM yy h:mm a", "4 Mar 25 12:05 pm", "Timestamp(µs): 2025-03-04T12:05:00"),
        (
            "v=yyyy-MM-dd'T'HH:mm:ss,SSS",
            "2025-03-04T01:02:03,040",
            "Timestamp(µs): 2025-03-04T01:02:03.040",
        ),
    ] {
        check(values, &[("date-format", format)], expected);
    }
    let refused =
        |format, parts| assert_refused(read(file("2025-03-04"), &[("date-format", format)]), parts);
    refused("v=MM/dd/yy", &["MM/dd/yy", "2025-03-04"]);
    refused("MM/dd/yy", &["MM/dd/yy", "2025-03-04"]);
    refused("v=YYYY-MM-dd", &["has YYYY"]);
    refused("v=yyyy-mm-dd", &["mm is the minute"]);
}

#[test]
fn ambiguity_fails_only_queries_that_read_the_column() {
    let folder = Folder::new();
    let table = open(&folder.put("a.csv", file("01/01/2025|03/04/2025")), &[]).unwrap();
    assert_eq!(scan(&table, Some(vec![0])).unwrap().num_rows(), 2);
    assert_refused(scan(&table, None), &["line 3", "03/04/2025", "--date-format \"v=dd/MM/yyyy\""]);
    assert_refused(read(file("3/4/25 9:30 PM"), &[]), &["v=MM/dd/yy hh:mm a"]);

    assert_refused(read(file("5|1.234"), &[]), &["line 3", "1.234", "--decimal comma"]);
    check("1.234", &[("decimal", "comma")], "Int64: 1234");
    check("1.234", &[("decimal", "point")], "Float64: 1.234");
    assert_eq!(show(&read("a,b\n1.234,x\n", &[]).unwrap()), "a Float64: 1.234\nb Utf8: x");
}

#[test]
fn other_columns_settle_a_spelling() {
    let batch = read("a,b\n03/04/2025,25/04/2025\n", &[]).unwrap();
    assert_eq!(values(&batch, 0), ["2025-04-03"]);
}

#[test]
fn nine_tenths_numbers_or_dates_are_marked() {
    let nine = |value: &str| format!("{value}|").repeat(9);
    let found = |kind: &str, line, value: &str| Some((kind.to_owned(), line, value.to_owned()));
    assert_eq!(mark(&(nine("1") + "NA|about 5")), found("numbers", 12, "about 5"));
    assert_eq!(mark(&(nine("1") + "007")), found("numbers", 11, "007"));
    assert_eq!(mark("11|01|02|100"), found("numbers", 3, "01"));
    assert_eq!(mark("1.5|2,5|3.5"), found("numbers", 3, "2,5"));
    assert_eq!(mark("31/01/2025|01/31/2025"), found("dates", 3, "01/31/2025"));
    assert_eq!(mark("$5|€10"), found("numbers", 2, "$5"));
    assert_eq!(mark(&(nine("31/01/2025") + "soon")), found("dates", 11, "soon"));
    assert_eq!(
        mark(&(nine("2025-01-01 10:00") + "2025-01-01 10:00Z")),
        found("dates", 11, "2025-01-01 10:00Z")
    );
    assert_eq!(mark(&(nine("1") + "x|y")), None);
    assert_eq!(mark(&(nine("90210") + "02134")), None);
    check(&(nine("1") + "x"), &[], "Utf8: 1|1|1|1|1|1|1|1|1|x");
}
