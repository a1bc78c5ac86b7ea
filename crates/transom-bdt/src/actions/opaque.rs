//! Actions whose meaning is unconfirmed or unknown. They are explained and checked, but not run.

use transom::explain::Finding;

use super::{some, word};
use crate::envelope::plain;
use crate::error::{UNSUPPORTED, fault};
use crate::layer::Body;
use crate::step::Step;

/// Says what the node does, checks the fields that it names, and gives the reason not to run it.
pub fn refusal(step: &mut Step) -> Finding {
    let (action, parameters) = (&step.node.action, &step.node.parameters);
    let items = |key: &str| parameters[key].as_array().into_iter().flatten();
    let all = |key: &str| some(items(key).map(plain));
    let one = |key: &str| plain(&parameters[key]);
    let (effect, fields): (String, &[&str]) = match &*word(action) {
        "update" => (
            format!(
                "Overwrites {} with the second source's values, where {} matches its {}",
                all("updateColumns"),
                all("leftKeys"),
                all("rightKeys")
            ),
            &["leftKeys"],
        ),
        "flatten" => (
            format!(
                "Follows each {} up through its {}, and lists the ancestors in {}",
                one("selfField"),
                one("parentField"),
                one("pathField")
            ),
            &["selfField", "parentField"],
        ),
        "formatdate" => (
            format!(
                "Rewrites the dates in {} as {} in the format {}",
                one("sourceField"),
                one("targetField"),
                one("targetFormat")
            ),
            &["sourceField"],
        ),
        "flattenjson" => ("Turns JSON into fields".into(), &[]),
        "extracttable" => ("Turns nested data into rows".into(), &[]),
        "jsonaggregate" => ("Gathers rows into JSON".into(), &[]),
        "extension" | "extensionfunction" => ("Runs custom code".into(), &[]),
        "cdppredict" => ("Adds a model's predictions".into(), &[]),
        "recommendation" => ("Computes recommendations".into(), &[]),
        _ => {
            step.say(format!("The action {action} is unknown."));
            return fault(
                UNSUPPORTED,
                format!("the action {action} is unknown, so it cannot be run"),
            );
        }
    };
    step.say(effect + ".");
    for key in fields.iter().filter(|_| !step.node.sources.is_empty()).collect::<Vec<_>>() {
        let names = items(key).chain([&parameters[*key]]).filter_map(|it| it.as_str());
        names.for_each(|name| _ = step.field(name));
    }
    if word(action) == "update" && items("leftKeys").count() != items("rightKeys").count() {
        step.report(fault(
            "join-keys",
            "keys come in pairs, but leftKeys and rightKeys differ in length",
        ));
    }
    fault(
        UNSUPPORTED,
        format!("the action {action} cannot be run, since its exact meaning is unconfirmed"),
    )
}

/// Lets later nodes be explained: the node hands on its first source's fields, and may add any.
pub fn stand_in(step: &mut Step) {
    step.say(format!("Its parameters are {}.", step.node.parameters));
    step.outcome.rows = "";
    let columns = step.sources.first().map(|&source| step.columns(source));
    step.add_open(step.sources.clone(), columns.unwrap_or_default(), Body::Opaque);
}
