//! A file gives the same table however it was saved.

use std::io::Write;

use crate::*;

pub const CLEAN: &str = "\
name,city,amount,count,day
Zoë Müller,São Paulo,1234.5,1200,2025-01-31
René,Besançon,-7.25,,2025-02-03
Bob,NA,20000.75,3,2024-12-01
";

pub const TABLE: &str = "\
name Utf8: Zoë Müller|René|Bob
city Utf8: São Paulo|Besançon|NA
amount Float64: 1234.5|-7.25|20000.75
count Int64: 1200|∅|3
day Date32: 2025-01-31|2025-02-03|2024-12-01";

#[track_caller]
fn same(content: impl AsRef<[u8]>) {
    assert_eq!(show(&read(content, &[]).unwrap()), TABLE);
}

fn respell(text: &str, old: [&str; 3], new: [&str; 3]) -> String {
    old.iter().zip(new).fold(text.to_owned(), |text, (old, new)| text.replace(old, new))
}

fn amounts(separator: &str, new: [&str; 3]) -> String {
    respell(&CLEAN.replace(',', separator), ["1234.5", "-7.25", "20000.75"], new)
}

#[test]
fn separators() {
    for separator in [",", ";", "\t", "|"] {
        same(CLEAN.replace(',', separator));
        same(format!("sep={separator}\r\n{}", CLEAN.replace(',', separator)));
    }
    assert_eq!(show(&read(CLEAN.replace(',', "^"), &[("separator", "^")]).unwrap()), TABLE);
}

#[test]
fn number_spellings() {
    same(amounts(";", ["1234,5", "-7,25", "20000,75"]));
    same(amounts(";", ["1.234,5", "-7,25", "20.000,75"]).replace("1200", "1.200"));
    same(amounts(";", ["1\u{a0}234,5", "\u{2212}7,25", "20 000,75"]));
    same(amounts(";", ["1'234.5", "7.25-", "20'000.75"]));
    same(amounts(",", ["\"1234,5\"", "\"-7,25\"", "\"20000,75\""]));
    same(amounts(",", ["\"1,234.5\"", "(7.25)", "\"20,000.75\""]).replace("1200", "\"1,200\""));
    same(amounts("\t", ["$1,234.50", "-$7.25", "$20,000.75"]));
    same(amounts(";", ["1.234,50 €", "-7,25 €", "20.000,75 €"]));
    same(amounts(",", ["1.2345E+03", "-7.25e0", "+20000.75"]));
}

#[test]
fn date_spellings() {
    for new in [
        ["31/01/2025", "03/02/2025", "01/12/2024"],
        ["1/31/2025", "2/3/2025", "12/1/2024"],
        ["01/31/25", "02/03/25", "12/01/24"],
        ["31.01.2025", "03.02.2025", "01.12.2024"],
        ["31-01-2025", "03-02-2025", "01-12-2024"],
        ["2025/01/31", "2025/2/3", "2024/12/01"],
        ["31 Jan 2025", "3 February 2025", "01-DEC-24"],
        ["\"Jan 31, 2025\"", "February 3 2025", "2024-12-01"],
    ] {
        same(respell(CLEAN, ["2025-01-31", "2025-02-03", "2024-12-01"], new));
    }
}

#[test]
fn null_spellings() {
    for null in ["NA", "#N/A", "n/a", "NULL", "\\N", "\"\"", "  "] {
        same(CLEAN.replace(",,", &format!(",{null},")));
    }
}

#[test]
fn encodings() {
    let marked = format!("\u{feff}{CLEAN}");
    same(&marked);
    same(marked.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    same(marked.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
    same(encoding_rs::WINDOWS_1252.encode(CLEAN).0);

    let unmarked: Vec<_> = CLEAN.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_refused(read(&unmarked, &[]), &["--encoding"]);
    assert_eq!(show(&read(&unmarked, &[("encoding", "utf-16le")]).unwrap()), TABLE);
    assert_refused(
        read([CLEAN.as_bytes(), b"Al\xff,,,,\n"].concat(), &[]),
        &["UTF-8 except", "Al"],
    );
}

#[test]
fn line_ends() {
    same(CLEAN.replace('\n', "\r\n"));
    same(CLEAN.replace('\n', "\r"));
    same(CLEAN.replacen('\n', "\r\n", 2));
    same(CLEAN.trim_end());
}

#[test]
fn titles_and_comments() {
    for above in [
        "Sales report\n",
        "Sales report,,,,\n,,,,\n",
        "Sales, first quarter\n\n",
        "# Exported: 2025-03-01\n# Source: a, b\n",
        "Report\nExported:,2025-03-01\n\n",
        "Who,,What,,\n",
    ] {
        same(format!("{above}{CLEAN}"));
        same(format!("{above}{CLEAN}").replace(',', ";"));
    }
    let folder = Folder::new();
    let table = open(&folder.put("t.csv", format!("Sales\n\n{CLEAN}")), &[]).unwrap();
    assert!(table.notes()[0].contains("starts on line 3"));
    assert_eq!(show(&read(format!("a,b,c,d,e\n\"\n{CLEAN}"), &[("skip", "2")]).unwrap()), TABLE);
}

#[test]
fn totals_and_footers() {
    let totalled = format!("{CLEAN}Total,,21228,1203,\n,,,,\n");
    assert_refused(read(&totalled, &[]), &["row of totals", "Total,,21228", "--footer 1"]);
    assert_eq!(read(&totalled, &[("footer", "0")]).unwrap().num_rows(), 4);
    assert_eq!(show(&read(&totalled, &[("footer", "1")]).unwrap()), TABLE);
    assert_eq!(show(&read(totalled + "Source: \"us", &[("footer", "2")]).unwrap()), TABLE);
    assert_eq!(read("sex,n\nF,1\nTotal,1\nF,2\nTotal,2\n", &[]).unwrap().num_rows(), 4);
    assert_refused(read(CLEAN, &[("footer", "9")]), &["no footer of 9 rows"]);
}

#[test]
fn empty_rows_and_columns() {
    same(CLEAN.replace('\n', "\n\n"));
    same(CLEAN.replace('\n', "\n   \n,,,,\n"));
    same(CLEAN.replace('\n', ",\n"));
    same(CLEAN.replacen('\n', ",\n", 1));
    same(CLEAN.replace('\n', ",\n").replacen(",\n", "\n", 1));
    same(CLEAN.lines().map(|line| format!(",{line}\n")).collect::<String>());
}

#[test]
fn padding_and_quotes() {
    same(CLEAN.replace(',', " ,  "));
    let quoted: String =
        CLEAN.lines().map(|line| format!("\"{}\"\n", line.replace(',', "\",\""))).collect();
    same(&quoted);
    same(quoted.replace(',', ", "));

    let tricky = "a,b\n\"one\r\ntwo, \"\"three\"\"\",1\n5\" nail,2\n\" x \",3\n\"Big\" Al,4\n";
    let expected = "a Utf8: one\r\ntwo, \"three\"|5\" nail| x |\"Big\" Al\nb Int64: 1|2|3|4";
    assert_eq!(show(&read(tricky, &[]).unwrap()), expected);
    assert_eq!(
        show(&read("a\tb\n\"x\t1\n", &[("quotes", "no")]).unwrap()),
        "a Utf8: \"x\nb Int64: 1"
    );
}

#[test]
fn compression() {
    let gzip = |text: &str| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    same(gzip(CLEAN));
    same([gzip(&CLEAN[..20]), gzip(&CLEAN[20..])].concat());
    let zstd = zstd::encode_all(CLEAN.as_bytes(), 0).unwrap();
    same(&zstd);
    assert_refused(read(&gzip(CLEAN)[..60], &[]), &["cannot read", "data.csv"]);
    assert_refused(read(&zstd[..60], &[]), &["cannot read", "data.csv"]);
}

#[test]
fn headers() {
    for (content, table) in [
        ("1,x\n2,y\n", "column1 Int64: 1|2\ncolumn2 Utf8: x|y"),
        ("a,b\nx,y\n", "a Utf8: x\nb Utf8: y"),
        (",a\n0,x\n1,y\n", "column1 Int64: 0|1\na Utf8: x|y"),
        ("0,1,2\n5,6,7\n", "0 Int64: 5\n1 Int64: 6\n2 Int64: 7"),
        ("land,2024\nx,5\n", "land Utf8: x\n2024 Int64: 5"),
        ("a,a,a_2\n1,2,3\n", "a Int64: 1\na_3 Int64: 2\na_2 Int64: 3"),
        ("#,name\n1,x\n", "# Int64: 1\nname Utf8: x"),
        ("a,b\n", "a Utf8: \nb Utf8: "),
        ("price\n1,5\n2,25\n", "price Float64: 1.5|2.25"),
        ("tags\na|b\nc|d\n", "tags Utf8: a|b|c|d"),
    ] {
        assert_eq!(show(&read(content, &[]).unwrap()), table);
    }
    assert_eq!(show(&read("1\n2\n", &[("header", "yes")]).unwrap()), "1 Int64: 2");
    assert_eq!(show(&read("a\nb\n", &[("header", "no")]).unwrap()), "column1 Utf8: a|b");
    assert_refused(read("", &[]), &["data.csv is empty"]);
}

#[test]
fn globs_join_files_by_name_in_path_order() {
    let folder = Folder::new();
    folder.put("b.csv", "V;id;extra\n2.5;3;x\n");
    folder.put("a.csv", "id,v\n1,10\n2,20\n");
    folder.put("c.csv", "");
    let table = open(&folder.path("*.csv"), &[]).unwrap();
    let expected = "id Int64: 1|2|3\nv Float64: 10.0|20.0|2.5\nextra Utf8: ∅|∅|x";
    assert_eq!(show(&scan(&table, None).unwrap()), expected);
    assert!(!table.is_stale());
    folder.put("d.csv", "id\n4\n");
    assert!(table.is_stale());

    assert_eq!(load(&folder.put("x[1].txt", "n\n1\n"), &[]).unwrap().num_rows(), 1);
    assert_refused(open(&folder.path("*.tsv"), &[]), &["no file matches"]);
    assert_refused(open(&folder.path("a.cvs"), &[]), &["no such file", "did you mean \"a.csv\""]);
    assert_refused(open(folder.0.path(), &[]), &["is a folder"]);
}

#[test]
fn a_file_that_changes_fails_the_scan() {
    let folder = Folder::new();
    let table = open(&folder.put("a.csv", CLEAN), &[]).unwrap();
    folder.put("a.csv", CLEAN.repeat(2));
    assert!(table.is_stale());
    assert_refused(scan(&table, None), &["changed while it was being read"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_pipe_can_be_read_again() {
    use std::os::fd::AsRawFd;

    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(CLEAN.as_bytes()).unwrap();
    drop(writer);
    let table = open(Path::new(&format!("/dev/fd/{}", reader.as_raw_fd())), &[]).unwrap();
    assert_eq!(show(&scan(&table, None).unwrap()), TABLE);
    let again = table.reopen(&options(&[("type", "count=double")]), &Context::default()).unwrap();
    assert_eq!(values(&scan(&again, None).unwrap(), 3), ["1200.0", "∅", "3.0"]);
}

#[test]
fn an_empty_line_among_single_values_is_pointed_out() {
    let folder = Folder::new();
    let notes = |content| open(&folder.put("t.csv", content), &[]).unwrap().notes().to_vec();
    for content in ["a\n1\n\n3\n", "a\n\n1\n3\n", "a\r\n1\r\n3\r\n\r\n"] {
        assert!(notes(content)[0].contains("empty lines were skipped"), "{content:?}");
    }
    for content in ["a\n1\n\"\"\n3\n", "a\r\n1\r\n3", "a,b\n1,2\n\n3,4\n"] {
        assert!(notes(content).is_empty(), "{content:?}");
    }
}
