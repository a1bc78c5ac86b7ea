-- Sets of rows
SELECT * FROM generate_series(1, 10, 4)
SELECT n FROM generate_series(3, 1, -1) AS n
SELECT g.n FROM generate_series(1, 2 + 1) AS g(n)
SELECT * FROM generate_series(0, 1, 0.1)
SELECT * FROM generate_series(1, 3, 0)
SELECT d FROM generate_series(TIMESTAMP '2024-01-31', '2024-05-01', '1 month') AS d
SELECT d::date FROM generate_series(DATE '2024-02-27', DATE '2024-03-01', INTERVAL '1 day') AS d
SELECT generate_series(1, 3) * 2
SELECT generate_series('2024-01-01'::date, '2024-01-03'::date, '1 day')::date AS day
SELECT generate_series(min(id), max(id)) FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y)
SELECT n FROM generate_series((SELECT min(id) FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y)), (SELECT max(y) FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y))) AS n
SELECT id, n FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y), generate_series(id, y) AS n ORDER BY 1, 2
SELECT id, n FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y) LEFT JOIN LATERAL generate_series(t.id, t.y) AS g(n) ON true ORDER BY 1, 2
SELECT * FROM unnest(ARRAY['a', 'b']) WITH ORDINALITY AS u(item, place)
SELECT id, u FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y) CROSS JOIN unnest(ARRAY[x, y]) AS u ORDER BY 1, 2
SELECT * FROM regexp_split_to_table('a b  c', '\s+') WITH ORDINALITY
SELECT * FROM (VALUES (1), (2.5), (1e-20::float8)) AS v
SELECT * FROM (VALUES (DATE '2024-01-01'), ('2024-02-01'), (NULL)) AS v
SELECT 1.5 UNION ALL SELECT 1e-20::float8 UNION ALL SELECT 2 ORDER BY 1
SELECT DATE '2024-01-01' UNION SELECT TIMESTAMP '9999-01-01 10:00' UNION SELECT '2025-01-01' ORDER BY 1
SELECT i::text FROM (VALUES (INTERVAL '1 day'), ('36 hours'), ('1 hour'), ('1 mon')) AS v(i) ORDER BY v.i
WITH RECURSIVE r(n, balance) AS (SELECT 1, 1000.0 UNION ALL SELECT n + 1, balance * 1.05 FROM r WHERE n < 30) SELECT n, round(balance, 2) FROM r ORDER BY 1
WITH RECURSIVE r(n, half) AS (SELECT 1, 1.5::float8 UNION ALL SELECT n + 1, half / 2 FROM r WHERE n < 4), plain(v) AS (SELECT 1 UNION ALL SELECT 2.5) SELECT * FROM r, plain ORDER BY 1, 3
WITH RECURSIVE r(d) AS (SELECT DATE '2024-02-27' UNION ALL SELECT d + 1 FROM r WHERE d < '2024-03-02') SELECT * FROM r ORDER BY 1
WITH RECURSIVE r(n, path) AS (SELECT 1, 'a'::text UNION ALL SELECT n + 1, path || n FROM r WHERE n < 4) SELECT * FROM r ORDER BY 1

-- Conditions protect each other
SELECT id FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y) WHERE y <> 0 AND x / y > 4 ORDER BY 1
SELECT id FROM (SELECT id, 1.0 * x / y AS r FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y) WHERE y <> 0) AS s WHERE r > 4 ORDER BY 1
SELECT y = 0 OR x / y > 4, CASE WHEN y = 0 THEN false ELSE x / y > 4 END FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y) ORDER BY id
SELECT sum(x / y) FILTER (WHERE y <> 0), count(*) FILTER (WHERE y > 0 AND ln(y) > 1) FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y)
SELECT s FROM (VALUES ('1'), ('x'), ('30')) AS v(s) WHERE s ~ '^\d+$' AND s::int > 5

-- Aggregates
SELECT sum(n) FROM (VALUES (9223372036854775807), (1), (-2)) AS v(n)
SELECT sum(n) FROM (VALUES (9223372036854775807), (1)) AS v(n) -- refused: out of range
SELECT k, sum(x), avg(x), min(x), max(k), count(x), sum(x::float8), sum(x * 0.5), avg(x / 3.0) FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y) GROUP BY k ORDER BY k
SELECT sum(x), avg(x), max(x::float8), count(*), string_agg(k, ','), stddev(x), corr(x, y) FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y) WHERE id > 9
SELECT sum(x) / count(*), sum(x::bigint) / count(*), sum(x::bigint)::bigint / 7 FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y)
SELECT k, count(*) / sum(count(*)) OVER () FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y) GROUP BY k ORDER BY k
SELECT round(avg(x)), avg(x)::int, round(avg(x::float8)), round(avg(x), 3)::text FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y) WHERE k = 'a'
SELECT avg(d), round(avg(d), 2) FROM (VALUES (1.01), (1.02), (1.02), (1.01), (NULL)) AS v(d)
SELECT g, min(f), max(f) FROM (VALUES (1, 'NaN'::float8), (1, 1), (2, 1), (2, 'NaN'), (3, '-inf'), (4, 'NaN')) AS v(g, f) GROUP BY g ORDER BY g
SELECT sum(DISTINCT x), avg(DISTINCT x), count(DISTINCT k), count(DISTINCT (k, x)), var_pop(DISTINCT x) FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y)
SELECT k, variance(x), stddev_pop(x), covar_samp(x, y), corr(x, y), regr_slope(x, y), regr_r2(x, y), regr_count(x, y) FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y) GROUP BY k ORDER BY k
SELECT k, bool_and(x > 10), bool_or(x > 10), every(y > 0), bit_and(y), bit_or(y), bit_xor(y) FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y) GROUP BY k ORDER BY k
SELECT k, string_agg(id::text, '>' ORDER BY y DESC), array_agg(x ORDER BY id DESC), array_agg(id) FILTER (WHERE id > 4) FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y) GROUP BY k ORDER BY k
SELECT string_agg(DISTINCT k, ', ' ORDER BY k DESC), array_agg(DISTINCT x ORDER BY x), (array_agg(k ORDER BY y))[1] FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y)
SELECT k, percentile_cont(0.25) WITHIN GROUP (ORDER BY x), percentile_disc(0.5) WITHIN GROUP (ORDER BY y), mode() WITHIN GROUP (ORDER BY x) FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y) GROUP BY k ORDER BY k
SELECT percentile_cont(0.1) WITHIN GROUP (ORDER BY x DESC), percentile_disc(0.4) WITHIN GROUP (ORDER BY id DESC) FILTER (WHERE y > 0), percentile_cont(ARRAY[0.5, 0.9]) WITHIN GROUP (ORDER BY y) FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y)
SELECT sum(gap), avg(gap), max(gap), percentile_cont(0.5) WITHIN GROUP (ORDER BY gap) FROM (SELECT TIMESTAMP '2024-01-01' + x * INTERVAL '1 hour' - '2024-01-01' AS gap FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y)) AS s
SELECT sum(i)::text, avg(i)::text, min(i)::text, max(i)::text FROM (VALUES (INTERVAL '1 day'), ('36 hours')) AS v(i)
SELECT k, y > 1, avg(x * 1.5), grouping(k) FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y) GROUP BY ROLLUP (k, y > 1) ORDER BY 4, 1, 2, 3
SELECT x / 10 * 10 AS bucket, count(*) FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y) GROUP BY x / 10 * 10 HAVING sum(y) / 2 > 0 ORDER BY x / 10 * 10
SELECT x::text, sum(y::float8), sum(y) FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y) GROUP BY x::text ORDER BY x::text
SELECT k, count(*) FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y) GROUP BY 1 ORDER BY count DESC, k
SELECT s.count FROM (SELECT count(*) FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y)) AS s
SELECT DISTINCT ON (k) k, x * 2 FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y) ORDER BY k, y DESC
SELECT DISTINCT x + 1 FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y) ORDER BY x + 1
SELECT rank(3) WITHIN GROUP (ORDER BY y) FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y) -- refused: rank

-- Correlated subqueries
WITH d AS (SELECT * FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y)) SELECT id, (SELECT sum(x) FROM d AS e WHERE e.id <= d.id), (SELECT count(*) FROM d AS e WHERE e.k = d.k AND e.y < d.y) FROM d ORDER BY 1
WITH d AS (SELECT * FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y)) SELECT id, (SELECT max(x) FROM d AS e WHERE e.k = d.k), (SELECT x FROM d AS e WHERE e.id = d.y) FROM d ORDER BY 1
WITH d AS (SELECT * FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y)) SELECT (SELECT x FROM d AS e WHERE e.k = d.k) FROM d
WITH d AS (SELECT * FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y)) SELECT id, (SELECT x FROM d AS e WHERE e.k = d.k AND e.id < d.id ORDER BY e.id DESC LIMIT 1) FROM d ORDER BY 1
WITH d AS (SELECT * FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y)) SELECT id FROM d WHERE x >= (SELECT avg(x) FROM d AS e WHERE e.id < d.id) ORDER BY 1
WITH d AS (SELECT * FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y)) SELECT id, EXISTS (SELECT 1 FROM d AS e WHERE e.y > d.y), y IN (SELECT id FROM d), x NOT IN (SELECT x + 5 FROM d) FROM d ORDER BY 1
WITH d AS (SELECT * FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y)) SELECT k, count(*) FILTER (WHERE NOT EXISTS (SELECT 1 FROM d AS e WHERE e.id = d.y)), count(*) FILTER (WHERE y IN (SELECT id FROM d)) FROM d GROUP BY k ORDER BY 1
WITH d AS (SELECT * FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y)) SELECT id FROM d WHERE x::float8 / 10 IN (SELECT 1.5) OR EXISTS (SELECT 1 FROM d AS e WHERE e.id = d.id + 3) ORDER BY 1
WITH d AS (SELECT * FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y)) SELECT id, a, b FROM d, LATERAL (SELECT x + y AS a) AS p, LATERAL (SELECT a * 2 AS b) AS q ORDER BY 1
WITH d AS (SELECT * FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y)) SELECT id, v.* FROM d CROSS JOIN LATERAL (VALUES ('x', d.x), ('y', d.y)) AS v(name, value) ORDER BY 1, 2
WITH d AS (SELECT * FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y)) SELECT id, s.* FROM d LEFT JOIN LATERAL (SELECT count(*) AS n, avg(x) AS mean FROM d AS e WHERE e.id BETWEEN d.id - 2 AND d.id - 1) AS s ON true ORDER BY 1
WITH d AS (SELECT * FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y)) SELECT d.id, s.* FROM d JOIN LATERAL (SELECT e.id FROM d AS e WHERE e.k = d.k ORDER BY e.y DESC LIMIT 1 OFFSET 1) AS s ON true ORDER BY 1
WITH d AS (SELECT * FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y)) SELECT d.id, s.* FROM d LEFT JOIN LATERAL (SELECT e.id FROM d AS e WHERE e.id <> d.id ORDER BY abs(e.y - d.y), e.id LIMIT 2) AS s ON s.id > 2 ORDER BY 1, 2
WITH d AS (SELECT * FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y)) SELECT d.id, s.* FROM d LEFT JOIN LATERAL (SELECT e.id, d.y - e.y AS gap, 1 AS one FROM d AS e WHERE e.id < d.id AND e.y > 0 ORDER BY e.id DESC LIMIT 2) AS s ON true ORDER BY 1, 2
WITH d AS (SELECT * FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y)) SELECT d.id, s.* FROM d LEFT JOIN LATERAL (SELECT e.id FROM d AS e WHERE e.x >= d.x AND e.x < d.x + 5 ORDER BY e.x, e.y DESC LIMIT 1) AS s ON s.id <> 2 ORDER BY 1, 2
WITH d AS (SELECT * FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y)) SELECT d.id, s.* FROM d, LATERAL (SELECT avg(x) FROM (SELECT x FROM d AS e WHERE e.id <= d.id ORDER BY e.id DESC LIMIT 2) AS recent) AS s ORDER BY 1
WITH d AS (SELECT * FROM (VALUES (1, 'a', 10, 2), (2, 'a', 15, 0), (3, 'b', 20, 4), (4, 'b', NULL, 5), (5, NULL, 20, 1)) AS t(id, k, x, y)) SELECT d.id, s.* FROM d, LATERAL (SELECT e.k, max(rank) FROM (SELECT k, rank() OVER (ORDER BY y) FROM d AS e WHERE e.id < d.id) AS e GROUP BY e.k) AS s ORDER BY 1, 2

-- Names
SELECT k, round(sum(x) / 7.0) AS x FROM (VALUES ('a', 10), ('a', 15), ('b', 26)) AS t(k, x) GROUP BY k ORDER BY sum(x) DESC
SELECT -x AS x FROM (VALUES (1), (3), (2)) AS t(x) ORDER BY x + 0
SELECT k, -sum(x) AS x FROM (VALUES ('a', 10), ('a', 15), ('b', 2)) AS t(k, x) GROUP BY k HAVING sum(x) > 5
SELECT x + 1 AS x, x * 2 FROM (VALUES (1), (3)) AS t(x) WHERE x < 2
SELECT d + 1 FROM (SELECT d::date FROM (VALUES ('2024-01-01')) AS t(d)) AS s
