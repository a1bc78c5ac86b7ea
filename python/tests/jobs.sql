-- Shares of revenue, and the customers who make the first 80%
WITH spend AS (
    SELECT user_id, sum(amount) AS total, count(*) AS n FROM orders WHERE status <> 'refunded' GROUP BY 1
)
SELECT user_id,
       to_char(total, 'FM$999,990.00') AS spent,
       round(100 * total / sum(total) OVER (), 2) || '%' AS share,
       n / sum(n) OVER () AS order_share,
       CASE WHEN sum(total) OVER (ORDER BY total DESC, user_id) / sum(total) OVER () <= 0.8 THEN 'A' ELSE 'B' END
FROM spend ORDER BY total DESC, user_id;

-- Recency, frequency and monetary scores
WITH base AS (
    SELECT user_id, DATE '2024-07-01' - max(ordered_at)::date AS recency, count(*) AS frequency, avg(amount) AS basket
    FROM orders GROUP BY user_id
), scored AS (
    SELECT *, ntile(5) OVER (ORDER BY recency DESC, user_id) r, ntile(5) OVER (ORDER BY frequency, user_id) f,
           ntile(5) OVER (ORDER BY basket, user_id) m
    FROM base
)
SELECT user_id, r::text || f || m AS cell, (r + f + m) / 3 AS floor_score, round((r + f + m) / 3.0, 1), basket::int
FROM scored ORDER BY 1;

-- Overlapping subscriptions merged into periods
WITH ordered AS (
    SELECT user_id, start_date, coalesce(end_date, '9999-12-31') AS end_date,
           max(coalesce(end_date, '9999-12-31')) OVER (PARTITION BY user_id ORDER BY start_date, end_date
               ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS reach
    FROM subscriptions
), islands AS (
    SELECT *, sum((reach IS NULL OR start_date - 1 > reach)::int) OVER (PARTITION BY user_id ORDER BY start_date, end_date) AS island
    FROM ordered
)
SELECT user_id, min(start_date), nullif(max(end_date), '9999-12-31'), age(least(max(end_date), '2025-01-01'), min(start_date))::text
FROM islands GROUP BY user_id, island ORDER BY 1, 2;

-- The most subscriptions running at once, by quarter
WITH deltas AS (
    SELECT start_date AS day, 1 AS delta FROM subscriptions
    UNION ALL SELECT end_date + 1, -1 FROM subscriptions WHERE end_date IS NOT NULL
), running AS (
    SELECT day, sum(sum(delta)) OVER (ORDER BY day) AS active FROM deltas GROUP BY day
)
SELECT extract(year FROM day) || '-Q' || ceil(extract(month FROM day) / 3) AS quarter, max(active), round(avg(active))
FROM running GROUP BY 1 ORDER BY 1;

-- Daily and weekly active users
SELECT d::date AS day,
       (SELECT count(DISTINCT user_id) FROM events WHERE ts::date = d::date) AS dau,
       (SELECT count(DISTINCT user_id) FROM events WHERE ts >= d - INTERVAL '6 days' AND ts < d + INTERVAL '1 day') AS wau
FROM generate_series(TIMESTAMP '2024-03-01', '2024-03-20', '1 day') d
ORDER BY 1;

-- Local hours and weekdays across a change of clocks
SELECT to_char(local, 'Dy') AS weekday, extract(hour FROM local)::int / 6 AS quarter_of_day, count(*),
       percentile_disc(0.5) WITHIN GROUP (ORDER BY amount), mode() WITHIN GROUP (ORDER BY status)
FROM orders, LATERAL (SELECT ordered_at AT TIME ZONE 'America/New_York' AS local) z
GROUP BY 1, 2, extract(isodow FROM local) ORDER BY extract(isodow FROM local), 2;

-- Time between orders
WITH gaps AS (
    SELECT u.country, ordered_at - lag(ordered_at) OVER (PARTITION BY user_id ORDER BY ordered_at) AS gap
    FROM orders JOIN users u USING (user_id)
)
SELECT country, date_trunc('second', avg(gap)), max(gap)::text, date_trunc('second', percentile_cont(0.5) WITHIN GROUP (ORDER BY gap)),
       count(*) FILTER (WHERE gap > '2 weeks'), round(avg(extract(epoch FROM gap) / 86400), 2)
FROM gaps GROUP BY country ORDER BY country NULLS FIRST;

-- Bollinger bands and outliers
SELECT symbol, day, round(((close - mean) / spread)::numeric, 2) AS z
FROM (
    SELECT *, avg(close) OVER w AS mean, stddev_samp(close) OVER w AS spread, count(*) OVER w AS n
    FROM prices WINDOW w AS (PARTITION BY symbol ORDER BY day ROWS BETWEEN 19 PRECEDING AND CURRENT ROW)
) bands
WHERE n = 20 AND spread > 0 AND abs(close - mean) / spread > 1.96
ORDER BY 1, 2;

-- An exponential moving average, by recursion
WITH RECURSIVE series AS (
    SELECT symbol, close::numeric AS close, row_number() OVER (PARTITION BY symbol ORDER BY day) AS n FROM prices
), ema(symbol, n, value) AS (
    SELECT symbol, n, close FROM series WHERE n = 1
    UNION ALL
    SELECT s.symbol, s.n, 0.2 * s.close + 0.8 * e.value FROM ema e JOIN series s ON s.symbol = e.symbol AND s.n = e.n + 1 WHERE s.n <= 12
)
SELECT symbol, n, round(value, 4) FROM ema ORDER BY 1, 2;

-- Compound returns and beta
WITH returns AS (
    SELECT symbol, day, ln(close / lag(close) OVER (PARTITION BY symbol ORDER BY day)) AS r FROM prices
), market AS (SELECT day, avg(r) AS m FROM returns GROUP BY day)
SELECT symbol, date_trunc('month', day)::date AS month, round((exp(sum(r)) - 1)::numeric, 6),
       round(regr_slope(r, m)::numeric, 4), round(corr(r, m)::numeric ^ 2, 4)
FROM returns JOIN market USING (day) GROUP BY 1, 2 ORDER BY 1, 2;

-- Bars of five minutes
SELECT symbol, to_timestamp(floor(extract(epoch FROM ts) / 300) * 300) AT TIME ZONE 'UTC' AS bar,
       (array_agg(price ORDER BY ts))[1] AS open, max(price), min(price), (array_agg(price ORDER BY ts DESC))[1] AS close,
       round(sum(price * size) / sum(size), 4) AS vwap
FROM trades GROUP BY symbol, bar ORDER BY symbol, bar;

-- First in, first out: which lots a sale consumes
WITH sides AS (
    SELECT *, trade_id % 2 = 0 AS is_buy, sum(size) OVER (PARTITION BY symbol, trade_id % 2 ORDER BY ts) AS upto FROM trades
)
SELECT s.trade_id, sum((least(b.upto, s.upto) - greatest(b.upto - b.size, s.upto - s.size)) * (s.price - b.price)) AS gain
FROM sides s JOIN sides b ON b.symbol = s.symbol AND b.is_buy AND NOT s.is_buy AND b.upto > s.upto - s.size AND b.upto - b.size < s.upto
GROUP BY 1 ORDER BY 1;

-- The plan at the time of each event, from a history table
WITH history AS (
    SELECT user_id, plan, changed_at AS since,
           coalesce(lead(changed_at) OVER (PARTITION BY user_id ORDER BY changed_at), 'infinity') AS until
    FROM plan_log
)
SELECT coalesce(h.plan, 'none') AS plan, count(*), round(avg((event = 'purchase')::int), 3)
FROM events e LEFT JOIN history h ON h.user_id = e.user_id AND e.ts >= h.since AND e.ts < h.until
GROUP BY 1 ORDER BY count DESC, 1;

-- The last three orders before each purchase event
SELECT e.event_id, recent.*
FROM events e
CROSS JOIN LATERAL (
    SELECT o.order_id, o.amount, e.ts::date - o.ordered_at::date AS days_before FROM orders o
    WHERE o.user_id = e.user_id AND o.status = 'paid' AND o.ordered_at < e.ts
    ORDER BY o.ordered_at DESC, o.order_id DESC FETCH FIRST 3 ROWS ONLY
) recent
WHERE e.event = 'purchase' ORDER BY 1, 2;

-- Prices carried over days without trading
WITH filled AS (
    SELECT s.symbol, d::date AS day, close, count(close) OVER (PARTITION BY s.symbol ORDER BY d) AS block
    FROM (SELECT symbol, min(day) AS lo, min(day) + 20 AS hi FROM prices GROUP BY 1) s
    CROSS JOIN LATERAL generate_series(s.lo, s.hi, INTERVAL '1 day') g(d)
    LEFT JOIN prices p ON p.symbol = s.symbol AND p.day = g.d
)
SELECT symbol, day, first_value(close) OVER (PARTITION BY symbol, block ORDER BY day) FROM filled ORDER BY 1, 2;

-- DuckDB: weekly cohorts
SELECT strftime(date_trunc('week', signup_date), '%G-W%V') AS cohort,
       date_diff('day', signup_date, ts::date) // 7 AS week,
       count(DISTINCT user_id) AS active,
       if(week = 0, 'new', 'returning') AS kind,
       round(active / sum(active) OVER (PARTITION BY cohort), 3) AS share
FROM events JOIN users USING (user_id)
WHERE week BETWEEN 0 AND 5
GROUP BY cohort, week ORDER BY ALL;

-- DuckDB: the longest waits for the next quote
SELECT trade_id, q.ts - t.ts AS wait, date_diff('second', t.ts, q.ts), ask, t.ts + INTERVAL (size) SECOND
FROM trades t ASOF JOIN quotes q ON t.symbol = q.symbol AND t.ts < q.ts
QUALIFY row_number() OVER (PARTITION BY t.symbol ORDER BY wait DESC, trade_id) <= 20
ORDER BY ALL;

-- DuckDB: summaries of each symbol
SELECT symbol, arg_max(day, volume), median(close), quantile_cont(close, [0.1, 0.9]), mad(close), count_if(volume > 5000),
       skewness(close), list(year(day) * 100 + month(day) ORDER BY day)[1], time_bucket(INTERVAL 3 MONTH, max(day))
FROM prices GROUP BY ALL ORDER BY ALL;
