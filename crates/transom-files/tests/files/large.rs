//! Files of several blocks, which threads read apart.

use std::fmt::Write;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use transom_files::{Error, Mixed};

use crate::*;

const ROWS: usize = 9_000;

/// About 9 MB: a line is a number, `note`, and 1.
fn file(note: impl Fn(usize) -> String) -> String {
    (0..ROWS).fold("id,note,v\n".to_owned(), |mut text, row| {
        writeln!(text, "{row},{},1", note(row)).unwrap();
        text
    })
}

#[test]
fn quoted_lines_that_look_like_rows_mislead_no_thread() {
    let folder = Folder::new();
    let text = file(|_| format!("\"{}\"", format!("\n7,{},8", "x".repeat(95)).repeat(10)));
    let table = open(&folder.put("a.csv", text + "ragged\n"), &[("bad-rows", "drop")]).unwrap();
    let ids = scan(&table, Some(vec![0])).unwrap();
    assert_eq!(ids.column(0).as_primitive::<Int64Type>().values(), &Vec::from_iter(0..ROWS as i64));
    assert_eq!(table.rejects().next().unwrap().unwrap().line, 2 + 11 * ROWS as u64);
}

#[test]
fn the_last_value_counts_as_much_as_the_first() {
    let (folder, text) = (Folder::new(), file(|_| "x".repeat(1000)));
    let with = |last: &[u8]| open(&folder.put("a.csv", [text.as_bytes(), last].concat()), &[]);
    let last = |table: &FileTable, column| {
        values(&scan(table, Some(vec![column])).unwrap(), 0).pop().unwrap()
    };

    let table = with(b"0.5,Andr\xe9 M\xfcller,unknown\n").unwrap();
    assert_eq!([0, 1, 2].map(|column| last(&table, column)), ["0.5", "André Müller", "unknown"]);
    assert_eq!(Mixed::of(table.schema().field(2)).unwrap().line, ROWS as u64 + 2);
    assert_refused(with(b"1,2\n"), &[&format!("line {}", ROWS + 2)]);
    assert_refused(with(b"1,\"2\n"), &[&format!("line {}", ROWS + 2), "quote"]);
}

#[test]
fn opening_shows_progress_and_can_be_cancelled() {
    let (folder, context) = (Folder::new(), Context::default());
    let path = folder.put("a.csv", "a\n1\n2\n");
    FileTable::open(&path, &ReadOptions::default(), &context).unwrap();
    assert_eq!(
        (context.progress.bytes_read.load(Relaxed), context.progress.bytes_to_read.load(Relaxed)),
        (4, 4)
    );
    context.cancelled.store(true, Relaxed);
    assert!(matches!(
        FileTable::open(&path, &ReadOptions::default(), &context),
        Err(Error::Cancelled)
    ));
}
