//! JSON Lines, and arrays of objects.

use transom_files::Mixed;

use crate::*;

fn read_json(content: &str, settings: Options) -> Result<RecordBatch> {
    load(&Folder::new().put("data.jsonl", content), settings)
}

#[test]
fn objects_give_the_same_table_however_they_are_laid_out() {
    let objects = [
        r#"{"id": 1, "s": "a,\"b\"\n\u00e9", "day": "2025-01-31", "x": 0.1}"#,
        r#"{"x": NaN, "s": "", "id": 12345678901234567890, "late": true}"#,
        r#"{}"#,
        r#"{"s": " NA ", "day": null}"#,
    ];
    let table = "id Decimal128(38, 0): 1|12345678901234567890|∅|∅\ns Utf8: a,\"b\"\né||∅| NA \n\
                 day Date32: 2025-01-31|∅|∅|∅\nx Float64: 0.1|NaN|∅|∅\nlate Boolean: ∅|true|∅|∅";
    for content in [
        objects.join("\n"),
        format!("\u{feff}{}\r\n", objects.join("\r\n\r\n")),
        format!("[{}]", objects.join(",")),
        format!("[\n{}\n]\n", objects.join(",\n").replace(", \"", ",\n  \"")),
    ] {
        assert_eq!(show(&read_json(&content, &[]).unwrap()), table);
        assert_eq!(show(&read(&content, &[]).unwrap()), table, "by content alone");
    }
}

#[test]
fn nested_values_keep_their_shape_if_they_agree_on_one() {
    let content =
        "{\"l\": [1, 2], \"o\": {\"k\": \"v\"}, \"m\": [1]}\n{\"l\": [0.5], \"m\": {\"k\": 1}}\n";
    let table = "l List(Float64): [1.0, 2.0]|[0.5]\no Struct(\"k\": Utf8): {k: v}|∅\nm Utf8: [1]|{\"k\": 1}";
    assert_eq!(show(&read_json(content, &[]).unwrap()), table);
}

#[test]
fn strings_of_digits_stay_text() {
    let batch = read_json("{\"n\": \"9\"}\n{\"n\": \"10\"}\n", &[]).unwrap();
    assert_eq!(show(&batch), "n Utf8: 9|10");
    assert!(Mixed::of(batch.schema().field(0)).is_some());
}

#[test]
fn faults_name_their_line() {
    let good = "{\"a\": 1}\n\n";
    assert_refused(
        read_json(&format!("{good}{{\"a\": oops}}\n"), &[]),
        &["data.jsonl, line 3", "oops"],
    );
    assert_refused(read_json(&format!("{good}{{\"a\": 1"), &[]), &["line 3", "ends within"]);
    assert_refused(read_json(&format!("{good}7\n"), &[]), &["line 3", "expected a JSON object"]);
    assert_refused(
        read_json(&format!("{good}{{\"a\": 2.5}}"), &[("type", "a=integer")]),
        &["line 3", "2.5"],
    );
}

#[test]
fn keys_may_first_appear_anywhere_in_a_large_file() {
    let filler = "x".repeat(1000);
    let object = |row: usize| format!("{{\"id\": {row}, \"k{}\": \"{filler}\"}}\n", row / 2500);
    let batch = read_json(&(0..6000).map(object).collect::<String>(), &[]).unwrap();
    assert_eq!(values(&batch, 0), Vec::from_iter((0..6000).map(|row| row.to_string())));
    let nulls: Vec<_> = batch.columns().iter().map(|column| column.null_count()).collect();
    assert_eq!(nulls, [0, 3500, 3500, 5000]);
    assert_eq!(batch.schema().field(3).name(), "k2");
}
