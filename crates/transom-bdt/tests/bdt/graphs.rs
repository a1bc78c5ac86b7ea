//! Envelopes, whole runs, and graphs that are broken or large.

use std::path::Path;

use serde_json::json;

use crate::*;

const TABLE: (&str, &str) = ("T", "a,b\n1,x\n2,y\n");

#[test]
fn the_example_gives_its_expected_files() {
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/order-history");
    let transform = Transform::open(example.join("transform.json"), 0).unwrap();
    let inputs = Inputs::folder(&Session::new().unwrap(), example.join("inputs"));
    let outputs = transform.bind(&inputs).run().unwrap();
    assert_eq!(outputs.len(), 2);
    for (name, table) in outputs {
        let expected = fs::read_to_string(example.join(format!("expected/{name}.csv"))).unwrap();
        assert_eq!(lines(&table), Ok(sorted(&expected)));
    }
}

#[test]
fn every_envelope_is_opened() {
    let filter = node(
        "sqlFilter",
        &["L"],
        json!({"sqlFilterExpression": "b &gt; &#39;x&#39; or b = '&amp;'"}),
    );
    let graph = json!({"type": "STL", "nodes": {"L": load("T"), "N": filter}});
    let body = json!({"name": "n", "type": "BATCH", "definition": graph});
    let (_folder, inputs) = files(&[("T", "b,c\nx,1\ny,2\n&amp;,3\n")]);
    for (file, index) in [
        (json!({"recipeDefinition": graph}), 0),
        (json!({"kind": "data-transform", "definition": body}), 0),
        (json!({"dataTransforms": [{"definitions": [{"nodes": {}}, graph]}]}), 1),
    ] {
        let transform = Transform::parse(&format!("\u{feff}{file}"), index).unwrap();
        assert_eq!(
            lines(&transform.bind(&inputs).rows("N").unwrap()),
            Ok(sorted("b,c\ny,2\n&amp;,3"))
        );
    }
}

#[test]
fn a_definition_in_sql_runs_each_select() {
    let select = |name, code, reads: &[&str]| {
        json!({
            "relation_name": name, "compiled_code": code, "depends_on": {"nodes": reads},
        })
    };
    let manifest = json!({"sources": {"source.t": {"relation_name": "T"}}, "nodes": {
        "a": select("Total", "WITH s AS (SELECT sum(c) AS n FROM \"Double\") SELECT n FROM s; -- end", &["b"]),
        "b": select("Double", "SELECT a * 2 AS c, concat(b, NULL, 'it''s;') AS d FROM T", &[]),
    }});
    let file = json!({"definition": {"type": "DCSQL", "manifest": manifest}});
    let (transform, (_folder, inputs)) =
        (Transform::parse(&file.to_string(), 0).unwrap(), files(&[TABLE]));
    let outputs = transform.bind(&inputs).run().unwrap();
    let outputs: Vec<_> = outputs
        .iter()
        .map(|(name, it)| format!("{name}: {}", lines(it).unwrap().join(" ")))
        .collect();
    assert_eq!(outputs, ["Double: c,d 2,xit's; 4,yit's;", "Total: n 6"]);
}

#[test]
fn a_file_that_is_no_batch_transform_is_refused() {
    let filter = |source| node("filter", &[source], json!({}));
    for (file, cause) in [
        (json!({"type": "STREAMING", "definition": {"expression": "SELECT 1"}}), "streaming"),
        (json!({"workflowDefinition": {}}), "legacy dataflow"),
        (json!({"Extract": {"action": "sfdcDigest"}}), "legacy dataflow"),
        (json!([1]), "no transform"),
        (json!({"nodes": {"A": filter("B"), "B": filter("A")}}), "cycle: A reads B reads A"),
        (json!({"nodes": {"A": filter("LAOD"), "LOAD": load("T")}}), "did you mean \"LOAD\""),
        (json!({"nodes": {"A": {}}}), "node A: it has no action"),
    ] {
        let error = Transform::parse(&file.to_string(), 0).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_node_that_feeds_two_others_is_computed_once() {
    let nodes = json!({
        "L": load("T"), "F": formula("L", "id", "uuid()"), "A": save("F", "A"), "B": save("F", "B"),
    });
    let (transform, (_folder, inputs)) = (transform(nodes), files(&[TABLE]));
    let outputs = transform.bind(&inputs).run().unwrap();
    assert_eq!(lines(&outputs[0].1).unwrap(), lines(&outputs[1].1).unwrap());
}

#[test]
fn no_output_appears_unless_all_can() {
    for (last, cause) in [
        (save("MISSING", "B"), "node MISSING: there is no Other.csv"),
        (save("L", "../B"), "cannot be the name of a file"),
        (save("OVERFLOW", "B"), "overflow"),
    ] {
        let mut nodes = json!({"L": load("T"), "A": save("L", "A"), "B": last});
        match nodes["B"]["sources"][0].as_str() {
            Some("MISSING") => nodes["MISSING"] = load("Other"),
            _ => nodes["OVERFLOW"] = formula("L", "c", "a * 9223372036854775807"),
        }
        let (transform, (folder, inputs)) = (transform(nodes), files(&[TABLE]));
        let error =
            transform.bind(&inputs).write(folder.path(), Format::Csv).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}

#[test]
fn names_stay_names() {
    let name = "x\" FROM 'y'; -- {0}";
    let nodes =
        json!({"T": load("T"), name: formula("T", name, "'{1}'"), "N": formula(name, "t", "a")});
    check(nodes, &[("T", "a,b\n1,x\n")], "a,b,\"x\"\" FROM 'y'; -- {0}\",t\n1,x,{1},1");
}

#[test]
fn long_chains_and_ladders_neither_overflow_nor_explode() {
    let mut nodes = json!({"0": load("T")});
    for step in 1..=120 {
        let before = (step - 1).to_string();
        let join = json!({
            "joinType": "INNER", "leftKeys": ["b"], "rightKeys": ["b"], "rightQualifier": "R",
        });
        nodes[step.to_string()] = match step {
            ..=100 => formula(&before, "a", "coalesce(a, a) + a - a + 1"),
            _ => json!({"action": "join", "sources": [before, before], "parameters": join,
                        "schema": {"slice": {"mode": "DROP", "fields": ["R.a", "R.b"]}}}),
        };
    }
    nodes["N"] = node("sqlFilter", &["120"], json!({"sqlFilterExpression": "a > 101"}));
    assert_eq!(rows(nodes, &[TABLE]), Ok(sorted("a,b\n102,y")));

    let mut nodes = json!({"0": load_fields("T", &["a"])});
    (1..=20_000)
        .for_each(|step| nodes[step.to_string()] = formula(&(step - 1).to_string(), "a", "a + a"));
    assert_eq!(transform(nodes).plan().trace("a", None).unwrap().sources, ["T.a"]);
}
