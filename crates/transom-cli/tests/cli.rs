//! Runs the real program in pipes. The Python tests run it on a terminal.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

/// A shell in a folder that holds only `t.csv`.
struct Shell(TempDir);

struct Ran {
    status: i32,
    out: String,
    err: String,
}

impl Shell {
    fn with(content: &str) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("t.csv"), content).unwrap();
        Self(folder)
    }

    fn run(&self, script: &str) -> Ran {
        let output = Command::new("bash")
            .args(["-o", "pipefail", "-c", &format!("transom() {{ \"$0\" \"$@\"; }}; {script}")])
            .arg(env!("CARGO_BIN_EXE_transom"))
            .current_dir(&self.0)
            .env("TMPDIR", self.0.path())
            .output()
            .unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        Ran { status: output.status.code().unwrap(), out, err }
    }

    fn out(&self, script: &str) -> String {
        let ran = self.run(script);
        assert_eq!(ran.status, 0, "{script}: {}", ran.err);
        ran.out
    }
}

const ROWS: &str = "k,x\n2,b\n1,a\n";

#[test]
fn every_way_in_and_out() {
    let shell = Shell::with(ROWS);
    for script in [
        r#"transom sql "SELECT * FROM 't.csv'""#,
        r#"transom sql "SELECT * FROM '*.csv'" --threads 1 --memory 1GB"#,
        r#"transom sql -t t=t.csv $'-- all of it\nSELECT * FROM t;'"#,
        r#"transom sql "SELECT * FROM stdin" < t.csv"#,
        r#"tr , '|' < t.csv | transom sql --separator '|' -t t=- "SELECT * FROM t""#,
        r#"echo "CREATE VIEW v AS SELECT * FROM 't.csv'; SELECT * FROM v" | transom sql"#,
        r#"transom sql "SELECT * FROM 't.csv'" --format parquet | transom sql "SELECT * FROM '-'""#,
        r#"transom sql "SELECT * FROM 't.csv'" -o t.xlsx && transom sql "SELECT * FROM 't.xlsx'""#,
        r#"transom sql "SELECT * FROM 't.csv'" -o t.csv && cat t.csv"#,
    ] {
        assert_eq!(shell.out(script), ROWS, "{script}");
    }
}

#[test]
fn a_name_that_recurs_loses_no_column() {
    let script =
        r#"transom sql "SELECT * FROM 't.csv' a, 't.csv' b WHERE a.k > b.k" --format jsonl"#;
    assert_eq!(Shell::with(ROWS).out(script), "{\"k\":2,\"x\":\"b\",\"k_2\":1,\"x_2\":\"a\"}\n");
}

#[test]
fn a_reader_that_stops_early_is_no_error() {
    let script =
        r#"transom sql "SELECT * FROM generate_series(1, 1000000000000) AS t(i)" | head -n 2"#;
    let ran = Shell::with("").run(script);
    assert_eq!((ran.status, ran.out.as_str(), ran.err.as_str()), (0, "i\n1\n", ""));
}

#[test]
fn a_failure_gives_one_message_and_leaves_files_alone() {
    let shell = Shell::with(ROWS);
    for (arguments, status, cause) in [
        (r#"sql "SELECT 1 / (k - 1) FROM 't.csv'" -o t.csv"#, 1, "by zero"),
        (r#"sql "SELECT 1; SELECT 2" -o t.csv"#, 1, "several queries"),
        (r#"sql "SELECT * FROM 'tt.csv'" -o new.csv"#, 1, r#"did you mean "t.csv""#),
        (r#"sql "SELECT 1" -o new.docx"#, 1, "cannot tell the format"),
        (r#"sql "SELECT 1" -o absent/new.csv"#, 1, "cannot write"),
        (r#"sql "SELECT 1" --memory lots"#, 2, "not a size"),
        (r#"sql "SELECT 1" --decimal dot"#, 2, "point or comma"),
        ("sql --fromat", 2, "no such option"),
        ("rank t.csv --order-by k --quantiles 2.5", 2, "--quantiles"),
        ("rank t.csv --order-by k --rank --type x=date --bad-rows stop", 1, "line 2"),
        ("rank t.csv --order-by k --rank --report t.csv", 1, "would replace"),
        ("rank t.csv --order-by k --rank --report r.html -o absent/new.csv", 1, "cannot write"),
    ] {
        let ran = shell.run(&format!("transom {arguments}"));
        assert_eq!((ran.status, ran.out.as_str()), (status, ""), "{arguments}");
        assert!(ran.err.starts_with("error: ") && ran.err.contains(cause), "{}", ran.err);
        assert_eq!(shell.out("ls -A; cat t.csv"), format!("t.csv\n{ROWS}"));
    }
}

#[test]
fn the_golf_example() {
    let example = |name| {
        fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples").join(name))
    };
    let ranked = Shell::with(&example("golf.csv").unwrap()).out(
        "transom rank t.csv --partition-by play --order-by temperature --row-number --rank \
         --dense-rank --cume-dist --quantiles 2 --keep outlook,temperature,humidity,wind,play",
    );
    assert_eq!(ranked, example("golf.expected.csv").unwrap());
}

#[test]
fn operators_chain_and_take_names_with_commas() {
    let chained = Shell::with("k,\"a,b\"\n2,20\n1,10\n").out(
        r#"transom aggregate t.csv --columns '"a,b"' --functions sum --keep k |
           transom lag-lead --order-by k --columns k --lead 1 --format arrow |
           transom rank --order-by k --descending --dense-rank"#,
    );
    assert_eq!(chained, "k,\"a,b_sum\",k_lead_1,dense_rank\n2,30,,1\n1,30,2,2\n");
}

#[test]
fn removed_rows_are_saved_even_if_the_output_replaces_the_input() {
    let shell = Shell::with("k,x\n2,b\n,c\n1,a,extra\n");
    let piped = shell.run("transom rank --order-by k --rank < t.csv");
    assert!(piped.err.contains("3 rows read, 1 removed as dirty, 1 removed for a null order key"));
    let saved = fs::read_to_string(piped.err.trim().rsplit_once(" are in ").unwrap().1).unwrap();
    assert!(saved.contains(",3,") && saved.ends_with("\"1,a,extra\"\n"), "{saved}");

    shell.out("transom rank t.csv --order-by k --rank -o t.csv --report r.html");
    assert_eq!(shell.out("cat t.csv"), piped.out);
    let removed = shell.out(r#"transom sql "SELECT line, \"row\" FROM 't.removed.csv'""#);
    assert_eq!(removed, "line,row\n3,\",c\"\n4,\"1,a,extra\"\n");

    let again =
        shell.run("echo 5,,2 >> t.csv; transom rank t.csv --order-by x --dense-rank -o t.csv");
    assert!(again.err.ends_with("are in t.removed.2.csv\n"), "{}", again.err);
}

#[test]
fn store_chooses_a_new_name_and_prints_it() {
    let shell = Shell::with(ROWS);
    let [first, second] =
        [(); 2].map(|()| shell.run("transom rank t.csv --order-by k --rank --store"));
    assert!(first.out.is_empty() && first.err != second.err);
    let name = first.err.trim().rsplit(' ').next().unwrap();
    assert_eq!(shell.out(&format!("cat {name}")), "k,x,rank\n2,b,2\n1,a,1\n");
}
