-- Operators
{int} + {int}
{bigint} + {bigint}
{int} + {bigint}
{smallint} + {int}
{decimal} + {decimal}
{decimal} + {int}
{float8} + {float8}
{decimal} + {float8}
{float8} + {int}
{real} + {real}
{real} + {decimal}
{int} - {int}
{bigint} - {bigint}
{int} - {bigint}
{smallint} - {int}
{decimal} - {decimal}
{decimal} - {int}
{float8} - {float8}
{decimal} - {float8}
{float8} - {int}
{real} - {real}
{real} - {decimal}
{int} * {int}
{bigint} * {bigint}
{int} * {bigint}
{smallint} * {int}
{decimal} * {decimal}
{decimal} * {int}
{float8} * {float8}
{decimal} * {float8}
{float8} * {int}
({real} * {real})::float8
{real} * {decimal}
{int} / {int}
{bigint} / {bigint}
{int} / {bigint}
{smallint} / {int}
{decimal} / {decimal}
{decimal} / {int}
{float8} / {float8}
{decimal} / {float8}
{float8} / {int}
({real} / {real})::float8
{real} / {decimal}
{int} % {int}
{bigint} % {bigint}
{decimal} % {decimal}
{smallint} + {smallint} -- lenient
{int} + 1
{int} * 1.0 / 3
-{int}
-{bigint}
-{decimal}
-{float8}
~{int}
{small} ^ {small}
{decimal} ^ 2
{int} & {int}
{int} | {small}
{int} # {small}
{small} << 3
{int} >> 2
{int} < {decimal}
{decimal} = {float8}
{float8} < {float8}
{float8} = 0.1
{float8} > 0.0
{float8} IN (0.1, 0.5, 2)
{float8} BETWEEN 0.00001 AND 0.5
{real} = 1.5
{bigint} = 9007199254740992.0
{int} = '12'
{decimal} > '1.0049'
{int} + '1'
{bool} AND {bool} OR NOT {bool}
{bool} = 'yes'
{small} IS DISTINCT FROM 1 OR {bool}
{small} IS NOT DISTINCT FROM {small} AND {bool}
({small}, {small}) < (1, 2)
({small} + 1, {small}) >= (1, 2)
({small}, NULL::int) = (1, 2)
({small}, {small}) IS DISTINCT FROM (1, 2)
({small}, {small}) IN ((1, 2), (0, 0))

-- Literals and precedence
9223372036854775807 + 1
-9223372036854775808
9223372036854775808 - 1
4611686018427387904 * 2
2147483647 + 1 -- lenient
0.1 + 0.2 = 0.3
(0.1 + 0.2)::text
1.10::text
1e3, 1.5e-3, 1e308, 1e-320::float8
1e-20::float8 = 0.0
7 / 2, -7 / 2, 7 % -2, 7 / 2.0
1.0 / 0
1::float8 / 0
1 % 0
2 ^ 3, 2 ^ 3 ^ 2, -2 ^ 2, 2 * 3 ^ 2, 2 ^ -1, 1 + 2 ^ 2, 2 ^ 0.5
1 | 2 & 4, 1 + 1 << 2, 1 | 2 = 3
'a' || 1 + 2, 'a' || 2 * 3, 'a' || 'b' = 'ab', 'a' || 'b' LIKE 'a%'
NOT 1 = 2 AND true, 1 < 2 IS TRUE, 1 NOTNULL
1.00 / 3, 2 / 3.0 * 3, 100.0 * 1 / 7, 1.0 / 30000000000
110 / 100.0 - 1 = 0.1, 1 - 9 / 10.0 >= 0.1, 7 / 100.0 * 100 = 7, floor(0.3 / 0.1)
round(100.125 / 100 - 1, 4), round(100.0 * 201 / 20000, 2), round(5 / 2.0), (5 / 2.0)::int
0.123456789012 * 0.123456789012 * 1000000
12345678901234567890.12 + 0.01
99999999999999999999999999999999999999 + 1 -- refused: out of range

-- Casts
{int}::smallint
{bigint}::int
{bigint}::float8
{bigint}::numeric
{int}::numeric / 7
{int}::numeric(5,1)
{int}::bool
{bool}::int
{decimal}::int
{decimal}::bigint
{decimal}::numeric(6,2)
{decimal}::numeric(4)
{decimal}::float8
{decimal}::float
{float8}::int
{float8}::bigint
{float8}::real::text
nullif({float8}, 'NaN')::numeric(20,2)
{float8}::numeric
{real}::numeric
0.1::real::numeric, 2.675::float8::numeric(5,2), 2.7::int, (-2.5)::int, 2.5::float8::int
'NaN'::numeric(10,2) -- refused: NaN
{text}::int
{text}::float8
{text}::numeric
' 42 '::int, '+7'::bigint, '1e3'::float8, '-inf'::float8, '1.255'::numeric(5,2), '1.50'::numeric::text
'1.5'::int
'1e999'::float8
'99999999999'::int
't'::bool, 'NO'::bool, ' on '::bool, '0'::bool
'maybe'::bool
{int}::text
{decimal}::text
{float8}::text
{real}::text
{bool}::text
123456789012345678::float8::text, 0.0001::float8::text, 100000::real::text, (1 / 3::float8)::text

-- Functions
abs({int})
abs({bigint})
abs({decimal})
sign({decimal})
sign({int})
round({decimal})
round({decimal}, 2)::text
round({decimal}, -1)
round({decimal}, {small})
round({float8})
round({int}) / 2
round({int}, -1)
round({real}::numeric, 1)::text
round({small}::numeric / 8, 2)::text
round(100.0 * {small} / 7, 1) || '%'
trunc({decimal})
trunc({decimal}, 1)
trunc({float8})
floor({decimal}), ceil({decimal}), ceiling({decimal})
floor({float8}), ceil({float8})
floor({small} / 2.0)::text
mod({int}, {small})
div({decimal}, {decimal})
power({float8}, {small}) -- lenient
sqrt({float8})
sqrt({decimal})
cbrt({small})
exp({small})
exp(1000::float8)
ln({float8})
ln({decimal})
log({float8})
log(2, {decimal})
log10({small})
asin({small})
sin({small}), cos({decimal}), atan2({small}, 2), degrees(0.5), radians(180), pi()
gcd({small}, 12), lcm({small}, 4), factorial(5)
width_bucket({decimal}, 0, 5, 10)
width_bucket({small}, 5, -5, 4)
greatest({float8}, 0.5), least({int}, {decimal})
greatest(1, NULL), least(NULL, 2.5, 2)
coalesce({float8}, 0.0)
coalesce({decimal}, 0), coalesce({int}, '5')
nullif({float8}, 0.0)
1.0 / nullif({small}, 0)
nullif({small}, 1.0) / 2
CASE WHEN {bool} THEN 0.0 ELSE {float8} END
CASE WHEN {bool} THEN 1 ELSE 2.5 END / 2
CASE {float8} WHEN 0.1 THEN 'a' WHEN 0 THEN 'b' END
to_char({decimal}, '999.99')
to_char({decimal}, 'FM999,990.00')
to_char({decimal}, 'FM9990.99')
to_char({decimal}, 'S000')
to_char({int}, '9,999,999,999')
to_char({small}, 'FM00'), to_char(12.5, 'FM990.0%'), to_char(1234.5, 'FM$9,999.00')
to_char(12, 'RN') -- refused: RN
to_number('1,234.50', '9,999.99')
to_hex(255)
