//! `formula` and `computeRelative`.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{Expr, visit_expressions};
use serde::Deserialize;
use serde_json::Value as Json;

use crate::envelope::given;
use crate::error::Checked;
use crate::formula::{self, Formula, Over};
use crate::layer::Column;
use crate::step::Step;
use crate::types::{Declaration, Type};
use crate::value::Value;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fields {
    #[serde(default)]
    expression_type: String,
    fields: Vec<Field>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Field {
    name: String,
    #[serde(alias = "saqlExpression")]
    formula_expression: String,
    #[serde(default)]
    default_value: Json,
    #[serde(flatten)]
    declaration: Declaration,
}

pub fn formula(step: &mut Step) -> Checked {
    add_fields(step, None)
}

pub fn compute_relative(step: &mut Step) -> Checked {
    let over = step.parameters()?;
    add_fields(step, Some(&over))
}

/// Fields share a layer, and so the work of their windows, until one reads another.
fn add_fields(step: &mut Step, over: Option<&Over>) -> Checked {
    let Fields { expression_type: language, fields } = step.parameters()?;
    let mut waiting: Vec<Column> = Vec::new();
    for field in &fields {
        let expr = formula::parse(&field.formula_expression);
        let reads_waiting = |expr| {
            waiting
                .iter()
                .any(|it| names(expr, &it.name) || over.is_some_and(|over| over.names(&it.name)))
        };
        if expr.as_ref().is_ok_and(|expr| reads_waiting(expr) || formula::exploded(expr).is_some())
        {
            step.extend(std::mem::take(&mut waiting));
        }
        let (windows, origin) = (step.plan.windows.len(), field.origin());
        step.say(format!("Computes {} = {origin}.", field.name));
        let value = expr.and_then(|expr| field.value(step, &expr, &language, over));
        let value = value.unwrap_or_else(|mut finding| {
            finding.message = format!("{}: {}", field.name, finding.message);
            step.report(finding);
            Value::new("NULL", Type::Unknown)
        });
        if step.plan.windows.len() > windows + 1 {
            let message =
                format!("{} has several window functions, and Salesforce allows one", field.name);
            step.warn("several-windows", message, "give each a field of its own");
        }
        waiting.push(Column::made(&field.name, value, origin));
    }
    step.extend(waiting);
    Ok(())
}

fn names(expr: &Expr, name: &str) -> bool {
    let name = name.to_lowercase();
    let search = visit_expressions(expr, |part| {
        let written = match part {
            Expr::Identifier(it) => it.value.clone(),
            Expr::CompoundIdentifier(parts) => {
                parts.iter().map(|it| &*it.value).collect::<Vec<_>>().join(".")
            }
            Expr::Function(call) => call.name.to_string(),
            _ => String::new(),
        };
        if written.to_lowercase() == name {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    });
    search.is_break()
}

impl Field {
    fn origin(&self) -> String {
        let lines: Vec<_> = self.formula_expression.lines().map(str::trim).collect();
        let declared = self.declaration.resolve().ok().flatten().map(|it| format!(", as {it}"));
        let default = given(&self.default_value).map(|it| format!(", or {it:?} if that is null"));
        lines.join(" ").trim().to_owned()
            + &declared.unwrap_or_default()
            + &default.unwrap_or_default()
    }

    fn value(
        &self,
        step: &mut Step,
        expr: &Expr,
        language: &str,
        over: Option<&Over>,
    ) -> Checked<Value> {
        let list = formula::exploded(expr);
        let mut value =
            Formula::new(step, language, Some(&self.name), over)?.value(list.unwrap_or(expr))?;
        if list.is_some() {
            step.outcome.rows =
                "Gives a row for each item of a list, and drops rows that have none.";
            let items =
                Column::made(&self.name, value.within("unnest({0})", Type::Unknown), self.origin());
            step.extend(vec![Column { makes_rows: true, ..items }]);
            value = step.field(&self.name);
        }
        let declared = self.declaration.resolve()?;
        if let Some(declared) = declared {
            value = declared.cast(value);
        }
        let Some(default) = given(&self.default_value).filter(|_| value.kind != Type::List) else {
            return Ok(value);
        };
        let default =
            declared.map_or(Value::text(&default).to(value.kind), |it| it.constant(&default));
        let window = value.window;
        value = value.or_else(default);
        value.window = window;
        Ok(value)
    }
}
