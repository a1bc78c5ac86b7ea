//! The window calls of `computeRelative`, which get their OVER from the node.

use datafusion::sql::sqlparser::ast::{
    self, DuplicateTreatment, Expr, FunctionArgumentClause, FunctionArguments, NullTreatment,
    OrderBySort, WindowFrameBound, WindowFrameUnits, WindowSpec, WindowType,
};
use serde::Deserialize;
use transom::explain::{Bound, Frame, FrameUnit, OrderKey, Window, WindowCall, WindowFunction};

use super::{Formula, unsupported};
use crate::actions::word;
use crate::error::{Checked, fault, invalid};
use crate::plan::WindowUse;
use crate::step::Step;
use crate::types::Type;
use crate::value::Value;
use transom::sql_text::clause;

/// A node's `partitionBy` and `orderBy`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Over {
    partition_by: Vec<String>,
    order_by: Vec<SortKey>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SortKey {
    #[serde(alias = "field", alias = "name")]
    pub field_name: String,
    #[serde(default, alias = "sortOrder", alias = "order")]
    direction: String,
}

impl SortKey {
    pub fn is_descending(&self) -> Checked<bool> {
        match &*word(&self.direction) {
            "" | "asc" | "ascending" => Ok(false),
            "desc" | "descending" => Ok(true),
            _ => {
                Err(invalid(format!("there is no direction {:?}; use ASC or DESC", self.direction)))
            }
        }
    }
}

/// A key of an ORDER BY in which nulls are lowest.
pub fn sort_key(value: Value, descending: bool) -> Value {
    ordered(value, descending, !descending)
}

fn ordered(value: Value, descending: bool, nulls_first: bool) -> Value {
    let direction = if descending { "DESC" } else { "ASC" };
    let nulls = if nulls_first { "FIRST" } else { "LAST" };
    value.within(&format!("{{0}} {direction} NULLS {nulls}"), Type::Unknown)
}

/// An operand as the user wrote it, and as SQL.
type Operand = (String, Value);
type Call = WindowCall<WindowFunction, Operand>;

impl Over {
    pub fn names(&self, field: &str) -> bool {
        let mut names =
            self.partition_by.iter().chain(self.order_by.iter().map(|key| &key.field_name));
        names.any(|name| name.eq_ignore_ascii_case(field))
    }

    fn apply(&self, step: &mut Step, call: &mut Call) -> Checked {
        let mut operand = |name: &String| (name.clone(), step.field(name));
        call.partition_by = self.partition_by.iter().map(&mut operand).collect();
        for key in &self.order_by {
            let descending = key.is_descending()?;
            call.order_by.push(OrderKey {
                expr: operand(&key.field_name),
                descending,
                nulls_first: !descending,
            });
        }
        Ok(())
    }
}

/// The window function of this name. With several arguments, `min` and `max` are scalar.
pub fn function(name: &str, arguments: usize) -> Option<WindowFunction> {
    match name {
        "min" | "max" if arguments > 1 => None,
        "rownumber" => function("row_number", arguments),
        "denserank" => function("dense_rank", arguments),
        _ => WindowFunction::named(name).ok(),
    }
}

impl Formula<'_, '_, '_> {
    pub(super) fn window(
        &mut self,
        function: WindowFunction,
        written: &ast::Function,
        arguments: Vec<&Expr>,
    ) -> Checked<Value> {
        let misplaced = |place: &str| {
            fault("misplaced-window", format!("{function} is a window function, and {place}"))
        };
        let Some(over) = self.over else {
            return Err(misplaced("belongs in a computeRelative node"));
        };
        if std::mem::replace(&mut self.within_window, true) {
            return Err(misplaced("cannot stand inside another; give it a field of its own"));
        }
        let mut call = Call::new(function, self.operands(arguments)?);
        let kind = coerce(&mut call);
        self.clauses(written, &mut call)?;
        match &written.over {
            Some(WindowType::WindowSpec(own)) if own.window_name.is_none() => {
                self.own_window(own, &mut call)?
            }
            Some(named) => return Err(unsupported(format!("OVER {named}"))),
            None => over.apply(self.step, &mut call)?,
        }
        self.within_window = false;

        let mut value = to_sql(call.clone(), kind);
        value.window = Some(self.step.plan.windows.len());
        let name = self.field.unwrap_or_default().to_owned();
        let call = call.map(|function| function, |(text, _)| text);
        let window = Window { name, call, takes_frame: false, test: None, evidence: None };
        let (node, input) = (self.step.index, self.step.top());
        self.step.plan.windows.push(WindowUse { node, window, input, call: value.clone() });
        Ok(value)
    }

    fn operands<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Checked<Vec<Operand>> {
        exprs.into_iter().map(|expr| self.operand(expr)).collect()
    }

    fn operand(&mut self, expr: &Expr) -> Checked<Operand> {
        let text =
            if let Expr::Identifier(name) = expr { name.value.clone() } else { expr.to_string() };
        Ok((text, self.value(expr)?))
    }

    fn clauses(&mut self, written: &ast::Function, call: &mut Call) -> Checked {
        let mut nulls = written.null_treatment;
        if let FunctionArguments::List(list) = &written.args {
            call.distinct = list.duplicate_treatment == Some(DuplicateTreatment::Distinct);
            for clause in &list.clauses {
                let FunctionArgumentClause::IgnoreOrRespectNulls(inner) = clause else {
                    return Err(unsupported(clause));
                };
                nulls = Some(*inner);
            }
        }
        call.ignore_nulls = nulls == Some(NullTreatment::IgnoreNulls);
        call.filter = written.filter.as_deref().map(|it| self.operand(it)).transpose()?;
        if written.within_group.is_empty() { Ok(()) } else { Err(unsupported("WITHIN GROUP")) }
    }

    fn own_window(&mut self, own: &WindowSpec, call: &mut Call) -> Checked {
        call.partition_by = self.operands(&own.partition_by)?;
        for key in &own.order_by {
            if let Some(OrderBySort::Using(_)) = key.options.sort {
                return Err(unsupported("ORDER BY .. USING"));
            }
            let descending = key.options.sort == Some(OrderBySort::Desc);
            let nulls_first = key.options.nulls_first.unwrap_or(!descending);
            call.order_by.push(OrderKey {
                expr: self.operand(&key.expr)?,
                descending,
                nulls_first,
            });
        }
        let Some(frame) = &own.window_frame else { return Ok(()) };
        let mut bound = |bound: &WindowFrameBound| -> Checked<_> {
            Ok(match bound {
                WindowFrameBound::CurrentRow => Bound::CurrentRow,
                WindowFrameBound::Preceding(Some(offset)) => {
                    Bound::Preceding(self.operand(offset)?)
                }
                WindowFrameBound::Following(Some(offset)) => {
                    Bound::Following(self.operand(offset)?)
                }
                _ => Bound::Unbounded,
            })
        };
        let unit = match frame.units {
            WindowFrameUnits::Rows => FrameUnit::Rows,
            WindowFrameUnits::Range => FrameUnit::Range,
            WindowFrameUnits::Groups => FrameUnit::Groups,
        };
        let end = frame.end_bound.as_ref().map_or(Ok(Bound::CurrentRow), &mut bound)?;
        call.frame = Frame::new(unit, bound(&frame.start_bound)?, end);
        Ok(())
    }
}

/// Gives the arguments the types that the function takes, and returns the result's.
fn coerce(call: &mut Call) -> Type {
    let mut convert = |index: usize, kind| {
        let Some((_, value)) = call.arguments.get_mut(index) else { return Type::Null };
        // Floats are summed as they are, and tidied afterwards.
        if !(value.kind == Type::Float && kind == Type::Number) {
            *value = value.clone().to(kind);
        }
        value.kind
    };
    match call.function.name() {
        "row_number" | "rank" | "dense_rank" | "count" => Type::Integer,
        "ntile" => convert(0, Type::Integer),
        "percent_rank" | "cume_dist" => Type::Float,
        "lag" | "lead" => {
            let kind = convert(0, Type::Unknown).holding(convert(2, Type::Unknown));
            convert(1, Type::Integer);
            convert(2, kind);
            convert(0, kind).holding(kind)
        }
        "first_value" | "last_value" | "any_value" | "min" | "max" | "mode" => {
            convert(0, Type::Unknown)
        }
        "nth_value" => {
            convert(1, Type::Integer);
            convert(0, Type::Unknown)
        }
        "sum" => convert(0, Type::Number),
        "avg" | "median" | "var_samp" | "var_pop" | "stddev_samp" | "stddev_pop" => {
            convert(0, Type::Number);
            Type::Float
        }
        "array_agg" | "collect_list" | "collect_set" => Type::List,
        _ => Type::Unknown,
    }
}

fn to_sql(call: Call, kind: Type) -> Value {
    let mut reads = Vec::new();
    let call = call.map(
        |function| function,
        |(_, value)| {
            reads.extend(value.reads);
            value.sql
        },
    );
    let key = |key: &OrderKey<String>| {
        ordered(Value::new(&key.expr, kind), key.descending, key.nulls_first).sql
    };
    let frame = (call.frame != Frame::default()).then(|| call.frame.to_string());
    let window = [
        clause("PARTITION BY", &call.partition_by),
        clause("ORDER BY", call.order_by.iter().map(key)),
        frame.unwrap_or_default(),
    ];
    let star = if call.arguments.is_empty() && call.function.name() == "count" { "*" } else { "" };
    let sql = format!(
        "{}({}{star}{}){}{} OVER ({})",
        call.function,
        if call.distinct { "DISTINCT " } else { "" },
        call.arguments.join(", "),
        call.filter.map(|it| format!(" FILTER (WHERE {it})")).unwrap_or_default(),
        if call.ignore_nulls { " IGNORE NULLS" } else { "" },
        window.join(" ").trim(),
    );
    let mut value = Value::new(sql, kind);
    value.reads = reads;
    value
}
