//! Seeded random input. Set `TRANSOM_FUZZ_CASES` to run more than the usual number.

use arrow::datatypes::DataType::{Decimal128, Utf8};
use csv_core::{ReadFieldResult, Reader};
use fastrand::Rng;

use crate::forms::CLEAN;
use crate::*;

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("TRANSOM_FUZZ_CASES").map_or(400, |cases| cases.parse().unwrap())
}

fn jumble(rng: &mut Rng, parts: &[&str], most: usize) -> String {
    (0..rng.usize(..=most)).map(|_| parts[rng.usize(..parts.len())]).collect()
}

/// The fields of `text` according to csv-core.
fn fields(mut text: &[u8]) -> Vec<String> {
    let (mut reader, mut fields, mut field) = (Reader::new(), Vec::new(), [0; 1024]);
    loop {
        let (result, read, written) = reader.read_field(text, &mut field);
        text = &text[read..];
        match result {
            ReadFieldResult::Field { .. } => {
                fields.push(String::from_utf8_lossy(&field[..written]).into_owned())
            }
            _ => return fields,
        }
    }
}

#[test]
fn fields_are_split_as_csv_core_splits_them() {
    for seed in seeds() {
        let mut rng = Rng::with_seed(seed);
        let mut text = "a,b,c\n".to_owned();
        for _ in 0..if seed % 100 == 0 { 4000 } else { rng.usize(1..30) } {
            for end in [",", ",", ["\n", "\r\n", "\r", "\n\n"][rng.usize(..4)]] {
                text += &if rng.bool() {
                    format!(
                        "\"{}x\"",
                        jumble(&mut rng, &["\"\"", ",", "\n", "\r\n", " ", "é", "abcdefgh"], 20)
                    )
                } else {
                    format!("x{}", jumble(&mut rng, &["\"", "y", " z", ";", "abcdefgh"], 10))
                };
                text += end;
            }
        }
        let batch = read(&text, &[("separator", ",")]).unwrap();
        let columns = [0, 1, 2].map(|column| values(&batch, column));
        let ours: Vec<_> = (0..batch.num_rows())
            .flat_map(|row| columns.iter().map(move |column| column[row].clone()))
            .collect();
        assert_eq!(ours, fields(text.as_bytes())[3..], "seed {seed}");
    }
}

/// Whatever type is inferred must hold every value, and survive being written and read again.
#[test]
fn inferred_types_hold_their_values() {
    let shapes: [&[&str]; 3] = [
        &[
            "1",
            "0",
            "23",
            "456",
            "99999999999",
            ".",
            ",",
            "-",
            "+",
            "e",
            " ",
            "$",
            "%",
            "(",
            ")",
            "NaN",
            "NA",
        ],
        &["1", "02", "13", "2025", "/", "-", ".", " ", "Mar", "T", ":30", "PM", "Z", "+01"],
        &["2025-01-31", "9999-12-31", "03/04/25", " 01:02:03", ".123456789", "Z", "-05:00"],
    ];
    let folder = Folder::new();
    for seed in seeds() {
        let mut rng = Rng::with_seed(seed);
        let (parts, rows) = (shapes[rng.usize(..3)], rng.usize(1..4));
        let header = (0..40).map(|column| format!("c{column};")).collect::<String>() + "last\n";
        let row = |_| (0..40).map(|_| jumble(&mut rng, parts, 4) + ";").collect::<String>() + "x\n";
        let path = folder.put("a.csv", header + &(0..rows).map(row).collect::<String>());
        let table = open(&path, &[("skip", "0"), ("separator", ";")]).unwrap();
        let readable = (0..=40).filter(|&column| match scan(&table, Some(vec![column])) {
            Ok(batch) => !matches!(batch.column(0).data_type(), Utf8 | Decimal128(..)),
            Err(error) if error.to_string().contains("is ambiguous") => false,
            Err(error) => panic!("seed {seed}: {error}"),
        });
        let typed = scan(&table, Some(readable.chain([40]).collect())).unwrap();
        let again =
            load(&folder.save("b.csv", stream_of(vec![typed.clone()])).unwrap(), &[("skip", "0")])
                .unwrap();
        for (before, after) in typed.columns().iter().zip(again.columns()) {
            assert_eq!(
                before,
                &arrow::compute::cast(after, before.data_type()).unwrap(),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn damaged_text_is_read_or_refused_but_never_panics() {
    let json = "{\"a\": 1, \"b\": \"x\\u00e9\", \"c\": [{\"d\": null}]}\n".repeat(3);
    let samples = [CLEAN.to_owned(), format!("Title\r\n{}", CLEAN.replace(',', "\";\"")), json];
    for seed in seeds().flat_map(|seed| [seed, !seed]) {
        let mut rng = Rng::with_seed(seed);
        let mut bytes = samples[rng.usize(..3)].clone().into_bytes();
        for _ in 0..rng.usize(1..6) {
            let at = rng.usize(..=bytes.len());
            let new =
                if rng.bool() { rng.u8(..) } else { *rng.choice(b"\",;\n\r\\{}[]:# 0").unwrap() };
            let end = bytes.len().min(at + [0, 1, 5, 200][rng.usize(..4)]);
            bytes.splice(at..end, [new]);
        }
        let folder = Folder::new();
        let outcome =
            open(&folder.put("a.csv", &bytes), &[("bad-rows", "drop")]).and_then(|table| {
                assert_eq!(
                    table.rejects().map(Result::unwrap).count() as u64,
                    table.reject_count()
                );
                scan(&table, None)
                    .map(|batch| assert_eq!(batch.num_rows() as u64, table.row_count()))
            });
        if let Err(error) = outcome {
            let message = error.to_string();
            assert!(
                message.contains("a.csv") && !message.contains("cannot read"),
                "seed {seed}: {message}"
            );
        }
    }
}
