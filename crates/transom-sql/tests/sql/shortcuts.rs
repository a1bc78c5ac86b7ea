//! Random queries give the same rows with the filter and top-N shortcuts on and off.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use datafusion::prelude::{SessionConfig, SessionContext};
use fastrand::Rng;
use transom_sql::Settings;

use crate::{query, register, session};

fn pick<T: Copy>(random: &mut Rng, options: &[T]) -> T {
    options[random.usize(..options.len())]
}

/// Three partitions of two batches, with ties, nulls, both zeros and NaN.
fn table(random: &mut Rng) -> Vec<Vec<RecordBatch>> {
    let most = pick(random, &[2, 10, 300]);
    let mut next_id = 0;
    let mut batch = || {
        let ids = next_id..next_id + random.i64(1..=most);
        next_id = ids.end;
        let mut small = |count| -> Vec<_> {
            ids.clone().map(|_| (random.u8(..6) > 0).then(|| random.usize(..count))).collect()
        };
        let (g, x, s, f) = (small(4), small(9), small(3), small(5));
        let integers = |values: Vec<Option<usize>>| -> ArrayRef {
            Arc::new(Int64Array::from_iter(values.into_iter().map(|v| v.map(|v| v as i64))))
        };
        let texts = s.into_iter().map(|s| s.map(|s| ["a", "b", "c"][s]));
        let floats = f.into_iter().map(|f| f.map(|f| [-0.0, 0.0, 1.5, f64::NAN, -f64::NAN][f]));
        RecordBatch::try_from_iter_with_nullable([
            ("id", Arc::new(Int64Array::from_iter_values(ids)) as ArrayRef, false),
            ("g", integers(g), true),
            ("x", integers(x), true),
            ("s", Arc::new(StringArray::from_iter(texts)), true),
            ("f", Arc::new(Float64Array::from_iter(floats)), true),
        ])
        .unwrap()
    };
    (0..3).map(|_| vec![batch(), batch()]).collect()
}

const RANKS: &[&str] = &["row_number()", "rank()", "dense_rank()", "rank()", "row_number()"];
const OTHERS: &[&str] = &[
    "ntile(3)",
    "percent_rank()",
    "cume_dist()",
    "count(*)",
    "sum(x)",
    "lead(x, 2)",
    "lag(id)",
    "last_value(x)",
    "rank(ORDER BY x)",
    "count(DISTINCT x)",
];

fn window(random: &mut Rng) -> String {
    let partition = ["", "PARTITION BY g", "PARTITION BY g, s", "PARTITION BY f", "PARTITION BY s"];
    let order = ["x", "x DESC", "f", "f DESC NULLS LAST", "s NULLS FIRST, x", "id DESC", "g"];
    let frame = ["", "", "ROWS BETWEEN 1 PRECEDING AND 2 FOLLOWING", "GROUPS 1 PRECEDING"];
    let [partition, order, frame] = [&partition[..], &order, &frame].map(|all| pick(random, all));
    format!("({partition} ORDER BY {order} {frame})")
}

fn condition(random: &mut Rng, depth: u8) -> String {
    let n = random.i8(-1..5);
    match random.u8(..if depth == 0 { 3 } else { 5 }) {
        0 | 1 => {
            let forms = [
                "? <= #",
                "? < #",
                "? = #",
                "# >= ?",
                "? > #",
                "? BETWEEN 2 AND #",
                "? IN (1, 2, 3, 6, #)",
                "? <= #.5",
                "NOT ? > #",
                "? + 1 <= #",
            ];
            let form = pick(random, &forms);
            form.replace('?', pick(random, &["a", "a", "b"])).replace('#', &n.to_string())
        }
        2 => {
            let forms = [
                "g = 1",
                "g IS NULL",
                "s <> 'a'",
                "x < 4",
                "g < x",
                "f::text LIKE '-%'",
                "g = (SELECT min(x) FROM t)",
            ];
            pick(random, &forms).into()
        }
        _ => {
            let (left, right) = (condition(random, depth - 1), condition(random, depth - 1));
            format!("({left} {} {right})", pick(random, &["AND", "AND", "OR"]))
        }
    }
}

fn random_query(random: &mut Rng) -> String {
    let first = window(random);
    let second = if random.bool() { first.clone() } else { window(random) };
    let others = pick(random, &[RANKS, OTHERS]);
    let (a, b) = (pick(random, RANKS), pick(random, others));
    let mut text = format!("SELECT *, {a} OVER {first} AS a, {b} OVER {second} AS b FROM t");
    if random.bool() {
        text += &format!(" QUALIFY {}", condition(random, 1));
    }
    if random.u8(..4) == 0 {
        text += &format!(" ORDER BY x, id LIMIT {}", random.u8(..40));
    }
    let columns = pick(random, &["*", "id, a", "id, a", "id, b", "id, count(*) OVER ()"]);
    let limit = pick(random, &["", "", "LIMIT 3", "LIMIT 4 OFFSET 2"]);
    let condition = condition(random, 2);
    format!("SELECT {columns} FROM ({text}) AS q WHERE {condition} ORDER BY id {limit}")
}

#[tokio::test]
async fn shortcuts_change_no_result() {
    let mut with_rows = 0;
    for seed in 0..30 {
        let mut random = Rng::with_seed(seed);
        let table = table(&mut random);
        let [on, off] = [true, false].map(|shortcuts| {
            let config = SessionConfig::new().with_target_partitions(3);
            let context = SessionContext::new_with_config(config);
            transom_sql::install(&context, Settings { shortcuts, ..Settings::default() });
            register(&context, table.clone());
            context
        });
        for _ in 0..20 {
            let text = random_query(&mut random);
            let expected = query(&off, &text).await.expect(&text);
            assert_eq!(query(&on, &text).await.expect(&text), expected, "seed {seed}: {text}");
            with_rows += usize::from(!expected.is_empty());
        }
    }
    assert!(with_rows > 200, "only {with_rows} queries had rows");
}

#[tokio::test]
async fn shortcuts_are_taken() {
    let ranked = "SELECT id, g, rank() OVER (PARTITION BY g ORDER BY x) AS r FROM t";
    for (text, rows) in [
        (ranked.to_owned(), 4),
        (format!("{ranked} QUALIFY r = 1"), 3),
        (format!("SELECT id FROM ({ranked}) AS q WHERE r < 2"), 3),
        (format!("SELECT r FROM ({ranked}) AS q WHERE g = 2"), 1),
    ] {
        let plan = query(&session(), &format!("EXPLAIN ANALYZE {text}")).await.unwrap();
        let (_, operator) = plan.split_once("TransomWindowExec").unwrap();
        let (_, count) = operator.split_once("output_rows=").unwrap();
        assert!(count.starts_with(&format!("{rows},")), "{plan}");
    }
}
