-- Operators
{date} + {small}
{small} + {date}
{date} - {small}
{date} - {date}
({date} - {date}) / 7
{date} - '2020-01-01'
({date} + {interval})::text
({date} - {interval})::text
{date} + {time}
({timestamp} + {interval})::text
({interval} + {timestamp})::text
({timestamp} - {interval})::text
{timestamp} + '1 hour'
{timestamptz} + {interval}
{timestamp} - {timestamp}
({timestamp} - {timestamp})::text
{timestamp} - {date}
{timestamptz} - {timestamp}
{time} - {time}
{time} + {interval}
({interval} + {interval})::text
({interval} - {interval})::text
(-{interval})::text
({small} * {interval})::text
({interval} * least({decimal}, 100))::text
INTERVAL '1 hour' * 1e7 IS NULL -- refused: interval out of range
({interval} / {small})::text
({timestamp} - '2024-01-01') / 2
-({timestamp} - '2024-01-01')
({timestamp} - '2024-01-01' + {interval})::text
{date} + {small} * INTERVAL '1 day'
{date} + ({small} || ' days')::interval
{interval} < {interval}, INTERVAL '1 day' = INTERVAL '24 hours'
{timestamp} - '2024-01-30' > {interval}
{timestamp} - '2024-01-30' <= '1 day'
{timestamp} - '2024-01-30' BETWEEN INTERVAL '1 hour' AND INTERVAL '2 months'
coalesce({timestamp} - '2024-01-30', INTERVAL '0')
greatest({interval}, {interval})::text
{date} < {timestamp}
{date} >= TIMESTAMP '2023-12-31 00:00:01', {date} = TIMESTAMP '2023-12-31'
{timestamp}::date = '2024-03-10', {timestamp}::date > DATE '1969-12-31'
{timestamp} < {timestamptz}
{timestamp} < '9999-12-31'
{timestamp} < 'infinity', {date} > '-infinity'
{date} BETWEEN '2021-01-01' AND '2024-01-01'
{date} IN ('2024-02-29', '2000-01-01')
{time} > '12:00'
coalesce({timestamp}, '9999-12-31'), coalesce({date}, 'infinity')::text
CASE WHEN {bool} THEN {date} ELSE TIMESTAMP '2020-01-01 01:00' END
least({date}, {timestamp})
({date}, {date}) OVERLAPS (DATE '2021-01-03', DATE '2023-12-31')

-- Casts and literals
{date}::text, {date}::timestamp
{date}::timestamptz::text
{timestamp}::text
{timestamp}::date, {timestamp}::time
{timestamp}::timestamp(0)
{timestamp}::timestamptz
{timestamptz}::text, {timestamptz}::timestamp
{time}::text, {time}::interval
{interval}::text
{timestamp}::text::timestamp
{interval}::text::interval::text
TIMESTAMP '9999-12-31 23:59:59.999999', DATE '0001-01-01'
'2024-01-05T10:20:30Z'::timestamp, '2024-01-05 10:20+02'::timestamp, '2024-01-05 10:20+02'::timestamptz
'2024-01-05 10:20 Europe/Paris'::timestamptz, '2024-1-5 1:02 PM'::timestamp, '2024-01-05 24:00'::timestamp
'2024/01/05'::date, '01/05/2024'::date, 'January 5, 2024'::date, '5 Jan 2024'::date, '20240105'::date
'2024-01-05 23:59'::date, '10:20:30.5'::time, 'epoch'::timestamp
'2023-02-29'::date
'2024-13-01'::timestamp
'1/2/3'::date -- refused: invalid input syntax for type date
'today'::date IS NULL -- refused: today
20240105::date
1700000000::timestamp
DATE '2024-01-01'::int
INTERVAL '1.5 months'::text, INTERVAL '1.5 years'::text, INTERVAL '1.5 days'::text, INTERVAL '0.5 weeks'::text
INTERVAL '01:30'::text, INTERVAL '-1 2:03:04'::text, INTERVAL '2 days ago'::text, INTERVAL '1-6'::text
INTERVAL 'P1Y2M3DT4H5M6S'::text, INTERVAL '1h30m'::text, INTERVAL '90'::text, INTERVAL '250 ms'::text
INTERVAL '3' DAY::text, (INTERVAL '2' HOUR)::text, (-INTERVAL '1 day 2 hours')::text
INTERVAL '1 fortnight'
INTERVAL '1:30' HOUR TO MINUTE -- refused: HOUR TO MINUTE

-- Time zones
{timestamptz} AT TIME ZONE 'America/New_York'
{timestamp} AT TIME ZONE 'UTC'
least({timestamp}, '2030-01-01') AT TIME ZONE 'America/New_York'
least({timestamp}, '2030-01-01') AT TIME ZONE 'UTC' AT TIME ZONE 'Asia/Kolkata'
({timestamptz} AT TIME ZONE 'Asia/Tokyo')::date
{timestamptz} AT TIME ZONE '+02:00'
{timestamptz} AT TIME ZONE 'EST'
{timestamptz} AT TIME ZONE 'america/chicago' -- refused: america/chicago
{timestamptz} AT TIME ZONE 'CET'
{date} AT TIME ZONE 'Asia/Tokyo'
timezone('Europe/London', {timestamptz})
now() AT TIME ZONE 'Mars/Olympus'
date_trunc('day', {timestamptz}, 'America/Los_Angeles')

-- Fields
extract(year FROM {timestamp})
extract(quarter FROM {timestamp})
extract(month FROM {timestamp})
extract(week FROM {timestamp})
extract(day FROM {timestamp})
extract(dow FROM {timestamp})
extract(isodow FROM {timestamp})
extract(doy FROM {timestamp})
extract(isoyear FROM {timestamp})
extract(decade FROM {timestamp})
extract(century FROM {timestamp})
extract(millennium FROM {timestamp})
extract(hour FROM {timestamp})
extract(minute FROM {timestamp})
extract(second FROM {timestamp})
extract(milliseconds FROM {timestamp})
extract(microseconds FROM {timestamp})
extract(epoch FROM {timestamp})
extract(year FROM {interval})
extract(month FROM {interval})
extract(day FROM {interval})
extract(hour FROM {interval})
extract(minute FROM {interval})
extract(second FROM {interval})
extract(milliseconds FROM {interval})
extract(microseconds FROM {interval})
extract(epoch FROM {interval})
extract(year FROM {date}), extract(epoch FROM DATE '2024-01-01')
extract(hour FROM {time}), extract(epoch FROM TIME '01:00:01.5')
extract(hour FROM {timestamptz}), extract(timezone FROM now())
extract(day FROM {timestamp} - '2024-01-01'), extract(hour FROM TIMESTAMP '2024-01-03 05:00' - '2024-01-01')
extract(epoch FROM {timestamp} - '2024-01-01') / 60
ceil(extract(month FROM {date}) / 3)
extract(year FROM {date}) || '-Q' || extract(quarter FROM DATE '2024-05-01')
extract(second FROM {timestamp})::text
date_part('month', {date}) / 8, date_part('epoch', {timestamp})
date_part('day', {interval})
extract(julian FROM DATE '2024-01-01') -- refused: JULIAN

-- Functions
date_trunc('millennium', {timestamp})
date_trunc('century', {timestamp})
date_trunc('decade', {timestamp})
date_trunc('year', {timestamp})
date_trunc('quarter', {timestamp})
date_trunc('month', {timestamp})
date_trunc('week', {timestamp})
date_trunc('day', {timestamp})
date_trunc('hour', {timestamp})
date_trunc('minute', {timestamp})
date_trunc('second', {timestamp})
date_trunc('milliseconds', {timestamp})
date_trunc('month', {date})
date_trunc('week', {date})::date
date_trunc('day', {timestamptz})
date_trunc('hour', {interval})::text
date_trunc('month', {date}) + INTERVAL '1 month - 1 day'
date_bin('15 minutes', {timestamp}, '2001-01-01 00:05')
date_bin(INTERVAL '7 days', {timestamptz}, TIMESTAMPTZ '2001-01-01')
age({timestamp}, {timestamp})::text
age({date}, {date})::text
extract(year FROM age(current_date - 400)), now() > '2024-01-01', localtimestamp::date = current_date
justify_hours({interval})::text, justify_days(INTERVAL '65 days')::text
justify_interval({interval})::text
make_date(2024, {small}, 29)
make_timestamp(2024, 1, 2, 3, 4, 5.5), make_time(1, 2, 3.25)
make_interval(days => {small})::text, make_interval(1, 2, 3)::text, make_interval(mins => 90, secs => 1.5)::text
date({timestamp})
isfinite({timestamp})
to_timestamp({small}), to_timestamp(1700000000.25)
to_char({timestamp}, 'YYYY-MM-DD HH24:MI:SS.MS US')
to_char({date}, 'YYYY-MM')
to_char({date}, 'Mon MON mon Month FMMonth Dy DAY FMDay')
to_char({date}, 'IYYY-"W"IW-ID DDD D Q WW W CC J YY')
to_char({timestamp}, 'FMDDth "of" FMMM, HH12:MI AM pm FMHH SSSS')
to_char({date}, 'yyyy-mm-dd "Q"Q'), to_char(DATE '2024-01-05', 'YYYYMMDD%')
to_char({timestamptz}, 'HH24 TZ OF')
to_char({interval}, 'DD HH24:MI:SS')
to_char({time}, 'HH24:MI')
to_char(DATE '2024-01-05', 'RM') -- refused: RM
to_date('05/01/2024', 'DD/MM/YYYY'), to_date('2024-03', 'YYYY-MM'), to_date('20240105', 'YYYYMMDD')
to_date('5 jan 24', 'DD Mon YY'), to_date('2024 060', 'YYYY DDD'), to_date('2024-10', 'IYYY-IW')
to_date('2023-02-29', 'YYYY-MM-DD')
to_timestamp('2024-01-05 1:02:03.5 PM', 'YYYY-MM-DD HH12:MI:SS.MS AM')
to_timestamp('2024-01-05T10:20', 'YYYY-MM-DD"T"HH24:MI')
