//! Expressions and sort keys.

use std::{fmt, ops};

use crate::sql_text::{quote, text};
use crate::{Error, Result};

/// Starts the names that a joined table's columns have during the join.
pub(super) const JOINED: &str = "joined.";

/// A value for each row. It displays as its SQL.
///
/// Constants convert into it, text among them. Only an [`Operand`] reads text as a column's name.
#[derive(Clone, Debug)]
pub struct Expr {
    /// Needs no parentheses around it.
    sql: String,
    pub(super) name: Option<String>,
    /// Why it cannot be used. The stage that is given it says so.
    mistake: Option<String>,
}

/// An expression, or the name of a column.
pub trait Operand {
    fn into_expr(self) -> Expr;
}

impl Operand for Expr {
    fn into_expr(self) -> Expr {
        self
    }
}

impl Operand for &Expr {
    fn into_expr(self) -> Expr {
        self.clone()
    }
}

impl Operand for &str {
    fn into_expr(self) -> Expr {
        col(self)
    }
}

impl Operand for String {
    fn into_expr(self) -> Expr {
        col(&self)
    }
}

pub fn col(name: &str) -> Expr {
    Expr { sql: quote(name), name: None, mistake: None }
}

/// In a join, a column of the table that is being joined.
pub fn joined(name: &str) -> Expr {
    col(&format!("{JOINED}{name}")).alias(name)
}

pub fn lit(value: impl Into<Expr>) -> Expr {
    value.into()
}

/// An expression in SQL. Write no user's text into it: give that to [`lit`].
pub fn sql(expression: impl fmt::Display) -> Expr {
    Expr::of(format!("({expression})"), [])
}

/// Any scalar function of SQL, or an aggregate for [`aggregate_by`](crate::Table::aggregate_by).
pub fn call(function: &str, arguments: impl IntoIterator<Item: Into<Expr>>) -> Expr {
    let arguments: Vec<Expr> = arguments.into_iter().map(Into::into).collect();
    Expr::of(format!("{function}({})", list(&arguments)), &arguments)
        .if_word(function, "a function")
}

/// The number of rows in a group.
pub fn count_all() -> Expr {
    Expr::of("count(*)".into(), [])
}

pub(super) fn list<T: ToString>(items: &[T]) -> String {
    items.iter().map(T::to_string).collect::<Vec<_>>().join(", ")
}

macro_rules! comparisons {
    ($($method:ident $operator:literal),+) => {
        $(#[doc = concat!("SQL's `", $operator, "`.")]
        pub fn $method(&self, other: impl Into<Self>) -> Self {
            self.binary($operator, other.into())
        })+
    };
}

macro_rules! aggregates {
    ($($method:ident $function:literal),+) => {
        $(#[doc = concat!("`", $function, "` of a group, for [`aggregate_by`](crate::Table::aggregate_by).")]
        pub fn $method(&self) -> Self {
            call($function, [self])
        })+
    };
}

impl Expr {
    /// `sql` is made of `parts`, whose mistakes it takes on.
    pub(super) fn of<'a>(sql: String, parts: impl IntoIterator<Item = &'a Self>) -> Self {
        Self { sql, name: None, mistake: parts.into_iter().find_map(|part| part.mistake.clone()) }
    }

    pub(super) fn refused_if(self, is_wrong: bool, mistake: impl FnOnce() -> String) -> Self {
        Self { mistake: self.mistake.or_else(|| is_wrong.then(mistake)), ..self }
    }

    /// Refuses a name that would be read as more SQL.
    pub(super) fn if_word(self, word: &str, of: &str) -> Self {
        let is_word =
            !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        self.refused_if(!is_word, || format!("{} is not the name of {of}", text(word)))
    }

    /// Fails if the expression was put together wrongly.
    pub fn checked(self) -> Result<Self> {
        self.mistake.clone().map_or(Ok(self), |mistake| Err(Error::query(mistake)))
    }

    fn binary(&self, operator: &str, other: Self) -> Self {
        Self::of(format!("({self} {operator} {other})"), [self, &other])
    }

    /// Names the column that the expression makes.
    pub fn alias(&self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self.clone() }
    }

    comparisons!(eq "=", ne "<>", lt "<", le "<=", gt ">", ge ">=", like "LIKE", and "AND", or "OR");
    aggregates!(sum "sum", avg "avg", min "min", max "max", count_non_null "count");

    pub fn is_null(&self) -> Self {
        Self::of(format!("({self} IS NULL)"), [self])
    }

    pub fn is_not_null(&self) -> Self {
        !self.is_null()
    }

    pub fn is_in(&self, values: impl IntoIterator<Item: Into<Self>>) -> Self {
        let values: Vec<Self> = values.into_iter().map(Into::into).collect();
        match &values[..] {
            [] => lit(false),
            _ => Self::of(format!("({self} IN ({}))", list(&values)), values.iter().chain([self])),
        }
    }

    /// Both ends are included.
    pub fn between(&self, low: impl Into<Self>, high: impl Into<Self>) -> Self {
        self.ge(low).and(self.le(high))
    }

    /// `then` where this condition is true, and else `otherwise`.
    pub fn if_else(&self, then: impl Into<Self>, otherwise: impl Into<Self>) -> Self {
        call("if", [self.clone(), then.into(), otherwise.into()])
    }

    /// To a type of SQL, such as `date` or `decimal(10, 2)`.
    pub fn cast(&self, to: &str) -> Self {
        let (name, digits) =
            to.strip_suffix(')').and_then(|to| to.split_once('(')).unwrap_or((to, ""));
        let word = name.replace(' ', "") + &digits.replace([',', ' '], "");
        Self::of(format!("CAST({self} AS {to})"), [self]).if_word(&word, "a type")
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.sql)
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $operator:literal),+) => {
        $(impl<T: Into<Expr>> ops::$trait<T> for Expr {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary($operator, other.into())
            }
        })+
    };
}

operators!(Add add "+", Sub sub "-", Mul mul "*", Div div "/", Rem rem "%", BitAnd bitand "AND", BitOr bitor "OR");

impl ops::Not for Expr {
    type Output = Self;

    fn not(self) -> Self {
        Self::of(format!("(NOT {self})"), [&self])
    }
}

impl ops::Neg for Expr {
    type Output = Self;

    fn neg(self) -> Self {
        Self::of(format!("(-{self})"), [&self])
    }
}

/// A sort key, for a window or a table.
#[derive(Clone, Debug)]
pub struct Order(pub(super) Expr);

fn order(key: impl Operand, direction: &str) -> Order {
    let key = key.into_expr();
    Order(Expr::of(format!("{key} {direction}"), [&key]))
}

pub fn asc_nulls_last(key: impl Operand) -> Order {
    order(key, "ASC NULLS LAST")
}

pub fn asc_nulls_first(key: impl Operand) -> Order {
    order(key, "ASC NULLS FIRST")
}

pub fn desc_nulls_last(key: impl Operand) -> Order {
    order(key, "DESC NULLS LAST")
}

pub fn desc_nulls_first(key: impl Operand) -> Order {
    order(key, "DESC NULLS FIRST")
}
