//! SQL that is very large, very deep or damaged.

use crate::{query, session};

fn repeat(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

#[tokio::test]
async fn sql_past_a_limit_is_refused() {
    let many = 200_000;
    let doubling = (0..20).fold("1".to_owned(), |inner, _| {
        format!("(SELECT rank() OVER w + ntile(2) OVER w WINDOW w AS (ORDER BY {inner}))")
    });
    for (text, limit) in [
        (format!("SELECT {}1{}", "(".repeat(many), ")".repeat(many)), "levels of brackets"),
        (format!("SELECT 1{}", " + 1".repeat(many)), "operators in one expression"),
        (format!("SELECT true{}", " IS NULL".repeat(many)), "operators in one expression"),
        (format!("SELECT 1, 2{}", " UNION SELECT 1, 2".repeat(many)), "set operations"),
        (format!("SELECT 1 FROM t{}", ", t".repeat(many)), "tables"),
        (format!("SELECT {}1", "CASE WHEN ".repeat(many)), "SQL error"),
        (format!("SELECT '{}'", "x".repeat(17 << 20)), "16 MB"),
        (format!("SELECT {doubling}"), "window calls"),
    ] {
        let error = query(&session(), &text).await.unwrap_err().to_string();
        assert!(error.contains(limit), "{limit}: {error:.200}");
    }
}

#[tokio::test]
async fn long_lists_are_not_deep() {
    let list = repeat(10_000, ", ", |n| format!("-{n} + 3"));
    let text = format!("SELECT count(*) OVER () FROM t WHERE id IN ({list})");
    assert_eq!(query(&session(), &text).await.unwrap(), "3 | 3 | 3");
}

#[tokio::test]
async fn many_windows_share_one_operator() {
    let calls =
        repeat(200, ", ", |n| format!("rank() OVER (PARTITION BY id % {} ORDER BY x)", n + 1));
    let plan = query(&session(), &format!("EXPLAIN SELECT {calls} FROM t")).await.unwrap();
    assert_eq!(plan.matches("TransomWindowExec").count(), 1);
}

#[tokio::test]
async fn damaged_queries_never_panic() {
    let text = "SELECT nth_value ( x , 2 ) FROM LAST IGNORE NULLS OVER ( w ROWS BETWEEN g PRECEDING \
                AND '1' FOLLOWING EXCLUDE TIES ) , percentile_cont ( 0.5 ) WITHIN GROUP ( ORDER BY x \
                DESC ) FILTER ( x > 1 ) OVER v , rank ( ORDER BY x ) OVER ( ) FROM t WINDOW v AS ( \
                PARTITION BY g ) , w AS ( v ORDER BY id ) QUALIFY lag ( x , 1 , 0 ) OVER w < 99";
    let context = session();
    query(&context, text).await.unwrap();
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..3000 {
        let mut words: Vec<_> = text.split(' ').collect();
        for _ in 0..random.usize(1..4) {
            let (at, other) = (random.usize(..words.len()), random.usize(..words.len()));
            match random.u8(..4) {
                0 => drop(words.drain(at..words.len().min(at + random.usize(1..5)))),
                1 => words.insert(at, words[other]),
                2 => words[at] = words[other],
                _ => words.swap(at, other),
            }
        }
        let damaged = words.join(" ");
        if let Err(error) = query(&context, &damaged).await {
            let message = error.to_string();
            let shows_insides = ["Internal", "transom_window", "own_order"];
            assert!(!shows_insides.iter().any(|s| message.contains(s)), "{damaged}: {message}");
        }
    }
}
