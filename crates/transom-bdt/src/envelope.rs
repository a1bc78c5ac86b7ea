//! Finds the definition inside the many wrappers that Salesforce puts around it.

use std::collections::HashMap;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value as Json, json};

use crate::actions::{self, word};
use crate::transform::{Node, in_order};
use crate::{Error, Result, Transform};

/// The text of a file, which Windows may have saved as UTF-16 or in its own code page.
pub fn decode(bytes: &[u8]) -> String {
    match str::from_utf8(bytes) {
        Ok(text) => text.to_owned(),
        Err(_) => encoding_rs::WINDOWS_1252.decode(bytes).0.into_owned(),
    }
}

pub fn read(text: &str, index: usize) -> Result<Transform> {
    let mut file: Json = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| Error::definition(format!("the file is not valid JSON: {error}")))?;
    drop_nulls(&mut file);
    unescape(&mut file);

    let found = definitions(&file, &Wrapper::default());
    let Some((wrapper, definition)) = found.get(index) else {
        return Err(match found.len() {
            0 => Error::definition("the file holds no transform: it has no \"nodes\""),
            n => Error::NotFound(format!(
                "there is no definition {index}; choose from 0 to {}",
                n - 1
            )),
        });
    };
    if wrapper.is_streaming {
        return Err(Error::definition("this is a streaming transform; only batch ones are read"));
    }
    if is_dataflow(definition) {
        return Err(Error::definition("this is a legacy dataflow; convert it to a recipe first"));
    }
    let nodes = match (definition["nodes"].as_object(), &definition["manifest"]) {
        (_, manifest @ Json::Object(_)) => manifest_nodes(manifest),
        (Some(nodes), _) => graph_nodes(nodes, &definition["ui"])?,
        _ => return Err(Error::definition("\"nodes\" must map each node's id to the node")),
    };
    let name = |(index, (wrapper, _)): (usize, &(Wrapper, _))| {
        wrapper.name.clone().unwrap_or_else(|| format!("definition {index}"))
    };
    Ok(Transform {
        name: wrapper.name.clone(),
        version: definition.get("version").map(plain),
        definitions: found.iter().enumerate().map(name).collect(),
        nodes: in_order(nodes)?,
        primary_keys: primary_keys(&definition["outputDataObjects"]),
    })
}

/// What the wrappers say of the definition within.
#[derive(Clone, Default)]
struct Wrapper {
    name: Option<String>,
    is_streaming: bool,
}

fn definitions<'a>(json: &'a Json, outer: &Wrapper) -> Vec<(Wrapper, &'a Json)> {
    let name = json["label"].as_str().or(json["name"].as_str()).map(str::to_owned);
    let wrapper = Wrapper {
        name: name.or(outer.name.clone()),
        is_streaming: outer.is_streaming || word(&plain(&json["type"])) == "streaming",
    };
    let inside = |key: &&str| {
        let items = json.get(key).into_iter().flat_map(|inner| match inner {
            Json::Array(items) => items.iter(),
            single => std::slice::from_ref(single).iter(),
        });
        items.flat_map(|item| definitions(item, &wrapper)).collect::<Vec<_>>()
    };
    let keys = ["definitions", "definition", "dataTransforms", "recipeDefinition"];
    let is_definition = wrapper.is_streaming
        || ["nodes", "manifest"].iter().any(|key| json.get(key).is_some())
        || is_dataflow(json);
    match keys.iter().map(inside).find(|found| !found.is_empty()) {
        Some(found) => found,
        None => Vec::from_iter(is_definition.then_some((wrapper, json))),
    }
}

fn is_dataflow(json: &Json) -> bool {
    let is_legacy = |node: &Json| {
        matches!(node["action"].as_str(), Some("sfdcDigest" | "sfdcRegister" | "edgemart"))
            || node["parameters"].get("computedFields").is_some()
    };
    let nodes = json.get("nodes").unwrap_or(json);
    json.get("workflowDefinition").is_some() || entries(nodes).any(|(_, node)| is_legacy(node))
}

fn graph_nodes(nodes: &Map<String, Json>, ui: &Json) -> Result<Vec<Node<String>>> {
    let mut labels = HashMap::new();
    for (id, shown) in entries(&ui["nodes"]) {
        let own = shown["label"].as_str();
        labels.extend(own.map(|label| (id, label)));
        for (member, entry) in entries(&shown["graph"]) {
            labels.extend(entry["label"].as_str().or(own).map(|label| (member, label)));
        }
    }
    let node = |(id, node): (&String, &Json)| {
        let broken = |cause| Error::definition(format!("node {id}: {cause}"));
        let sources: Option<_> =
            fields(&node["sources"]).map_err(|it| broken(format!("sources: {it}")))?;
        Ok(Node {
            id: id.clone(),
            label: labels.get(id).map(|label| label.to_string()),
            action: node["action"]
                .as_str()
                .ok_or_else(|| broken("it has no action".into()))?
                .into(),
            sources: sources.unwrap_or_default(),
            parameters: node.get("parameters").cloned().unwrap_or(json!({})),
            schema: node["schema"].clone(),
        })
    };
    nodes.iter().map(node).collect()
}

/// A definition in SQL as a graph: a load for each source, and a node for each SELECT.
fn manifest_nodes(manifest: &Json) -> Vec<Node<String>> {
    let relation = |(id, entry): (&String, &Json)| {
        let name = entry["relation_name"].as_str().or(entry["name"].as_str()).unwrap_or(id);
        name.trim_matches('"').to_owned()
    };
    let all = || entries(&manifest["sources"]).chain(entries(&manifest["nodes"]));
    let node = |entry @ (id, body): (&String, &Json)| {
        let (name, code) = (relation(entry), body["compiled_code"].as_str().unwrap_or(""));
        let is_source = manifest["sources"].get(id).is_some();
        let declared = body["depends_on"]["nodes"].as_array().into_iter().flatten().map(plain);
        // Exports often leave their sources out of `depends_on`.
        let read = actions::tables_in(code);
        let is_read = |other: &(&String, &Json)| {
            other.0 != id
                && read.iter().any(|table| table.value.eq_ignore_ascii_case(&relation(*other)))
        };
        let mut sources: Vec<_> =
            declared.chain(all().filter(is_read).map(|it| it.0.clone())).collect();
        sources.sort();
        sources.dedup();
        let is_kept = body["config"]["materialized"] != "ephemeral";
        Node {
            id: id.clone(),
            label: Some(name.clone()),
            action: if is_source { "source" } else { "select" }.to_owned(),
            sources,
            parameters: json!({"name": name, "code": code, "isOutput": is_kept}),
            schema: Json::Null,
        }
    };
    all().map(node).collect()
}

fn primary_keys(objects: &Json) -> HashMap<String, Vec<String>> {
    let keys = |object: &Json| {
        let fields = object["fields"].as_array().into_iter().flatten();
        let keys = fields.filter(|field| field["isPrimaryKey"] == true);
        (plain(&object["name"]), keys.map(|field| plain(&field["name"])).collect())
    };
    objects.as_array().into_iter().flatten().map(keys).collect()
}

/// Reads a struct, and names the key at which that fails.
pub fn fields<T: DeserializeOwned>(json: &Json) -> Result<T, String> {
    let read = |json: &Json| T::deserialize(json).map_err(|error| error.to_string());
    read(json).map_err(|cause| {
        let fails_alone = |&(key, value): &(&String, &Json)| {
            read(&json!({key: value})).err().as_ref() == Some(&cause)
        };
        match entries(json).find(fails_alone).filter(|_| !cause.starts_with("missing field")) {
            Some((key, _)) => format!("{key}: {cause}"),
            None => cause,
        }
    })
}

/// A string without its quotes, and any other value as JSON.
pub fn plain(json: &Json) -> String {
    json.as_str().map_or_else(|| json.to_string(), str::to_owned)
}

/// The text of a parameter, unless it is null or empty.
pub fn given(json: &Json) -> Option<String> {
    Some(plain(json)).filter(|text| !json.is_null() && !text.is_empty())
}

fn entries(json: &Json) -> impl Iterator<Item = (&String, &Json)> {
    json.as_object().into_iter().flatten()
}

/// Makes a null parameter the same as one that is left out. In `graph`, a null entry has a meaning.
fn drop_nulls(json: &mut Json) {
    match json {
        Json::Array(items) => items.iter_mut().for_each(drop_nulls),
        Json::Object(entries) => entries.retain(|key, value| {
            if key != "graph" {
                drop_nulls(value);
            }
            !value.is_null()
        }),
        _ => {}
    }
}

/// API responses escape strings as HTML. Quotes that were not escaped show that what they enclose
/// was not either, so `'&amp;'` stays.
fn unescape(json: &mut Json) {
    let piece = |(index, piece): (usize, &str)| match index % 2 {
        0 => html_escape::decode_html_entities(piece).into_owned(),
        _ => piece.to_owned(),
    };
    match json {
        Json::String(text) => {
            *text = text.split('\'').enumerate().map(piece).collect::<Vec<_>>().join("'")
        }
        Json::Array(items) => items.iter_mut().for_each(unescape),
        Json::Object(entries) => entries.values_mut().for_each(unescape),
        _ => {}
    }
}
