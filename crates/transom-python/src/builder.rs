//! The builder's expressions and windows. `python/transom/builder.py` gives them Python's manners.

use pyo3::prelude::*;
use transom::builder::{self, Bound as End, Closed};

use crate::error::error;

#[pyclass(module = "transom._native", frozen, from_py_object)]
#[derive(Clone)]
pub struct Term(pub builder::Expr);

pub fn exprs(terms: Vec<Term>) -> impl Iterator<Item = builder::Expr> {
    terms.into_iter().map(|term| term.0)
}

fn checked(expr: builder::Expr) -> PyResult<Term> {
    expr.checked().map(Term).map_err(error)
}

#[derive(FromPyObject)]
enum Constant {
    Boolean(bool),
    Integer(i128),
    Float(f64),
    Text(String),
}

#[pymethods]
impl Term {
    #[staticmethod]
    fn col(name: &str) -> Self {
        Self(builder::col(name))
    }

    #[staticmethod]
    fn joined(name: &str) -> Self {
        Self(builder::joined(name))
    }

    #[staticmethod]
    fn sql(text: &str) -> Self {
        Self(builder::sql(text))
    }

    #[staticmethod]
    fn constant(value: Option<Constant>) -> Self {
        Self(builder::lit(value.map(|value| match value {
            Constant::Boolean(value) => builder::lit(value),
            Constant::Integer(value) => value.into(),
            Constant::Float(value) => value.into(),
            Constant::Text(value) => value.into(),
        })))
    }

    #[staticmethod]
    fn duration(nanos: i64) -> Self {
        Self(transom::chrono::TimeDelta::nanoseconds(nanos).into())
    }

    #[staticmethod]
    fn call(function: &str, arguments: Vec<Self>) -> PyResult<Self> {
        checked(builder::call(function, exprs(arguments)))
    }

    /// The method of this name, with the operands that it takes.
    fn apply(&self, method: &str, operands: Vec<Self>) -> PyResult<Self> {
        let (own, operands) = (self.0.clone(), Vec::from_iter(exprs(operands)));
        checked(match (method, &operands[..]) {
            ("is_in", values) => own.is_in(values),
            ("is_null", []) => own.is_null(),
            ("not", []) => !own,
            ("neg", []) => -own,
            ("+", [other]) => own + other,
            ("-", [other]) => own - other,
            ("*", [other]) => own * other,
            ("/", [other]) => own / other,
            ("%", [other]) => own % other,
            ("==", [other]) => own.eq(other),
            ("!=", [other]) => own.ne(other),
            ("<", [other]) => own.lt(other),
            ("<=", [other]) => own.le(other),
            (">", [other]) => own.gt(other),
            (">=", [other]) => own.ge(other),
            ("&", [other]) => own.and(other),
            ("|", [other]) => own.or(other),
            ("like", [other]) => own.like(other),
            _ => return Err(error(format!("an expression has no method {method:?}"))),
        })
    }

    fn alias(&self, name: &str) -> Self {
        Self(self.0.alias(name))
    }

    fn cast(&self, to: &str) -> PyResult<Self> {
        checked(self.0.cast(to))
    }

    fn order(&self, descending: bool, nulls_first: bool) -> Order {
        Order(match (descending, nulls_first) {
            (false, false) => builder::asc_nulls_last(&self.0),
            (false, true) => builder::asc_nulls_first(&self.0),
            (true, false) => builder::desc_nulls_last(&self.0),
            (true, true) => builder::desc_nulls_first(&self.0),
        })
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }
}

/// A sort key, for a window or a table.
#[pyclass(module = "transom._native", frozen, from_py_object)]
#[derive(Clone)]
pub struct Order(pub builder::Order);

#[pyclass(module = "transom._native", frozen)]
pub struct Over(builder::Window);

/// A direction, -1, 0 or 1, and an offset. With no offset it is unbounded, or the current row.
fn end((direction, offset): (i8, Option<Term>)) -> End {
    match (direction, offset) {
        (0, _) => End::CurrentRow,
        (_, None) => End::Unbounded,
        (..0, Some(offset)) => End::Preceding(offset.0),
        (_, Some(offset)) => End::Following(offset.0),
    }
}

#[pymethods]
impl Over {
    #[new]
    fn new() -> Self {
        Self(builder::window())
    }

    fn all_rows(&self) -> Self {
        Self(self.0.all_rows().closed(Closed::Both))
    }

    fn frame(
        &self,
        unit: &str,
        start: (i8, Option<Term>),
        stop: (i8, Option<Term>),
        closed: &str,
    ) -> PyResult<Self> {
        let window = self.0.closed(match closed {
            "both" => Closed::Both,
            "left" => Closed::Left,
            "right" => Closed::Right,
            "neither" | "none" => Closed::Neither,
            _ => {
                return Err(error(format!(
                    "closed must be both, left, right or neither, not {closed:?}"
                )));
            }
        });
        Ok(Self(match unit {
            "rows" => window.rows(end(start), end(stop)),
            "range" => window.range(end(start), end(stop)),
            _ => window.groups(end(start), end(stop)),
        }))
    }

    fn partition_by(&self, keys: Vec<Term>) -> Self {
        Self(self.0.partition_by(exprs(keys)))
    }

    fn sort_by(&self, keys: Vec<Order>) -> Self {
        Self(self.0.sort_by(keys.into_iter().map(|key| key.0)))
    }

    fn filter(&self, condition: Term) -> Self {
        Self(self.0.filter(condition.0))
    }

    fn distinct(&self) -> Self {
        Self(self.0.distinct())
    }

    fn ignore_nulls(&self) -> Self {
        Self(self.0.ignore_nulls())
    }

    fn min_count(&self, count: u64) -> Self {
        Self(self.0.min_count(count))
    }

    fn call(&self, function: &str, arguments: Vec<Term>) -> PyResult<Term> {
        checked(self.0.call(function, exprs(arguments)))
    }
}

/// Expressions from what a stage of a table is given: one or a list, of expressions or names.
pub fn operands(given: &Bound<PyAny>) -> PyResult<Vec<builder::Expr>> {
    Ok(exprs(helper(given, "_operands")?.extract()?).collect())
}

pub fn operand(given: &Bound<PyAny>) -> PyResult<builder::Expr> {
    Ok(helper(given, "_operand")?.extract::<Term>()?.0)
}

pub fn orders(given: &Bound<PyAny>) -> PyResult<Vec<builder::Order>> {
    Ok(helper(given, "_orders")?.extract::<Vec<Order>>()?.into_iter().map(|key| key.0).collect())
}

fn helper<'py>(given: &Bound<'py, PyAny>, name: &str) -> PyResult<Bound<'py, PyAny>> {
    given.py().import("transom.builder")?.call_method1(name, (given,))
}
