//! Reading and writing xlsx.

use calamine::{Data, Reader, Xlsx};
use rust_xlsxwriter::{ExcelDateTime, Workbook};

use crate::forms::{CLEAN, TABLE};
use crate::*;

/// A sheet of notes, then the clean table below a title and beside a margin, then another table.
fn workbook(folder: &Folder) -> PathBuf {
    let mut workbook = Workbook::new();
    workbook.add_worksheet().set_name("Notes").unwrap().write(0, 0, "Exported today").unwrap();
    let sheet = workbook.add_worksheet().set_name("Sales").unwrap();
    sheet.write(0, 1, "Sales\nreport").unwrap();
    let date = rust_xlsxwriter::Format::new().set_num_format("d/m/yy");
    for (line, row) in CLEAN.lines().zip(2..) {
        for (text, column) in line.split(',').zip(1..) {
            match (text.parse::<f64>(), ExcelDateTime::parse_from_str(text)) {
                (Ok(number), _) => sheet.write(row, column, number),
                (_, Ok(day)) => sheet.write_with_format(row, column, &day, &date),
                _ => sheet.write(row, column, text),
            }
            .unwrap();
        }
    }
    let sheet = workbook.add_worksheet().set_name("Other").unwrap();
    sheet.write_column(0, 0, ["code", "00123"]).unwrap();
    workbook.save(folder.path("book.xlsx")).unwrap();
    folder.path("book.xlsx")
}

#[test]
fn a_sheet_gives_the_same_table_as_csv() {
    let folder = Folder::new();
    let path = workbook(&folder);
    assert_eq!(show(&load(&path, &[]).unwrap()), TABLE);
    assert!(
        open(&path, &[]).unwrap().notes().iter().any(|note| note.contains("read sheet \"Sales\""))
    );
    assert_refused(open(&path, &[("type", "amount=integer")]), &["line 4", "1234.5"]);
}

#[test]
fn a_point_in_a_cell_of_text_may_mark_thousands() {
    let (folder, mut workbook) = (Folder::new(), Workbook::new());
    let sheet = workbook.add_worksheet();
    sheet.write_row(0, 0, ["price", "units", "rate"]).unwrap();
    sheet.write_row(1, 0, ["2,5", "1.200"]).unwrap().write(1, 2, 1.125).unwrap();
    workbook.save(folder.path("a.xlsx")).unwrap();
    assert_refused(load(&folder.path("a.xlsx"), &[]), &["1.200", "--decimal comma"]);
    let read = load(&folder.path("a.xlsx"), &[("decimal", "comma")]).unwrap();
    assert_eq!(show(&read), "price Float64: 2.5\nunits Int64: 1200\nrate Float64: 1.125");
}

#[test]
fn a_workbook_of_several_sheets_is_not_replaced() {
    let folder = Folder::new();
    let rows = load(&workbook(&folder), &[]).unwrap();
    assert_refused(folder.save("book.xlsx", stream_of(vec![rows])), &["3 sheets", "another name"]);
}

#[test]
fn a_sheet_can_be_chosen() {
    let folder = Folder::new();
    let path = workbook(&folder);
    for sheet in ["other", "3"] {
        assert_eq!(show(&load(&path, &[("sheet", sheet)]).unwrap()), "code Utf8: 00123");
    }
    assert_refused(
        open(&path, &[("sheet", "x")]),
        &["no sheet \"x\"", "\"Notes\", \"Sales\", \"Other\""],
    );
    assert_refused(open(&folder.put("bad.xlsx", "PK\x03\x04"), &[]), &["as a workbook"]);
}

#[test]
fn text_and_long_numbers_are_written_as_text() {
    let content = "t,n,x,d\n=1+1,1234567890123456789,NaN,1850-01-01\n007,-12,0.1,2025-01-31\n";
    let folder = Folder::new();
    let path = folder.save("out.xlsx", stream_of(vec![read(content, &[]).unwrap()])).unwrap();
    let mut workbook: Xlsx<_> = calamine::open_workbook(&path).unwrap();
    assert!(workbook.worksheet_formula("Sheet1").unwrap().is_empty());
    let range = workbook.worksheet_range("Sheet1").unwrap();
    let rows: Vec<_> = range.rows().collect();
    let text = |text: &str| Data::String(text.into());
    assert_eq!(rows[1], ["=1+1", "1234567890123456789", "NaN", "1850-01-01"].map(text));
    assert_eq!(rows[2][..3], [text("007"), Data::Float(-12.0), Data::Float(0.1)]);
    assert!(matches!(rows[2][3], Data::DateTime(_)));
}

#[test]
fn text_too_long_for_a_cell_is_refused() {
    let batch = read(format!("note\n{}\n", "x".repeat(40_000)), &[]).unwrap();
    assert_refused(
        Folder::new().save("out.xlsx", stream_of(vec![batch])),
        &["row 1, column \"note\""],
    );
}
