//! Rows that do not fit, and input past the limits.

use transom_files::{MAX_COLUMNS, MAX_ROW_BYTES, Reject};

use crate::*;

#[test]
fn a_bad_row_stops_the_query_and_is_named() {
    assert_refused(
        read("a,b\n1,2\n3\n4,5\n", &[]),
        &["data.csv, line 3, column \"b\"", "too few", "--bad-rows drop"],
    );
    assert_refused(read("a,b\n\"x\ny\",2\n\n3,4,5\n6,7\n", &[]), &["line 5", "too many", "\"5\""]);
    assert_refused(read("a,b\n1,2\n3,4,\n5,6\n", &[]), &["line 3", "too many"]);
    assert_refused(read("a,b\n1,2,3\n4,5,6\n", &[]), &["line 2", "too many"]);
    assert_refused(read("a,b\n1\n2\n3\n", &[]), &["line 2", "too few"]);
    let typed = read("a,b\r\n1,2\r\n3,3.5\r\n", &[("type", "b=integer")]);
    assert_refused(typed, &["line 3, column \"b\": \"3.5\" is not an integer"]);
}

#[test]
fn dropped_rows_are_listed_with_their_lines() {
    let folder = Folder::new();
    let path = folder.put("a.csv", "Title\n\nid,n\n1,10\n2\n\"3\n3\",30\n4,x\n\n5,50\n6,NA\n");
    let declared = options(&[("type", "n=integer"), ("bad-rows", "drop")]);
    let options = ReadOptions { required: Some("N".into()), ..declared };
    let table = FileTable::open(&path, &options, &Context::default()).unwrap();
    assert_eq!(show(&scan(&table, Some(vec![1])).unwrap()), "n Int64: 10|30|50");
    assert_eq!((table.row_count(), table.reject_count(), table.missing_count()), (3, 3, Some(1)));

    let file = path.display().to_string();
    let rejects: Vec<_> = table.rejects().map(Result::unwrap).collect();
    assert_eq!((rejects[0].line, &*rejects[0].text), (5, "2"));
    assert_eq!((rejects[2].line, &*rejects[2].reason), (11, Reject::MISSING));
    let (column, value, reason) =
        (Some("n".into()), Some("x".into()), "\"x\" is not an integer".into());
    assert_eq!(rejects[1], Reject { file, line: 8, column, value, reason, text: "4,x".into() });
}

#[test]
fn only_named_columns_that_are_mostly_numbers_are_coerced() {
    let folder = Folder::new();
    let path = folder.put("a.csv", format!("a,b,c\n{}x,1,1\n2,y,2\n", "1,1,z\n".repeat(9)));
    let options =
        ReadOptions { coerce: vec!["A".into(), "c".into()], ..options(&[("bad-rows", "drop")]) };
    let table = FileTable::open(path, &options, &Context::default()).unwrap();
    let types: Vec<_> =
        table.schema().fields().iter().map(|field| field.data_type().to_string()).collect();
    assert_eq!(types, ["Int64", "Utf8", "Utf8"]);
    assert_eq!(table.rejects().map(|reject| reject.unwrap().text).collect::<Vec<_>>(), ["x,1,1"]);
}

#[test]
fn coercion_drops_no_leading_zero() {
    let folder = Folder::new();
    let path = folder.put("a.csv", format!("a\n{}007\n", "1\n".repeat(9)));
    let options = ReadOptions { coerce: vec!["a".into()], ..options(&[("bad-rows", "drop")]) };
    let table = FileTable::open(path, &options, &Context::default()).unwrap();
    assert_eq!(values(&scan(&table, None).unwrap(), 0)[9], "007");
}

#[test]
fn an_open_quote_swallows_nothing() {
    for content in ["a,b\n1,x\n2,\"y\n3,z\n", "a,b\n1,x\n2,\"y\n3,\"z\"\n4,w\n"] {
        assert_refused(read(content, &[("bad-rows", "drop")]), &["line 3", "quote", "--quotes no"]);
    }
}

#[test]
fn limits() {
    let row = |columns| "x,".repeat(columns - 1) + "x\n";
    let folder = Folder::new();
    let widest = open(&folder.put("widest.csv", row(MAX_COLUMNS)), &[]).unwrap();
    assert_eq!(widest.schema().fields().len(), MAX_COLUMNS);
    assert_refused(read(row(MAX_COLUMNS + 1), &[]), &["line 1", "limit of 100000 columns"]);
    assert_refused(
        read(row(2) + &row(MAX_COLUMNS + 1), &[]),
        &["line 2", "limit of 100000 columns"],
    );

    let long = "x".repeat(1 << 20);
    assert_eq!(values(&read(format!("a,b\n1,\"{long}\"\n"), &[]).unwrap(), 1), [long]);
    let endless = format!("a,b\n1,\"{}", "x".repeat(MAX_ROW_BYTES + 10));
    assert_refused(read(endless, &[("separator", ",")]), &["line 2", "limit of 64 MiB"]);
}
