//! Each action, on a few rows.

use serde_json::json;

use crate::*;

const SALES: (&str, &str) = (
    "T",
    "id,shop,sold,day,paid\n1,north,10,2024-01-05,true\n2,south,2.5,2024-02-10,false\n3,,,,\n4,north,40,2024-12-30,true\n",
);

fn after_load(action: &str, parameters: Json) -> Json {
    json!({"L": load("T"), "N": node(action, &["L"], parameters)})
}

fn ids(action: &str, parameters: Json) -> Result<String, String> {
    Ok(rows(after_load(action, parameters), &[SALES])?[1..].iter().map(|row| &row[..1]).collect())
}

#[test]
fn filters_read_operands_as_their_type() {
    let test = |field, kind, operator, operands: &[&str]| {
        json!({
            "field": field, "type": kind, "operator": operator, "operands": operands,
        })
    };
    let cases = [
        (test("shop", "TEXT", "EQUAL", &["north", "it's"]), "14"),
        (test("shop", "TEXT", "NOT", &["north"]), "2"),
        (test("shop", "Text", "startsWith", &["so"]), "2"),
        (test("shop", "TEXT", "LIKE", &["%rt_"]), "14"),
        (test("shop", "TEXT", "IS_NULL", &[]), "3"),
        (test("sold", "NUMBER", "GREATER_THAN", &["9"]), "14"),
        (test("sold", "NUMBER", "IN_RANGE", &["2.5", "10"]), "12"),
        (test("id", "NUMBER", "LESS_OR_EQUAL", &["2.5"]), "12"),
        (test("id", "TEXT", "NOT_EQUAL", &["2", "x"]), "134"),
        (test("paid", "TEXT", "EQUAL", &["true"]), "14"),
        (test("paid", "BOOLEAN", "EQUAL", &["false"]), "2"),
        (test("day", "DATE_ONLY", "GREATER_OR_EQUAL", &["2024-02-10"]), "24"),
        (test("day", "DATETIME", "LESS_THAN", &["2024-02-10T01:00:00.000+02:00"]), "1"),
    ];
    for (test, wanted) in &cases {
        assert_eq!(
            ids("filter", json!({"filterExpressions": [test]})).as_deref(),
            Ok(*wanted),
            "{test}"
        );
    }
    let tests = [&cases[0].0, &cases[4].0, &cases[6].0];
    let logic =
        |logic| ids("filter", json!({"filterExpressions": tests, "filterBooleanLogic": logic}));
    assert_eq!(logic("2 OR 1 AND 3").as_deref(), Ok("13"));
    assert_eq!(logic("(2 or 1) and not 3").as_deref(), Ok("4"));
    assert!(logic("1 AND 4").unwrap_err().contains("names condition 4"));
    let mistyped = json!({"filterExpressions": [test("day", "DATE_ONLY", "EQUAL", &["soon"])]});
    assert!(ids("filter", mistyped).unwrap_err().starts_with("node N: "));
    assert_eq!(
        ids("sqlFilter", json!({"sqlFilterExpression": "sold / 4 > '2'"})).as_deref(),
        Ok("14")
    );
}

#[test]
fn joins_prefix_the_right_side_and_never_match_null() {
    let objects = [("A", "k,a\n1,x\n2,y\n,z\n"), ("B", "k,b,n\n1,q,5\n1,p,6\nc3,r,7\n,s,8\n")];
    let (first, second, lone) = ("1,x,1,q,5", "1,x,1,p,6", "2,y,,,\n,z,,,");
    let right = ",,c3,r,7\n,,,s,8";
    let join = |kind| {
        let parameters =
            json!({"joinType": kind, "leftKeys": ["k"], "rightKeys": ["k"], "rightQualifier": "R"});
        json!({"A": load("A"), "B": load("B"), "N": node("join", &["A", "B"], parameters)})
    };
    for (kind, wanted) in [
        ("INNER", vec![first, second]),
        ("LeftOuter", vec![first, second, lone]),
        ("RIGHT_OUTER", vec![first, second, right]),
        ("OUTER", vec![first, second, lone, right]),
        ("LOOKUP", vec![first, lone]),
        ("MULTI_VALUE_LOOKUP", vec!["1,x,1,\"[q, p]\",11", lone]),
    ] {
        check(join(kind), &objects, &format!("k,a,R.k,R.b,R.n\n{}", wanted.join("\n")));
    }
    assert_eq!(rows(join("CROSS"), &objects).unwrap().len(), 1 + 3 * 4);
}

#[test]
fn aggregates_give_groupings_and_then_aggregations() {
    let actions =
        ["SUM", "AVG", "MIN", "MAX", "MEDIAN", "COUNT", "UNIQUE", "VAR", "VARP", "STDDEVP"];
    let mut aggregations =
        Vec::from(actions.map(|it| json!({"action": it, "name": it, "source": "sold"})));
    aggregations.push(json!({"action": "Count", "name": "rows"}));
    check(
        after_load(
            "aggregate",
            json!({"groupings": ["shop"], "aggregations": aggregations, "pivots": []}),
        ),
        &[SALES],
        &format!(
            "shop,{},rows\n,,,,,,0,0,,,,1\nnorth,50.0,25.0,10.0,40.0,25.0,2,2,450.0,225.0,15.0,2\n\
             south,2.5,2.5,2.5,2.5,2.5,1,1,,0.0,0.0,1",
            actions.join(",")
        ),
    );
    check(
        after_load("aggregate", json!({"groupings": ["paid"]})),
        &[("T", "paid,x\na,1\na,2\n")],
        "paid\na",
    );
}

#[test]
fn appends_pair_fields_by_mapping_and_then_by_name() {
    let objects = [("A", "id,amount,left\n1,5,x\n"), ("B", "right,total,id\ny,6,b2\n")];
    let append = |parameters| {
        json!({
            "A": load("A"), "B": load("B"), "N": node("appendV2", &["A", "B"], parameters),
        })
    };
    let mapped = json!([{"top": "amount", "bottom": "total"}]);
    check(append(json!({"fieldMappings": mapped})), &objects, "id,amount\n1,5\nb2,6");
    let disjoint = json!({"fieldMappings": mapped, "allowImplicitDisjointSchema": true});
    check(append(disjoint), &objects, "id,amount,left,right\n1,5,x,\nb2,6,,y");
    let sources = json!([{"node": "B", "field": "total"}, {"node": "A", "field": "amount"}]);
    check(
        append(json!({"fieldMappings": [{"targetField": "sum", "sources": sources}]})),
        &objects,
        "id,sum\n1,5\nb2,6",
    );
}

#[test]
fn text_and_dates_are_taken_apart() {
    let split = json!({
        "sourceField": "s", "delimiter": ".", "targetFields": [{"name": "a"}, {"name": "b"}],
    });
    check(
        after_load("split", split),
        &[("T", "i,s\n1,x.y.z\n2,x\n3,\n")],
        "i,s,a,b\n1,x.y.z,x,y\n2,x,x,\n3,,,",
    );

    let grains = [
        "YEAR",
        "QUARTER",
        "MONTH",
        "WEEK",
        "DAY",
        "HOUR",
        "MINUTE",
        "SECOND",
        "DAY_EPOCH",
        "SEC_EPOCH",
    ];
    let extraction =
        json!({"source": "t", "targets": grains.map(|it| json!({"name": it, "grainType": it}))});
    check(
        after_load("extractGrains", json!({"grainExtractions": [extraction]})),
        &[("T", "i,t\n1,2024-12-30 01:02:03\n")],
        &format!(
            "i,t,{}\n1,2024-12-30 01:02:03,2024,4,12,1,30,1,2,3,20087,1735520523",
            grains.join(",")
        ),
    );
}

#[test]
fn buckets_take_values_or_ranges() {
    let ranges = json!({
        "sourceField": {"name": "n", "type": "NUMBER"}, "defaultBucketValue": "other", "nullBucketValue": "none",
        "buckets": [{"value": "low", "rangeEnd": 10}, {"value": "mid", "rangeStart": "10", "rangeEnd": 40}],
    });
    let values = json!({
        "sourceField": {"name": "s", "type": "TEXT"}, "isPassthroughEnabled": true, "algorithm": null,
        "buckets": [{"value": "vowel", "sourceValues": ["a", "e"]}],
    });
    let fields = json!([
        {"name": "size", "type": "TEXT", "bucketsSetup": ranges},
        {"name": "kind", "bucketsSetup": values},
    ]);
    check(
        after_load("bucket", json!({"fields": fields})),
        &[("T", "n,s\n9,a\n10,b\n40,\n,e\n")],
        "n,s,size,kind\n9,a,low,vowel\n10,b,mid,b\n40,,other,\n,e,none,vowel",
    );
}

#[test]
fn a_schema_block_slices_before_it_renames() {
    let number = json!({"name": "x_new", "typeProperties": {"type": "NUMBER", "scale": 1}});
    let mut nodes = after_load(
        "typeCast",
        json!({"fields": [{"name": "x", "errorValue": "-1", "newProperties": number}]}),
    );
    let table = [("T", "x,y\n1.25,a\nbad,b\n,c\n")];
    check(nodes.clone(), &table, "x,y,x_new\n1.25,a,1.3\nbad,b,-1.0\n,c,");
    nodes["N"]["schema"] = json!({
        "slice": {"mode": "DROP", "fields": ["x", "gone"], "ignoreMissingFields": true},
        "fields": [{"name": "x_new", "newProperties": {"name": "x"}}],
    });
    check(nodes.clone(), &table, "y,x\na,1.3\nb,-1.0\nc,");
    nodes["N"]["schema"]["slice"]["ignoreMissingFields"] = json!(false);
    assert!(rows(nodes, &table).unwrap_err().contains("no field named \"gone\""));

    let swap = json!([
        {"name": "x", "newProperties": {"name": "y"}},
        {"name": "y", "newProperties": {"name": "x"}},
    ]);
    check(after_load("schema", json!({"fields": swap})), &[("T", "x,y\n1,a\n")], "y,x\n1,a");
}

#[test]
fn an_output_keeps_the_first_row_of_each_primary_key() {
    let mappings = json!([
        {"sourceField": "sold", "targetField": "Best"},
        {"sourceField": "shop", "targetField": "Key"},
    ]);
    let output = json!({
        "name": "Out", "fieldsMappings": mappings, "writeMode": "MERGE",
        "dedupOrder": [{"fieldName": "Best", "direction": "DESC"}],
    });
    let objects = json!([{"name": "Out", "fields": [{"name": "Key", "isPrimaryKey": true}]}]);
    let file = json!({
        "definition": {"nodes": after_load("outputD360", output), "outputDataObjects": objects},
    });
    let (transform, (folder, inputs)) =
        (Transform::parse(&file.to_string(), 0).unwrap(), files(&[SALES]));
    let plan = transform.bind(&inputs);
    let written = plan.write(&folder.path().join("out"), Format::Csv).unwrap();
    assert_eq!(
        sorted(&fs::read_to_string(&written[0].path).unwrap()),
        sorted("Best,Key\n40.0,north\n2.5,south\n\"\",")
    );
    assert!(plan.notes(None)[0].contains("MERGE acts on the target's existing rows"));
}

#[test]
fn what_cannot_run_is_refused_by_name_and_still_explained() {
    for (action, parameters, cause) in [
        (
            "flatten",
            json!({"selfField": "id", "parentField": "shop", "pathField": "Path"}),
            "flatten cannot be run",
        ),
        ("teleport", json!({"to": "Mars"}), "teleport is unknown"),
        ("aggregate", json!({"groupings": ["id"], "nodeType": "HIERARCHICAL"}), "hierarchy"),
        (
            "aggregate",
            json!({"groupings": ["id"], "pivot_v2": {"sourceFields": ["shop"]}}),
            "pivots",
        ),
        (
            "extractGrains",
            json!({"grainExtractions": [{"source": "day", "targets": [{"name": "y", "grainType": "FISCAL_YEAR"}]}]}),
            "fiscal",
        ),
        (
            "split",
            json!({"sourceField": "shop", "delimiter": "-", "targetFields": "a"}),
            "targetFields: invalid type",
        ),
        ("join", json!({}), "takes 2 sources, not 1"),
    ] {
        let nodes = after_load(action, parameters);
        let error = rows(nodes.clone(), &[SALES]).unwrap_err();
        assert!(error.starts_with("node N: ") && error.contains(cause), "{error}");
        assert!(
            transform(nodes)
                .plan()
                .explain(&Default::default())
                .unwrap()
                .to_string()
                .contains(cause)
        );
    }
}
