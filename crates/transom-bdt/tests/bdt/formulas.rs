//! Expressions, declared types and window calls.

use serde_json::json;
use transom::Session;

use crate::*;

const ROW: &str = "id,n,f,s,d,t,b,none,digits,A.B,user\n\
                   1,7,100.005,Hello,2024-01-31,2024-03-10T22:30:05.250+02:00,true,,007,x,me\n";

/// An expression, and its value as CSV.
#[rustfmt::skip]
const CASES: &[(&str, &str)] = &[
    ("n / 2", "3.5"), ("n / 0", ""), ("mod(n, 4)", "3"), ("n % 0", ""), ("-n - -1", "-6"),
    ("2 * (n + 1) - (3 - 1)", "14"), ("round(f - 100, 2)", "0.01"), ("round(2.5)", "3"),
    ("trunc(f, 1)", "100.0"), ("floor(-1.5)", "-2"), ("ceiling(-1.5)", "-1"), ("abs(-n)", "7"),
    ("sqrt(-n)", ""), ("sqrt(16)", "4.0"), ("log(2, 8)", "3.0"), ("log(2, 0)", ""), ("exp(0)", "1.0"),
    ("power(2, n)", "128.0"), ("power(-n, 0.5)", ""), ("digits + 1", "8.0"), ("value('x')", ""),
    ("max(n, 9, 2)", "9"), ("min(n, none)", "7.0"), ("cast('1.7' as int)", "1"),
    ("cast(s as double)", ""), ("cast(f as decimal(5, 2))", "100.01"), ("cast(b as int)", "1"),
    ("char_length(s) = '5'", "true"), ("n in ('7', 8)", "true"), ("n between 1 and '6.5'", "false"),
    ("concat(s, n, d)", "Hello72024-01-31"), ("concat(s, none)", ""), ("text(n) || 'x'", "7x"),
    ("substr(s, 0, 2)", "He"), ("substring(s, 2)", "ello"), ("substr(s, -3, 2)", "ll"),
    ("substr(d, 1, n - 3)", "2024"), ("instr(s, 'l')", "3"), ("substitute(s, 'l', '''')", "He''o"),
    ("begins(s, 'He') and endsWith(s, 'lo') and contains(s, 'ell')", "true"),
    ("UPPER(trim('  a ')) || ltrim(' b') || rtrim('c ')", "Abc"), ("s not like 'H%'", "false"),
    ("left(s, 2) || right(s, 1) || lpad(n, 3, '0')", "Heo007"), (r"'a\''b' || '\'", r"a\'b\"),
    (r"regexp_replace('a1b22', '(\\d+)', '<$1>')", "a<1>b<22>"), ("length(uuid())", "36"),
    ("if(n > 5, 'big', n)", "big"), ("and(b, or(false, n = 7))", "true"), ("b = 'true'", "true"),
    ("case n when '7' then 'seven' end", "seven"), ("case when none = 1 then 1 else 0 end", "0"),
    ("isnull(none)", "true"), ("nullvalue(none, 'z')", "z"), ("nvl(n, 0)", "7"),
    ("isblank('')", "true"), ("blankvalue('', s)", "Hello"), ("\"A.B\" || A.B || S || user", "xxHellome"),
    ("t", "2024-03-10 20:30:05.250"), ("datediff(t, d)", "39"), ("date_add(d, 30)", "2024-03-01"),
    ("date_sub(t, 10)", "2024-02-29"), ("add_months(d, 1)", "2024-02-29"), ("d + 1", "2024-02-01"),
    ("monthdiff(d, '2024-04-30')", "2"), ("months_between('2024-02-29', d)", "1.00000000"),
    ("year(d) + month(d) + day(d) + hour(t)", "2076"), ("dayofweek(t)", "1"), ("weekday(d)", "4"),
    ("d - interval '30' day", "2024-01-01 00:00:00"), ("d < '2024-02-01'", "true"),
    ("date_format(t, 'dd MMMM yyyy ''T''hh:mm:ss.SSS')", "10 March 2024 T08:30:05.250"),
    ("to_date('03/04/99', 'dd/MM/yy')", "2099-04-03"), ("to_date('31/02/2024', 'dd/MM/yyyy')", ""),
    ("to_date(d, 'dd/MM/yyyy')", "2024-01-31"), ("to_date(20240105, 'yyyyMMdd')", "2024-01-05"),
    ("to_timestamp('2024-01-05T10:00:00.123Z', 'yyyy-MM-dd''T''HH:mm:ss.SSS''Z''')", "2024-01-05 10:00:00.123"),
    ("to_date(s)", ""), ("datevalue(t)", "2024-03-10"), ("datetimevalue(d)", "2024-01-31 00:00:00"),
    ("trunc(d, 'MM')", "2024-01-01"), ("extract(second from t)", "5"),
    ("datediff(now(), today()) + datediff(current_date(), current_date)", "0"),
];

fn only_value(field: Json, language: &str) -> Result<String, String> {
    let mut last = node("formula", &["L"], json!({"expressionType": language, "fields": [field]}));
    last["schema"] = json!({"slice": {"mode": "SELECT", "fields": ["id", "x"]}});
    Ok(rows(json!({"L": load("T"), "N": last}), &[("T", ROW)])?[1][2..].to_owned())
}

fn value(expression: &str) -> Result<String, String> {
    only_value(json!({"name": "x", "formulaExpression": expression}), "SQL")
}

#[test]
fn expressions_act_like_spark() {
    let wrong = CASES.iter().map(|(expression, wanted)| (expression, wanted, value(expression)));
    let wrong: Vec<_> = wrong.filter(|(_, wanted, got)| got.as_deref() != Ok(wanted)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn sql_that_was_written_without_the_inputs_suits_their_types() {
    let (folder, _) = files(&[("T", ROW)]);
    let session = Session::new().unwrap();
    session.register("T", folder.path().join("T.csv")).unwrap();
    for expression in [
        "round(f * n / 2, 1)",
        "concat(n, d)",
        "datediff(t, d)",
        "d + 1",
        "to_date(d, 'dd/MM/yyyy')",
        "digits > 5",
    ] {
        let last = formula("L", "x", expression);
        let transform =
            transform(json!({"L": load_fields("T", &["n", "f", "t", "d", "digits"]), "N": last}));
        let table = session.sql(&transform.plan().sql(Some("N")).unwrap()).unwrap();
        let got = lines(&table).unwrap()[1].rsplit(',').next().map(str::to_owned);
        assert_eq!(got, value(expression).ok(), "{expression}");
    }
}

#[test]
fn dcsql_acts_like_postgresql() {
    for (expression, wanted) in [
        ("concat(s, none)", "Hello"),
        ("log(100)", "2.0"),
        ("datediff('day', d, t)", "39"),
        ("date_add('day', 1, d)", "2024-02-01 00:00:00"),
        ("try_cast(s as numeric)", ""),
        ("to_char(d, 'YYYY')", "2024"),
    ] {
        let field = json!({"name": "x", "formulaExpression": expression});
        assert_eq!(only_value(field, "DCSQL").as_deref(), Ok(wanted), "{expression}");
    }
}

#[test]
fn a_result_takes_its_declared_type_and_then_its_default() {
    for (mut field, expression, wanted) in [
        (json!({"type": "NUMBER", "scale": 2}), "f", "100.01"),
        (json!({"businessType": "Currency"}), "-2.5", "-3"),
        (json!({"type": "NUMBER", "precision": 2}), "f", ""),
        (json!({"type": "NUMBER", "scale": 1, "defaultValue": "0"}), "s", "0.0"),
        (json!({"type": "TEXT", "precision": 2, "defaultValue": ""}), "s", "Hello"),
        (json!({"type": "TEXT", "defaultValue": "none"}), "null", "none"),
        (json!({"type": "BOOLEAN"}), "'false'", "false"),
        (json!({"type": "DATE_ONLY", "format": "dd/MM/yyyy"}), "t", "2024-03-10"),
        (json!({"businessType": "DATE", "type": null}), "d", "2024-01-31 00:00:00"),
    ] {
        (field["name"], field["formulaExpression"]) = (json!("x"), json!(expression));
        assert_eq!(only_value(field.clone(), "SQL").as_deref(), Ok(wanted), "{field}");
    }
}

#[test]
fn a_faulty_formula_is_refused_by_node_and_cause() {
    let doubling = "sqrt(".repeat(40) + "n" + &")".repeat(40);
    for (expression, cause) in [
        ("nn + digitz", "did you mean \"digits\""),
        ("uper(s)", "did you mean \"upper\""),
        ("upper(s, 1)", "upper does not take 2 arguments"),
        ("n +", "cannot read"),
        ("1; DROP TABLE T", "cannot read"),
        ("(SELECT 1 FROM 'secret.csv')", "a formula cannot hold"),
        ("lag(n)", "belongs in a computeRelative node"),
        ("1 + explode(sequence(1, 2))", "outermost"),
        ("date_format(d, 'GGG')", "GGG in the date pattern"),
        ("${Variables.x}", "template token ${Variables.x}"),
        (&doubling, "too large"),
    ] {
        let error = value(expression).unwrap_err();
        assert!(error.starts_with("node N: ") && error.contains(cause), "{error}");
    }
    assert_eq!(value(&["n"; 100].join(" + ")).as_deref(), Ok("700"));
    assert!(value(&["n"; 5000].join(" + ")).unwrap_err().contains("too large"));
}

#[test]
fn a_pattern_decides_what_a_files_dates_mean() {
    let nodes = json!({"L": load("T"), "N": formula("L", "x", "to_date(us, 'MM/dd/yy')")});
    let read = rows(nodes, &[("T", "uk,us\n31/01/24,03/04/24\n")]);
    assert_eq!(read, Ok(sorted("uk,us,x\n2024-01-31,03/04/24,2024-03-04")));
}

#[test]
fn a_field_sees_earlier_ones_and_may_replace_a_column() {
    let fields = json!([
        {"name": "a", "formulaExpression": "a + 1"},
        {"name": "b", "formulaExpression": "a * 10"},
    ]);
    let nodes = json!({"L": load("T"), "N": node("formula", &["L"], json!({"fields": fields}))});
    check(nodes, &[("T", "a,z\n1,q\n")], "a,z,b\n2,q,20");
}

#[test]
fn explode_gives_a_row_for_each_item() {
    let table = [("T", "n,d\n2,2024-01-31\n,2024-05-01\n")];
    let exploded = |expression| json!({"L": load("T"), "N": formula("L", "d", expression)});
    check(exploded("explode(sequence(n, 1))"), &table, "n,d\n2,1\n2,2");
    let months = "explode(sequence(d, to_date('2024-03-31'), interval 1 month))";
    check(exploded(months), &table, "n,d\n2,2024-01-31\n2,2024-02-29\n2,2024-03-31");

    let total =
        node("aggregate", &["E"], json!({"aggregations": [{"action": "COUNT", "name": "rows"}]}));
    let list = formula("L", "list", "sequence(1, 5, n)");
    check(
        json!({"L": load("T"), "S": list, "E": formula("S", "x", "explode(list)"), "N": total}),
        &table,
        "rows\n3",
    );
}

#[test]
fn window_calls_take_the_nodes_window() {
    let table = "id,g,k,v\n1,a,1,10\n2,a,2,\n3,a,2,30\n4,a,,5\n5,,1,7\n6,,3,1\n";
    let window = |direction: &str, expression: &str| {
        let order = if direction.is_empty() {
            json!([])
        } else {
            json!([{"fieldName": "k", "direction": direction}])
        };
        let fields = json!([{"name": "x", "formulaExpression": expression}]);
        let last = node(
            "computeRelative",
            &["L"],
            json!({"partitionBy": ["g"], "orderBy": order, "fields": fields}),
        );
        let rows = rows(json!({"L": load("T"), "N": last}), &[("T", table)])?;
        let values = rows[1..]
            .iter()
            .map(|row| row.rsplit(',').next().filter(|it| !it.is_empty()).unwrap_or("-"));
        Ok::<_, String>(values.collect::<Vec<_>>().join(" "))
    };
    for (direction, expression, wanted) in [
        ("ASC", "row_number()", "2 3 4 1 1 2"),
        ("Descending", "rank()", "3 1 1 4 2 1"),
        ("ASC", "ntile(2)", "1 2 2 1 1 2"),
        ("ASC", "sum(v)", "15 45 45 5 7 8"),
        ("", "count(*) + count(distinct k)", "6 6 6 6 4 4"),
        ("", "max(max(v), 8)", "30 30 30 30 8 8"),
        ("ASC", "lag(v, 1, 0)", "5 10 - 0 0 7"),
        ("ASC", "lead(v, 1, 'end')", "- 30 end 10 1 end"),
        ("ASC", "current(v) - lag(v)", "5 - - - - -6"),
        ("ASC", "last_value(id)", "1 3 3 4 5 6"),
        ("ASC", "nth_value(id, 2)", "1 1 1 - - 6"),
        ("ASC", "case when row_number() = 1 then v else 0 end", "0 0 0 5 7 0"),
        ("ASC", "sum(v) over (order by id rows 1 preceding)", "10 10 30 35 12 8"),
    ] {
        assert_eq!(window(direction, expression).as_deref(), Ok(wanted), "{expression}");
    }
    assert!(window("ASC", "sum(lag(v))").unwrap_err().contains("inside another"));
}
