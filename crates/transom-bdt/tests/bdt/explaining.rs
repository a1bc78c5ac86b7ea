//! Narration, lineage and lint.

use serde_json::json;
use transom_bdt::{Focus, Plan};

use crate::*;

fn latest_orders() -> Json {
    let rank = json!({
        "partitionBy": ["Account"], "orderBy": [{"fieldName": "Day", "direction": "DESC"}],
        "fields": [{"name": "Rank", "formulaExpression": "row_number()", "type": "NUMBER"}],
    });
    let is_first =
        json!({"field": "Rank", "operator": "EQUAL", "operands": ["1"], "type": "NUMBER"});
    let output = json!({
        "name": "Latest", "fieldsMappings": [{"sourceField": "Net", "targetField": "Value"}],
    });
    json!({
        "L": load_fields("T", &["Account", "Day", "Amount"]),
        "F": formula("L", "Net", "if(Account = '001Hs00003XyZabIAC', 0, Amount)"),
        "R": node("computeRelative", &["F"], rank),
        "K": node("filter", &["R"], json!({"filterExpressions": [is_first]})),
        "O": node("outputD360", &["K"], output),
    })
}

fn checks(plan: &Plan) -> Vec<String> {
    let findings = plan.lint().unwrap().findings.into_iter();
    findings
        .map(|it| format!("{} {} {}", it.node.unwrap(), it.finding.severity, it.finding.check))
        .collect()
}

#[test]
fn a_narration_needs_no_data() {
    let ui = json!({
        "nodes": {"G": {"label": "Group", "graph": {"F": null, "R": {"label": "<b>Newest</b>"}}}},
    });
    let transform =
        Transform::parse(&json!({"nodes": latest_orders(), "ui": ui}).to_string(), 0).unwrap();
    let explanation = transform.plan().without_record_ids().explain(&Focus::Whole).unwrap();
    let text = explanation.to_string();
    for wanted in [
        "Reads T, and writes Latest.",
        "Group (F): formula, from L",
        "if(Account = '[record id]', 0, Amount)",
        "Day (highest first, nulls last)",
        "Deduplication",
        "Keeps rows where Rank is \"1\".\n  Can drop rows.",
        "Renames: Net to Value\n  Drops: Account, Day, Amount and Rank",
    ] {
        assert!(text.contains(wanted), "{wanted} is not in {text}");
    }
    assert!(
        explanation.to_html().contains("&lt;b&gt;Newest")
            && !explanation.to_html().contains("<b>Newest")
    );

    let lineage = transform.plan().explain(&Focus::Lineage("r".into())).unwrap();
    assert_eq!(Vec::from_iter(lineage.nodes.iter().map(|node| &node.id)), ["L", "F", "R"]);
}

#[test]
fn a_field_is_traced_to_the_inputs() {
    let mut nodes = latest_orders();
    for load in [nodes["L"].clone(), load("T")] {
        nodes["L"] = load;
        let transform = transform(nodes.clone());
        assert_eq!(
            transform.plan().trace("Value", None).unwrap().sources,
            ["T.Account", "T.Amount"]
        );
        assert_eq!(transform.plan().trace("Rank", None).unwrap().sources, ["T.Account", "T.Day"]);
        assert!(
            transform.plan().trace("Valeu", None).unwrap_err().to_string().contains("\"Value\"")
        );
    }
}

#[test]
fn data_confirms_or_dismisses_a_doubt_about_ties() {
    let transform = transform(latest_orders());
    assert_eq!(checks(&transform.plan()), ["R note tied-order"]);

    let (_folder, inputs) = files(&[("T", "Account,Day,Amount\na,1,5\na,2,6\nb,2,7\n")]);
    assert_eq!(checks(&transform.bind(&inputs)), [""; 0]);

    let (_folder, inputs) =
        files(&[("T", "Account,Day,Amount\na,1,5\na,1,6\nb,2,7\nb,2,8\nb,2,9\nc,2,1\n")]);
    let report = transform.bind(&inputs).lint().unwrap().to_string();
    assert!(
        report.starts_with("warning: node R: Rank: 5 rows in 2 Account partitions tie on Day"),
        "{report}"
    );
}

#[test]
fn lint_finds_every_fault_in_one_pass() {
    let window = |order: Json, expression| {
        let fields = json!([{"name": "w", "formulaExpression": expression}]);
        node("computeRelative", &["A"], json!({"orderBy": order, "fields": fields}))
    };
    let hidden = json!({"slice": {"mode": "DROP", "fields": ["bb"], "ignoreMissingFields": true}});
    let join = json!({"joinType": "INNER", "leftKeys": ["a", "b"], "rightKeys": ["a"]});
    let transform = transform(json!({
        "A": load_fields("T", &["a", "b"]),
        "B": formula("A", "c", "frobnicate(z)"),
        "C": window(json!([]), "lag(a) + lead(a)"),
        "D": window(json!([{"fieldName": "a"}]), "last_value(a)"),
        "E": node("schema", &["A"], hidden),
        "F": node("join", &["A", "A"], join),
        "G": node("append", &["B", "C", "D", "E", "F"], json!({"allowImplicitDisjointSchema": true})),
        "H": save("G", "Out"),
        "I": node("cdpPredict", &["A"], json!({})),
    }));
    let wanted = [
        "B error unknown-field",
        "B error unknown-function",
        "C warning several-windows",
        "C warning missing-order",
        "C warning missing-order",
        "D warning default-frame",
        "E warning hidden-missing-field",
        "F error join-keys",
        "I warning cannot-run",
        "I warning unused-node",
    ];
    assert_eq!(checks(&transform.plan()), wanted);
}

#[test]
fn a_stray_text_among_numbers_is_pointed_out() {
    let transform = transform(json!({"L": load("T"), "N": save("L", "Out")}));
    let (_folder, inputs) = files(&[("T", &format!("a,n\n{}x,about 5\n", "x,1\n".repeat(20)))]);
    let notes = transform.bind(&inputs).notes(None);
    assert!(notes[0].starts_with("node L: n is mostly numbers") && notes[0].ends_with("line 22"));
}
