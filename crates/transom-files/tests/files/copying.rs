//! Columns that go from file to file without being decoded.

use std::fs;

use arrow::array::{ArrayRef, Int64Array};
use transom_files::Beside;
use transom_files::Placed::{self, Computed, Stored};

use crate::columnar::put_parquet;
use crate::*;

/// `rows` repeated to well over a megabyte.
fn large(header: &str, rows: &str) -> String {
    let rows = rows.replace('*', &"x".repeat(500));
    header.to_owned() + &rows.repeat(1_200_000 / rows.len())
}

/// Puts row numbers called `n` among the table's columns, in batches that match none of its own.
fn numbered(table: &FileTable, columns: &[Placed], rows: u64) -> (Rows, RecordBatch) {
    let numbers = Arc::new(Int64Array::from_iter_values(0..rows as i64)) as ArrayRef;
    let batch = RecordBatch::try_from_iter([("n", numbers.clone())]).unwrap();
    let starts = (0..batch.num_rows()).step_by(7);
    let batches = starts.map(|start| batch.slice(start, 7.min(batch.num_rows() - start))).collect();
    let stored = scan(table, None).unwrap();
    let column = |placed: &Placed| match *placed {
        Stored(column) => (
            stored.schema().field(column).name().clone(),
            stored.column(column).slice(0, rows as usize),
        ),
        Computed(_) => ("n".to_owned(), numbers.clone()),
    };
    let named = columns.iter().map(|placed| (column(placed).0, *placed)).collect();
    let expected = RecordBatch::try_from_iter(columns.iter().map(column)).unwrap();
    (
        Rows::Beside(
            Beside { table: table.clone(), columns: named, filtered: false },
            stream_of(batches),
        ),
        expected,
    )
}

fn copies(table: &FileTable, name: &str, column: usize, format: Format) -> bool {
    Beside {
        table: table.clone(),
        columns: vec![(name.to_owned(), Stored(column))],
        filtered: false,
    }
    .copies_to(format)
}

#[test]
fn columns_that_cannot_be_copied_are_decoded() {
    let folder = Folder::new();
    let table =
        open(&folder.put("a.csv", large("a,b,c\n", "1,31/01/2025,*\nNA,,*\n")), &[]).unwrap();
    for name in ["b.csv", "b.parquet", "b.jsonl"] {
        let (rows, expected) =
            numbered(&table, &[Stored(1), Stored(2), Computed(0), Stored(0)], table.row_count());
        assert_eq!(show(&load(&folder.save(name, rows).unwrap(), &[]).unwrap()), show(&expected));
    }
}

#[test]
fn csv_fields_are_copied_even_over_their_own_file() {
    let folder = Folder::new();
    let content = large("Title\r\na,b,c\r\n", "1.50,\"x,\n\"\"y\",*\r\n\r\nragged\r\n,,*\r\n");
    for columns in
        [&[Stored(0), Stored(1), Stored(2), Computed(0)][..], &[Stored(2), Computed(0), Stored(0)]]
    {
        let table = open(&folder.put("a.csv", &content), &[("bad-rows", "drop")]).unwrap();
        let (rows, expected) = numbered(&table, columns, table.row_count());
        let path = folder.save("a.csv", rows).unwrap();
        assert_eq!(show(&load(&path, &[]).unwrap()), show(&expected));
        assert!(fs::read_to_string(path).unwrap().contains("1.50"));
    }
}

#[test]
fn only_fields_that_other_programs_read_alike_are_copied() {
    let folder = Folder::new();
    let can_copy = |value: &str, settings: Options| {
        let path =
            folder.put("a.csv", large("v,filler\n", &format!("{value},*\n").replace('|', ",*\n")));
        copies(&open(&path, settings).unwrap(), "v", 0, Format::Csv)
    };
    for value in ["-1|2.50|1e5|", "\"1\"|\"2.5\"", "NA|\"a,b\"", "2025-01-31T01:02:03Z", "true"] {
        assert!(can_copy(value, &[]), "{value}");
    }
    for value in [
        "1|NA",
        "\"1,5\"",
        "$5",
        "\" 5\"",
        "5-",
        " x",
        "x|\"\"",
        "5\" nail",
        "31/01/2025",
        "2025-01-31|2025-01-31 01:02:03",
    ] {
        assert!(!can_copy(value, &[]), "{value}");
    }
    assert!(!can_copy("1.234", &[("decimal", "comma")]));
    assert!(!can_copy("x|?", &[("null", "?")]));
    assert!(!can_copy("007", &[("type", "v=integer")]));
}

#[test]
fn parquet_chunks_are_copied() {
    let folder = Folder::new();
    let objects = "{\"o\": {\"p\": 1, \"q\": [\"x\"]}, \"s\": \"a\", \"x\": 0.5}\n{\"s\": \"b\"}\n"
        .repeat(12);
    let table =
        open(&put_parquet(&folder, "a.parquet", &read(objects, &[]).unwrap(), 10), &[]).unwrap();
    assert!(!copies(&table, "renamed", 1, Format::Parquet) && !copies(&table, "s", 1, Format::Csv));
    assert!(copies(&table, "s", 1, Format::Parquet));
    for columns in [&[Stored(2), Computed(0), Stored(0), Stored(1)][..], &[Stored(1)]] {
        let (rows, expected) = numbered(&table, columns, 24);
        assert_eq!(
            show(&load(&folder.save("b.parquet", rows).unwrap(), &[]).unwrap()),
            show(&expected)
        );
    }
    let (short, _) = numbered(&table, &[Stored(0), Computed(0)], 23);
    assert_refused(folder.save("b.parquet", short), &["one row for each row"]);
}
