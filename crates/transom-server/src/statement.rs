//! A prepared statement, and the portal that values for its parameters make of it.

use std::cell::{OnceCell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use bytes::Bytes;
use transom::guest;

use crate::catalog::Scope;
use crate::command::Command;
use crate::error::{Error, Result, code};
use crate::parameters::{self, constant, sample};
use crate::rows::{Formats, Rows};
use crate::values::{Scalar, Type, Value, decode};

/// The type that a driver names when it leaves the choice to the server, besides 0.
const UNKNOWN: u32 = 705;

pub struct Statement {
    pub command: Command,
    query: Option<guest::Query>,
    /// All that the client sent, and the byte at which the query starts.
    source: (Rc<str>, usize),
    /// For each parameter, the type that the client or the syntax gave it.
    given: Vec<Option<Type>>,
    /// All the parameters' types, once a client has needed them.
    settled: OnceCell<Vec<Type>>,
    /// The columns' types as last described. A driver that asks no more decodes by them.
    pub promised: RefCell<Option<Vec<Type>>>,
}

pub struct Portal {
    pub statement: Rc<Statement>,
    pub command: Command,
    pub rows: Option<Rows>,
    pub formats: Formats,
    pub described: bool,
    /// Whether it outlives its transaction.
    pub held: bool,
}

impl Portal {
    pub fn new(statement: Rc<Statement>, rows: Option<Rows>) -> Self {
        let (command, formats) = (statement.command.clone(), Formats::default());
        Self { statement, command, rows, formats, described: false, held: false }
    }
}

impl Statement {
    /// Parses the statement at `range`. `oids` are the types of its first parameters.
    pub fn parse(text: &Rc<str>, range: Range<usize>, oids: &[u32]) -> Result<Self> {
        let (command, start) = Command::parse(&text[range.clone()])?;
        let start = start.map(|start| range.start + start);
        let parse = |start| {
            guest::parse(&text[start..range.end])
                .map_err(|it| Error::from(it).within(&text[..range.end], start))
        };
        let mut query = start.map(parse).transpose()?;
        let mut given =
            query.as_mut().map(|it| parameters::types_in(&mut it.statement)).unwrap_or_default();
        given.resize(given.len().max(oids.len()), None);
        for (given, &oid) in
            given.iter_mut().zip(oids).filter(|(_, oid)| !matches!(**oid, 0 | UNKNOWN))
        {
            let message = || format!("parameters of the type with OID {oid} are not supported");
            *given =
                Some(Type::with_oid(oid).ok_or_else(|| Error::new(code::UNSUPPORTED, message()))?);
        }
        let source = (text.clone(), start.unwrap_or(0));
        Ok(Self { command, query, source, given, settled: OnceCell::new(), promised: None.into() })
    }

    /// A parameter without a type takes that of what it is compared with, or else is text.
    pub fn parameter_types(&self, scope: &Scope) -> &[Type] {
        self.settled.get_or_init(|| {
            let mut types = self.given.clone();
            for (index, compared) in self.compared_types(scope).unwrap_or_default() {
                types.get_mut(index).map(|of| of.get_or_insert(compared));
            }
            types.into_iter().map(or_text).collect()
        })
    }

    fn compared_types(&self, scope: &Scope) -> Option<Vec<(usize, Type)>> {
        let mut query = self.query.clone().filter(|_| self.given.contains(&None))?;
        let known = self.given.iter().map(|of| of.and_then(|of| constant(sample(of), of).ok()));
        parameters::bind(&mut query.statement, &Vec::from_iter(known)).ok()?;
        scope.placeholder_types(query).ok()
    }

    /// The result for these values, if there is one. No row is computed yet.
    pub fn bind(
        &self,
        values: &[Option<Bytes>],
        formats: &Formats,
        scope: &Scope,
    ) -> Result<Option<Rows>> {
        if values.len() != self.given.len() {
            let (given, wanted) = (values.len(), self.given.len());
            let message = format!("{given} parameters were given, but the statement has {wanted}");
            return Err(Error::new(code::PROTOCOL, message));
        }
        let is_opaque = |index: usize| self.given[index].is_none() && formats.is_binary(index);
        let types = match self.settled.get().is_some() || (0..values.len()).any(is_opaque) {
            true => self.parameter_types(scope).to_vec(),
            false => self.given.iter().copied().map(or_text).collect(),
        };
        let values = values.iter().zip(types).enumerate().map(|(index, (bytes, of))| {
            Ok((decode(bytes.as_deref(), of, formats.is_binary(index))?, of))
        });
        self.plan(values.collect::<Result<_>>()?, scope)
    }

    /// A result with the right columns, before there are any values.
    pub fn outline(&self, scope: &Scope) -> Result<Option<Rows>> {
        let types = self.parameter_types(scope);
        let with = |value: fn(Type) -> Value| {
            self.plan(types.iter().map(|&of| (value(of), of)).collect(), scope)
        };
        with(|_| Value::Null).or_else(|error| with(sample).or(Err(error)))
    }

    fn plan(&self, values: Vec<(Value, Type)>, scope: &Scope) -> Result<Option<Rows>> {
        let table = match (&self.command, self.query.clone()) {
            (Command::Show(name), _) => scope.show(name)?,
            (_, None) => return Ok(None),
            (_, Some(mut query)) => {
                let constants = values.into_iter().map(|(value, of)| constant(value, of).map(Some));
                parameters::bind(&mut query.statement, &constants.collect::<Result<Vec<_>>>()?)?;
                scope.plan(query).map_err(|error| error.within(&self.source.0, self.source.1))?
            }
        };
        Rows::of(table).map(Some)
    }

    pub fn has_parameters(&self) -> bool {
        !self.given.is_empty()
    }
}

fn or_text(of: Option<Type>) -> Type {
    of.unwrap_or(Scalar::Text.alone())
}
