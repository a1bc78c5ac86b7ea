//! What is written, and that it appears whole or not at all.

use std::fs;
use std::io::{self, Write};

use datafusion::error::DataFusionError;
use transom_files::{Mixed, OutputFile};

use crate::*;

const EVERY_TYPE: &str = "\
text,n,x,yes,day,at,zoned,time
\"a,\"\"b\"\"\nc\",1,0.1,true,2025-01-31,2025-01-31 01:02:03.500,2025-01-31 00:00:00+00:00,01:02:03
007,-9223372036854775808,NaN,false,0001-01-01,1969-12-31 23:59:59.000001,,23:59:59
NA,,-inf,,,2025-01-31 00:00:00,,
";

fn text_of(batch: RecordBatch, format: Format) -> String {
    let mut out = Vec::new();
    wait(transom_files::write(stream_of(vec![batch]), format, &mut out, &Context::default()))
        .unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn every_format_reads_back_as_it_was_written() {
    let (folder, batch) = (Folder::new(), read(EVERY_TYPE, &[]).unwrap());
    for extension in ["csv", "TSV", "csv.gz", "jsonl", "jsonl.zst", "parquet", "arrow", "xlsx"] {
        let batches = vec![batch.slice(0, 1), batch.slice(1, 0), batch.slice(1, 2)];
        let path = folder.save(&format!("out.{extension}"), stream_of(batches)).unwrap();
        assert_eq!(show(&load(&path, &[]).unwrap()), show(&batch), "{extension}");
    }
    assert_refused(folder.save("out.doc", stream_of(vec![batch])), &["out.doc", ".parquet"]);
}

#[test]
fn spellings() {
    assert_eq!(text_of(read(EVERY_TYPE, &[]).unwrap(), Format::Csv), EVERY_TYPE);
    for content in ["a,b\n\"\",\n\" x \",1\n", "a\n\"\"\n1\n", "a,b\n"] {
        assert_eq!(text_of(read(content, &[]).unwrap(), Format::Csv), content);
    }
    let json = text_of(read("a,x\n,NaN\nb,1\n", &[]).unwrap(), Format::JsonLines);
    assert_eq!(json, "{\"a\":null,\"x\":\"NaN\"}\n{\"a\":\"b\",\"x\":1.0}\n");
}

#[test]
fn the_mark_of_a_mixed_column_is_not_saved() {
    let (folder, batch) = (Folder::new(), read(format!("v\n{}x\n", "1\n".repeat(9)), &[]).unwrap());
    assert!(Mixed::of(batch.schema().field(0)).is_some());
    let saved = load(&folder.save("out.parquet", stream_of(vec![batch])).unwrap(), &[]).unwrap();
    assert!(saved.schema().field(0).metadata().is_empty());
}

#[test]
fn a_failed_query_leaves_the_old_file_and_nothing_else() {
    let batch = read(EVERY_TYPE, &[]).unwrap();
    for name in ["out.csv", "out.parquet", "out.arrow", "out.xlsx"] {
        let folder = Folder::new();
        let path = folder.put(name, "old");
        let items = [Ok(batch.clone()), Err(DataFusionError::Execution("no luck".into()))];
        let failing: SendableRecordBatchStream =
            Box::pin(RecordBatchStreamAdapter::new(batch.schema(), stream::iter(items)));
        assert_refused(folder.save(name, failing), &["no luck"]);
        assert_eq!(fs::read(path).unwrap(), b"old");
        assert_eq!(fs::read_dir(folder.0.path()).unwrap().count(), 1);
    }
}

#[test]
fn a_closed_pipe_is_recognised_in_every_format() {
    for name in Format::NAMES {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let rows = stream_of(vec![read(EVERY_TYPE, &[]).unwrap()]);
        let error =
            wait(transom_files::write(rows, name.parse().unwrap(), writer, &Context::default()))
                .unwrap_err();
        assert!(error.is_broken_pipe(), "{name}: {error:?}");
    }
}

#[cfg(unix)]
#[test]
fn replacing_a_file_keeps_its_permissions_and_its_links() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = Folder::new();
    let (path, link) = (folder.put("private.csv", "old"), folder.path("link.csv"));
    fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
    symlink(&path, &link).unwrap();
    let mut file = OutputFile::create(&link).unwrap();
    file.write_all(b"new").unwrap();
    assert_eq!(fs::read(&path).unwrap(), b"old");
    if cfg!(target_os = "linux") {
        assert_eq!(fs::read_dir(folder.0.path()).unwrap().count(), 2, "the draft has no name");
    }
    file.commit().unwrap();
    assert_eq!(fs::read(&path).unwrap(), b"new");
    assert!(link.is_symlink());
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    assert_refused(
        OutputFile::create(folder.path("missing/out.csv")),
        &["cannot write", "missing"],
    );
}
