//! A window in a correlated subquery sees only the rows that match the outer row.

use crate::{query, session};

#[tokio::test]
async fn equal_keys_become_partitions() {
    for (text, expected) in [
        (
            "SELECT a.id, b.id, b.n
             FROM t AS a, LATERAL (SELECT id, rank() OVER (ORDER BY x) AS n FROM t WHERE g = a.g) AS b
             WHERE a.id < 3 ORDER BY 1, 2",
            "1 1 3 | 1 3 1 | 1 4 1 | 2 2 1",
        ),
        (
            "SELECT id FROM t AS a
             WHERE id IN (SELECT max(id) OVER () FROM t AS b WHERE b.g = a.g) ORDER BY id",
            "2 | 4",
        ),
        (
            "SELECT id FROM t AS a
             WHERE EXISTS (SELECT 1 FROM t AS b WHERE b.x = a.x QUALIFY count(*) OVER () = 2)
             ORDER BY id",
            "3 | 4",
        ),
    ] {
        assert_eq!(query(&session(), text).await.expect(text), expected, "{text}");
    }
}

#[tokio::test]
async fn any_other_correlation_is_refused() {
    let text = "SELECT id FROM t AS a
                WHERE id IN (SELECT rank() OVER (ORDER BY x) FROM t AS b WHERE b.g < a.g)";
    let error = query(&session(), text).await.unwrap_err();
    assert!(error.to_string().contains("only by equality"), "{error}");
}
