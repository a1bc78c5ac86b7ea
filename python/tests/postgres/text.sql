{text} || {text}
{text} || {decimal}
{float8} || {text}
'at ' || {timestamp}
{date} || ''
'' || {bool}
'' || {interval}
{text} < {text}
{text} COLLATE "C" < 'b'
{text} LIKE '%o%', {text} ILIKE '_Nï%'
{text} LIKE '%\%'
{text} LIKE '%!%' ESCAPE '!'
{text} NOT LIKE 'a_b%'
{text} SIMILAR TO '(a|12)%'
{text} NOT SIMILAR TO '[0-9]+'
{text} SIMILAR TO 'a.b%'
{text} ~ '^\d+$', {text} !~* 'WORDS'
{text} ~ '\mWords\M'
{text} ~ 'a\b' -- refused: backspace
{text}::varchar(3)
{text}::char(2)::text
concat({text}, {float8}, NULL, {bool})
concat_ws('-', {date}, NULL, {timestamp})
format('%s: %s%%', {text}, {decimal})
format('%I', 'a b') -- refused: format
length({text}), octet_length({text}), char_length({text})
upper({text}), lower({text})
initcap({text})
substring({text} FROM {small} FOR {small})
substr({text}, {small})
substr({text}, {small}, 2)
substring({text} FROM '[a-z]+')
substring({text} FROM '(\w),')
left({text}, {small})
right({text}, {small})
position('o' IN {text}), strpos({text}, '')
trim({text}), ltrim({text}, ' a'), rtrim({text})
trim(BOTH 'a' FROM {text}), trim(LEADING '1' FROM {text}), btrim({text}, 'ac')
lpad({text}, {small}), rpad({text}, 5, 'xy')
lpad({small}::text, 3, '0')
replace({text}, 'a', 'bb'), replace({text}, '', 'x')
translate({text}, 'abc', 'x')
repeat({text}, {small})
reverse({text})
split_part({text}, ',', {small})
starts_with({text}, 'a')
overlay({text} PLACING 'XY' FROM 2 FOR 1)
ascii({text}), chr(233)
md5({text})
regexp_replace({text}, '[aeiou]', '_')
regexp_replace({text}, '(\w)(\w)', '\2\1$', 'g')
regexp_replace({text}, 'W\w+', '<\&>', 'gi')
regexp_replace({text}, '\s+', '', 'g')
regexp_match({text}, '(\w),(\w)')
regexp_substr({text}, '\w+')
regexp_count({text}, ',')
regexp_like({text}, 'words', 'i')
regexp_split_to_array({text}, ',+')
regexp_split_to_array({text}, '')
string_to_array({text}, ',')
(string_to_array({text}, ','))[2]
array_to_string(ARRAY[{text}, NULL, 'z'], '|')
array_to_string(ARRAY[{float8}, 1], '|')
array_to_string(ARRAY[{timestamp}], '|')
ARRAY[{text}, NULL]::text
array_length(ARRAY[1, 2], 1) - 3, cardinality(ARRAY[1, 2, 3]) / 2
(ARRAY[1, 2, 3])[{small}]
(ARRAY[1, 2, 3])[-1] -- refused: list_extract
ARRAY[1.5, 2.5]::int[]
ARRAY[1, 2] || 3, ARRAY[1] || ARRAY[2], 2 = ANY(ARRAY[1, 2]), ARRAY[1, 2] @> ARRAY[2]
E'a\tb', 'it''s', $$dollar$$
