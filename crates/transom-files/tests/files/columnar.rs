//! Parquet and Arrow input.

use std::fs::File;

use arrow::array::{
    ArrayRef, DictionaryArray, Float64Array, Int32Array, Int64Array, TimestampSecondArray,
};
use arrow::datatypes::Int8Type;
use arrow::ipc::writer::StreamWriter;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::data_type::Int96Type;
use datafusion::parquet::file::properties::WriterProperties;
use datafusion::parquet::file::writer::SerializedFileWriter;
use datafusion::parquet::schema::parser::parse_message_type;
use datafusion::prelude::{col, lit};

use crate::*;

pub fn put_parquet(folder: &Folder, name: &str, batch: &RecordBatch, group_rows: usize) -> PathBuf {
    let properties =
        WriterProperties::builder().set_max_row_group_row_count(Some(group_rows)).build();
    let file = File::create(folder.path(name)).unwrap();
    let mut writer = ArrowWriter::try_new(file, batch.schema(), Some(properties)).unwrap();
    writer.write(batch).unwrap();
    writer.close().unwrap();
    folder.path(name)
}

fn ids(rows: i64) -> RecordBatch {
    RecordBatch::try_from_iter([(
        "id",
        Arc::new(Int64Array::from_iter_values(0..rows)) as ArrayRef,
    )])
    .unwrap()
}

#[test]
fn rows_come_in_file_order_whatever_the_row_groups() {
    let (folder, batch) = (Folder::new(), ids(600_000));
    for group_rows in [700, 70_000, 600_000] {
        let table = open(&put_parquet(&folder, "a.parquet", &batch, group_rows), &[]).unwrap();
        let read = scan(&table.with_row_index(), None).unwrap();
        assert_eq!(read.column(0), batch.column(0));
        assert_eq!(values(&read.slice(599_999, 1), 1), ["599999"]);
        assert_eq!(scan(&table, Some(vec![])).unwrap().num_rows(), 600_000);
    }
}

#[test]
fn filters_pass_over_row_groups_but_never_over_nan() {
    let x = Arc::new(Float64Array::from_iter_values(
        (0..160_000).map(|row| if row == 5 { f64::NAN } else { 0.0 }),
    ));
    let batch =
        RecordBatch::try_from_iter([("id", ids(160_000).column(0).clone()), ("x", x)]).unwrap();
    let folder = Folder::new();
    let table = open(&put_parquet(&folder, "a.parquet", &batch, 40_000), &[]).unwrap();
    let rows = |filter| {
        run(&wait(table.scan(&session().state(), None, &[filter], None)).unwrap())
            .unwrap()
            .num_rows()
    };
    assert_eq!(rows(col("id").gt(lit(85_000_i64))), 80_000);
    assert_eq!(rows(col("x").gt(lit(1.0))), 160_000);
}

#[test]
fn files_of_a_glob_may_differ_in_columns_and_types() {
    let folder = Folder::new();
    let narrow =
        RecordBatch::try_from_iter([("id", Arc::new(Int32Array::from(vec![7])) as ArrayRef)])
            .unwrap();
    put_parquet(&folder, "a.parquet", &narrow, 10);
    put_parquet(&folder, "b.parquet", &read("s,ID\nx,8\n", &[]).unwrap(), 10);
    let glob = folder.path("*.parquet");
    assert_eq!(show(&load(&glob, &[]).unwrap()), "id Int64: 7|8\ns Utf8: ∅|x");
    assert_eq!(show(&scan(&open(&glob, &[]).unwrap(), Some(vec![1])).unwrap()), "s Utf8: ∅|x");
    assert_eq!(values(&load(&glob, &[("type", "id=double")]).unwrap(), 0), ["7.0", "8.0"]);
    assert_refused(load(&glob, &[("type", "s=date")]), &["b.parquet, row 1, column \"s\""]);
}

#[test]
fn an_arrow_stream_may_change_its_dictionaries() {
    let batch = |word| {
        let words = Arc::new(DictionaryArray::<Int8Type>::from_iter([word])) as ArrayRef;
        RecordBatch::try_from_iter([("word", words)]).unwrap()
    };
    let mut writer = StreamWriter::try_new(Vec::new(), &batch("").schema()).unwrap();
    ["a", "b"].into_iter().for_each(|word| writer.write(&batch(word)).unwrap());
    assert_eq!(show(&read(writer.into_inner().unwrap(), &[]).unwrap()), "word Utf8: a|b");
}

#[test]
fn a_file_cut_short_is_refused() {
    let folder = Folder::new();
    for name in ["a.parquet", "a.arrow"] {
        let bytes = std::fs::read(folder.save(name, stream_of(vec![ids(100)])).unwrap()).unwrap();
        assert_refused(
            open(&folder.put(name, &bytes[..bytes.len() - 20]), &[]),
            &["cannot read", name],
        );
    }
}

#[test]
fn spark_timestamps_reach_the_year_9999() {
    let folder = Folder::new();
    let schema = Arc::new(parse_message_type("message m { required int96 at; }").unwrap());
    let file = File::create(folder.path("a.parquet")).unwrap();
    let mut writer = SerializedFileWriter::new(file, schema, Default::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    let julian_day = 5_373_484;
    column.typed::<Int96Type>().write_batch(&[vec![0, 0, julian_day].into()], None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    writer.close().unwrap();
    assert_eq!(values(&load(&folder.path("a.parquet"), &[]).unwrap(), 0), ["9999-12-31T00:00:00"]);
}

#[test]
fn seconds_are_saved_as_a_parquet_timestamp() {
    let seconds = Arc::new(TimestampSecondArray::from(vec![1])) as ArrayRef;
    let (folder, batch) = (Folder::new(), RecordBatch::try_from_iter([("at", seconds)]).unwrap());
    let path = folder.save("a.parquet", stream_of(vec![batch])).unwrap();
    assert_eq!(show(&load(&path, &[]).unwrap()), "at Timestamp(ms): 1970-01-01T00:00:01");
}
