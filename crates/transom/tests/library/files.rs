//! What the library adds to reading and writing: columns that pass through, and text order.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;
use transom::arrow::compute::concat_batches;
use transom::arrow::util::pretty::pretty_format_batches;
use transom::{Format, Session, Table};

fn show(table: &Table) -> String {
    let batch = concat_batches(&table.schema().unwrap(), &table.collect().unwrap()).unwrap();
    pretty_format_batches(&[batch]).unwrap().to_string()
}

/// A session in which `t` is a file with this content.
fn session_over(content: &str) -> (Session, TempDir, PathBuf) {
    let (db, folder) = (Session::new().unwrap(), TempDir::new().unwrap());
    let path = folder.path().join("t.csv");
    fs::write(&path, content).unwrap();
    db.register("t", path.clone()).unwrap();
    (db, folder, path)
}

/// Over a megabyte, with one column that can be copied as it is and one that cannot.
fn trades() -> String {
    let row = |id: usize| {
        format!("{id},{},{}.50,{},{}\n", id % 3, id * 7 % 11, ["NA", "1"][id % 2], "x".repeat(1000))
    };
    "id,g,price,n,note\n".to_owned() + &(0..1100).map(row).collect::<String>()
}

#[test]
fn a_query_gives_the_same_rows_whether_or_not_columns_pass_through() {
    let (db, folder, _) = session_over(&trades());
    let parquet = folder.path().join("p.parquet");
    db.table("t").unwrap().write(&parquet).unwrap();
    db.register("p", parquet).unwrap();
    db.register("frame", db.table("t").unwrap().materialize().unwrap()).unwrap();
    for (query, passes) in [
        ("SELECT * FROM {}", true),
        ("SELECT *, rank() OVER (PARTITION BY g ORDER BY price) AS r FROM {}", true),
        ("SELECT id + 1 AS g, count(*) OVER () AS c, price, n AS m, id AS again FROM {}", true),
        (
            "SELECT price, lag(r) OVER () AS l FROM (SELECT price, sum(n) OVER (ORDER BY id) AS r FROM {}) AS s",
            true,
        ),
        ("SELECT *, rank() OVER (ORDER BY price) AS r FROM {} WHERE g = 1", true),
        ("SELECT * FROM {} WHERE id = 700", true),
        ("SELECT *, rank() OVER (ORDER BY price) AS r FROM {} QUALIFY r < 200", true),
        ("SELECT *, (SELECT max(id) FROM p) AS m FROM {}", false),
        ("SELECT * FROM {} ORDER BY id DESC", false),
        ("SELECT *, lag(price) OVER () AS l FROM {} LIMIT 5 OFFSET 600", true),
    ] {
        let expected = show(&db.sql(&query.replace("{}", "frame")).unwrap());
        for (input, output) in [("t", "out.csv"), ("p", "out.parquet"), ("t", "out.arrow")] {
            let (table, path) =
                (db.sql(&query.replace("{}", input)).unwrap(), folder.path().join(output));
            table.write(&path).unwrap();
            assert!(show(&table) == expected, "{query} from {input}");
            assert!(show(&db.read(path).unwrap()) == expected, "{query} to {output}");
        }
        let text = fs::read_to_string(folder.path().join("out.csv")).unwrap();
        assert_eq!(text.contains(".50"), passes, "{query}");
    }
}

#[test]
fn a_query_may_write_over_its_input() {
    let (db, _folder, path) = session_over(&trades());
    let table = db.sql("SELECT *, row_number() OVER (ORDER BY id DESC) AS r FROM t").unwrap();
    let expected = show(&table);
    table.write(path).unwrap();
    assert!(show(&db.table("t").unwrap()) == expected);
}

#[test]
fn a_wide_file_is_ranked() {
    let row = |cell: &dyn Fn(usize) -> String| (0..300).map(cell).collect::<Vec<_>>().join(",");
    let (header, low, high) =
        (row(&|at| format!("c{at}")), row(&|at| at.to_string()), row(&|at| (at + 1).to_string()));
    let (db, _folder, _) = session_over(&format!("{header}\n{high}\n{low}\n"));
    let table = db.sql("SELECT rank() OVER (ORDER BY c299) AS r, * FROM t").unwrap();
    for _ in 0..2 {
        let mut out = Vec::new();
        table.write_to(&mut out, Format::Csv).unwrap();
        assert_eq!(String::from_utf8(out).unwrap(), format!("r,{header}\n2,{high}\n1,{low}\n"));
    }
    assert_eq!(table.collect().unwrap()[0].schema(), table.schema().unwrap());
}

#[test]
fn a_wide_file_gives_the_same_results_as_a_frame_of_its_rows() {
    let row =
        |cell: &dyn Fn(usize) -> String| (0..150).map(cell).collect::<Vec<_>>().join(",") + "\n";
    let header = row(&|at| if at == 70 { "Count".to_owned() } else { format!("c{at}") });
    let rows = (0..6).map(|id| row(&|at| ((id + 1) * (at + 2) % 7).to_string()));
    let (db, _folder, _) = session_over(&(header + &rows.collect::<String>()));
    let file = db.table("t").unwrap();
    db.register("frame", (file.schema().unwrap(), file.collect().unwrap())).unwrap();
    for query in [
        "SELECT *, count(*) OVER (ORDER BY C9) FROM {}",
        "SELECT s.* EXCLUDE (c3), count + 1 AS next FROM {} AS s WHERE c1 > 2",
        "SELECT * FROM (SELECT *, rank() OVER (ORDER BY c5) AS r FROM {}) AS s WHERE r <= 2",
        "SELECT * FROM {} QUALIFY row_number() OVER (ORDER BY c0) > 9",
        "SELECT * FROM {} ORDER BY 3",
        "SELECT *, lag(c9) OVER () FROM {} LIMIT 2 OFFSET 1",
        "SELECT b FROM (SELECT c0, c1 FROM {}) AS s(a, b)",
        "SELECT * FROM {} WHERE c0 = (SELECT max(c0) FROM {})",
    ] {
        let [file, frame] =
            ["t", "frame"].map(|name| show(&db.sql(&query.replace("{}", name)).unwrap()));
        assert!(file == frame, "{query}");
    }
}

#[test]
fn a_column_of_mostly_numbers_is_never_silently_ordered_as_text() {
    let (db, _folder, _) = session_over(&format!("g,v\n{}a,10\nb,n.d.\n", "a,9\n".repeat(8)));
    for query in [
        "SELECT * FROM t ORDER BY v",
        "SELECT g FROM t ORDER BY v",
        "SELECT v AS w FROM t ORDER BY 1 DESC",
        "SELECT rank() OVER (PARTITION BY g ORDER BY v) FROM t",
        "SELECT rank() OVER w FROM (SELECT v AS x FROM t WHERE g = 'a') AS s WINDOW w AS (ORDER BY x)",
        "SELECT max(v) OVER () FROM t",
        "SELECT g, min(v) FROM t GROUP BY g",
        "SELECT v FROM t GROUP BY v ORDER BY v",
        "SELECT array_agg(g ORDER BY v) FROM t",
        "SELECT a.g FROM t AS a JOIN t AS b ON a.g = b.g ORDER BY b.v",
        "SELECT (SELECT max(v) FROM t)",
        "SELECT * FROM t WHERE v > '5'",
        "SELECT v BETWEEN 1 AND 5 FROM t",
        "SELECT greatest(v, '5') FROM t",
        "SELECT sum(v) OVER () FROM t",
        "SELECT * FROM t ORDER BY coalesce(v, '0')",
    ] {
        let message = db.sql(query).unwrap_err().to_string();
        assert!(
            ["mostly numbers", "\"n.d.\"", "line 11"].iter().all(|part| message.contains(part)),
            "{query}: {message}"
        );
    }
    for (query, first) in [
        ("SELECT v FROM t ORDER BY CAST(v AS TEXT) LIMIT 1", "10"),
        ("SELECT v FROM (SELECT CAST(v AS TEXT) AS v FROM t) AS s ORDER BY v LIMIT 1", "10"),
        ("SELECT v FROM t ORDER BY TRY_CAST(v AS DOUBLE) LIMIT 1", "9"),
        ("SELECT count(*) OVER (PARTITION BY v) FROM t LIMIT 1", "8"),
    ] {
        assert!(show(&db.sql(query).unwrap()).contains(&format!("| {first} ")), "{query}");
    }
}

#[test]
fn a_reading_function_means_its_path() {
    let (db, _folder, path) = session_over("a,b\n1,2\n");
    let read = |options| db.sql(&format!("SELECT * FROM read_csv('{}'{options})", path.display()));
    assert_eq!(show(&read("").unwrap()), show(&db.table("t").unwrap()));
    assert!(read(", header = false").unwrap_err().to_string().contains("no options"));
}
