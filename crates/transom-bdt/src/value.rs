//! An expression as SQL, with its type and the columns that it reads; and Spark's coercions.

use transom::sql_text;

use crate::layer::ColumnId;
use crate::types::Type;

#[derive(Clone, Debug)]
pub struct Value {
    pub sql: String,
    pub kind: Type,
    /// A column is here once for each time that the SQL names it.
    pub reads: Vec<ColumnId>,
    /// The outermost operator, if the SQL needs parentheses to be an operand.
    operator: Option<&'static str>,
    /// The plan's window call whose result this is.
    pub window: Option<usize>,
    /// The text, if this is a text constant.
    pub literal: Option<String>,
}

impl Value {
    pub fn new(sql: impl Into<String>, kind: Type) -> Self {
        Self {
            sql: sql.into(),
            kind,
            reads: Vec::new(),
            operator: None,
            window: None,
            literal: None,
        }
    }

    pub fn column(sql: String, kind: Type, id: ColumnId, window: Option<usize>) -> Self {
        Self { reads: vec![id], window, ..Self::new(sql, kind) }
    }

    pub fn null() -> Self {
        Self::new("NULL", Type::Null)
    }

    pub fn text(text: &str) -> Self {
        Self { literal: Some(text.to_owned()), ..Self::new(sql_text::text(text), Type::Text) }
    }

    /// Fills a template: `{0}` is the first part, `{(0)}` the same as an operand, and `{*}` all
    /// parts. The result must need no parentheses, or else be marked as an
    /// [`operation`](Self::operation).
    pub fn fill(template: &str, parts: &[Self], kind: Type) -> Self {
        let mut filled = Self::new("", kind);
        let mut rest = template;
        while let Some((before, after)) = rest.split_once('{') {
            let (hole, after) = after.split_once('}').unwrap_or((after, ""));
            filled.sql += before;
            let chosen = match hole.trim_matches(['(', ')']).parse::<usize>() {
                Ok(index) => &parts[index..=index],
                Err(_) => parts,
            };
            for (index, part) in chosen.iter().enumerate() {
                filled.sql += if index > 0 { ", " } else { "" };
                filled.push(part, hole.starts_with('('));
            }
            rest = after;
        }
        filled.sql += rest;
        filled
    }

    /// A template with this value as its only part.
    pub fn within(self, template: &str, kind: Type) -> Self {
        Self::fill(template, &[self], kind)
    }

    pub fn operation(self) -> Self {
        Self { operator: Some(""), ..self }
    }

    /// A chain such as `a + b + c` gets no parentheses, since SQL allows only so many levels of
    /// them.
    pub fn binary(self, operator: &'static str, right: &Self, kind: Type) -> Self {
        let chains = |a, b| {
            a == b && matches!(a, "AND" | "OR" | "||" | "*")
                || [a, b].iter().all(|it| matches!(*it, "+" | "-"))
        };
        let mut whole = match self.operator {
            Some(own) if !chains(own, operator) => self.within("({0})", kind),
            _ => Self { kind, window: None, literal: None, ..self },
        };
        whole.sql += &format!(" {operator} ");
        whole.push(right, true);
        Self { operator: Some(operator), ..whole }
    }

    /// The values with an operator between each two, or nothing if there are none.
    pub fn chain(values: Vec<Self>, operator: &'static str, kind: Type) -> Option<Self> {
        values.into_iter().reduce(|left, right| left.binary(operator, &right, kind))
    }

    /// The first branch whose condition holds.
    pub fn case(subject: Option<Self>, branches: Vec<(Self, Self)>, otherwise: Self) -> Self {
        let (conditions, mut results): (Vec<_>, Vec<_>) = branches.into_iter().unzip();
        results.push(otherwise);
        let (results, kind) = Self::unify(results, Type::holding);
        let mut whole = Self::new("CASE", kind);
        let mut add = |keyword: &str, part: &Self| {
            whole.sql += keyword;
            whole.push(part, false);
        };
        subject.iter().for_each(|subject| add(" ", subject));
        for (condition, result) in conditions.iter().zip(&results) {
            add(" WHEN ", condition);
            add(" THEN ", result);
        }
        add(" ELSE ", &results[conditions.len()]);
        whole.sql += " END";
        whole
    }

    /// `self IN (others)`, after the values have been given one type.
    pub fn among(self, others: &[Self], negated: bool) -> Self {
        let keyword = if negated { "{(0)} NOT IN ({1})" } else { "{(0)} IN ({1})" };
        Self::fill(keyword, &[self, Self::fill("{*}", others, Type::Unknown)], Type::Boolean)
            .operation()
    }

    pub fn or_else(self, fallback: Self) -> Self {
        let (parts, kind) = Self::unify(vec![self, fallback], Type::holding);
        Self::fill("coalesce({*})", &parts, kind)
    }

    /// Gives the values the one type that `common` finds.
    pub fn unify(values: Vec<Self>, common: fn(Type, Type) -> Type) -> (Vec<Self>, Type) {
        let kind = values.iter().map(|value| value.kind).fold(Type::Null, common);
        // The engine widens numbers by itself.
        let convert = |value: Self| match value.kind.is_number() && kind.is_number() {
            true => value,
            false => value.to(kind),
        };
        let values: Vec<_> = values.into_iter().map(convert).collect();
        let has_float = values.iter().any(|value| value.kind == Type::Float);
        (values, if has_float { Type::Float } else { kind })
    }

    /// Coerces as Spark does. What cannot be converted is null.
    pub fn to(self, kind: Type) -> Self {
        use Type::*;
        let template = match (self.kind, kind) {
            (from, to) if from == to => return self,
            (_, Null | Unknown | List | Interval) | (Integer, Number) => return self,
            (_, Text) => "CAST({0} AS TEXT)",
            (Boolean, Integer | Number | Float) => "CAST({0} AS INTEGER)",
            (Date | Timestamp, Integer | Number | Float) => "CAST(floor(epoch({0})) AS BIGINT)",
            (Null, Integer) => "CAST({0} AS BIGINT)",
            (_, Integer) => "TRY_CAST(trunc(TRY_CAST({0} AS NUMERIC)) AS BIGINT)",
            (_, Number) => "TRY_CAST({0} AS NUMERIC)",
            (_, Float) => "TRY_CAST({0} AS DOUBLE)",
            (Integer | Number | Float, Boolean) => "({(0)} <> 0)",
            (_, Boolean) => "TRY_CAST({0} AS BOOLEAN)",
            (Integer | Number | Float, Date) => "CAST(to_timestamp({0}) AS DATE)",
            (Integer | Number | Float, Timestamp) => "CAST(to_timestamp({0}) AS TIMESTAMP)",
            (_, Date) => "TRY_CAST({0} AS DATE)",
            (Date, Timestamp) => "CAST({0} AS TIMESTAMP)",
            // A plain timestamp would ignore an offset in the text.
            (_, Timestamp) => "CAST(TRY_CAST({0} AS TIMESTAMPTZ) AS TIMESTAMP)",
        };
        self.within(template, kind)
    }

    pub fn decimal(self, precision: u8, scale: u8) -> Self {
        let window = self.window;
        let number = match self.kind {
            Type::Boolean | Type::Date | Type::Timestamp => self.to(Type::Number),
            _ => self,
        };
        let template = format!("TRY_CAST({{0}} AS DECIMAL({precision}, {scale}))");
        Self { window, ..number.within(&template, Type::Number) }
    }

    fn push(&mut self, part: &Self, as_operand: bool) {
        match as_operand && part.operator.is_some() {
            true => self.sql += &format!("({})", part.sql),
            false => self.sql += &part.sql,
        }
        self.reads.extend(&part.reads);
    }
}
