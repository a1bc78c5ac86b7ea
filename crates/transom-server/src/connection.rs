//! One client's conversation, in the simple and the extended protocol.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::thread;

use pgwire::messages::data::ParameterDescription;
use pgwire::messages::extendedquery::{
    Bind, BindComplete, CloseComplete, Parse, ParseComplete, TARGET_TYPE_BYTE_STATEMENT,
};
use pgwire::messages::response::ReadyForQuery;
use pgwire::messages::startup::ParameterStatus;
use pgwire::messages::{PgWireBackendMessage as Reply, PgWireFrontendMessage as Message};
use transom::{Interrupt, guest};

use crate::cancel::Watch;
use crate::catalog::{Catalog, Scope};
use crate::command::Command;
use crate::error::{Error, Result, code};
use crate::login::Client;
use crate::rows::{Columns, Formats, Rows, description};
use crate::settings::Settings;
use crate::statement::{Portal, Statement};
use crate::transaction::Transaction;
use crate::wire::Wire;

/// Planning recurses as deep as a query is nested.
const STACK_BYTES: usize = 16 << 20;
const MOST_STATEMENTS: usize = 10_000;
const MOST_PORTALS: usize = 100;

pub struct Connection {
    pub wire: Wire,
    pub watch: Arc<Watch>,
    pub settings: Settings,
    pub transaction: Transaction,
    /// The unnamed statement and portal are under "".
    pub statements: HashMap<String, Rc<Statement>>,
    pub portals: HashMap<String, Portal>,
    catalog: Arc<Catalog>,
    pid: i32,
    /// The settings as the client was last told of them.
    told: Settings,
}

/// Serves a client on a thread of its own, until it leaves.
pub fn spawn(client: Client, catalog: Arc<Catalog>) {
    let log = catalog.log;
    let serve = move || {
        let Client { wire, settings, watch, pid, seat: _seat } = client;
        let watched = watch.clone();
        Interrupt::when(move || watched.check().is_err()).govern_this_thread();
        let (transaction, statements, portals) = Default::default();
        let told = settings.clone();
        let mut connection = Connection {
            wire,
            watch,
            settings,
            transaction,
            statements,
            portals,
            catalog,
            pid,
            told,
        };
        if let Err(error) = connection.converse() {
            connection
                .wire
                .put(error.response("FATAL"))
                .and_then(|()| connection.wire.flush())
                .ok();
        }
    };
    let builder = thread::Builder::new().name("client".into()).stack_size(STACK_BYTES);
    if let Err(error) = builder.spawn(serve) {
        log(&format!("cannot start a thread for a client: {error}"));
    }
}

impl Connection {
    /// An error that gets out of here ends the connection.
    fn converse(&mut self) -> Result<()> {
        // After an error in the extended protocol, everything up to Sync is passed over.
        let (mut idle, mut skipping) = (true, false);
        loop {
            let message = self.wire.receive()?;
            if idle {
                self.watch.forget_requests();
            }
            self.watch.allow(self.settings.statement_timeout());
            idle = matches!(message, Message::Sync(_) | Message::Query(_));
            match message {
                Message::Terminate(_) => return Ok(()),
                Message::Sync(_) => {
                    skipping = false;
                    self.ready()?;
                }
                _ if skipping => {}
                Message::Flush(_) => self.wire.flush()?,
                Message::Query(query) => {
                    self.simple(query.query.into()).or_else(|error| self.report(error))?;
                    self.ready()?;
                }
                message => {
                    if let Err(error) = self.extended(message) {
                        skipping = true;
                        self.report(error)?;
                    }
                    if skipping || self.wire.is_full() {
                        self.wire.flush()?;
                    }
                }
            }
        }
    }

    fn report(&mut self, mut error: Error) -> Result<()> {
        if error.code == code::CANCELLED {
            error = self.watch.check().err().unwrap_or(error);
        } else if error.code == code::IO {
            // It may name any file: a temporary one, or a neighbour of one that has gone.
            (self.catalog.log)(&error.message);
            error.message = "a table cannot be read; the server's log says why".into();
        }
        self.transaction.fail();
        self.wire.put(error.response("ERROR"))
    }

    fn ready(&mut self) -> Result<()> {
        if !self.transaction.is_open() {
            self.end_transaction();
        }
        for (now, before) in self.settings.reported().zip(self.told.reported()) {
            if now != before {
                let status = ParameterStatus::new(now.0.into(), now.1.into());
                self.wire.put(Reply::ParameterStatus(status))?;
            }
        }
        self.told.clone_from(&self.settings);
        self.wire.put(Reply::ReadyForQuery(ReadyForQuery::new(self.transaction.status())))?;
        self.wire.flush()
    }

    pub fn end_transaction(&mut self) {
        self.settings.end_transaction();
        self.portals.retain(|_, portal| portal.held);
    }

    fn simple(&mut self, text: Rc<str>) -> Result<()> {
        let mut ranges = guest::statements(&text);
        if ranges.is_empty() {
            ranges.push(0..0);
        }
        self.portals.remove("");
        for range in ranges {
            self.watch.allow(self.settings.statement_timeout());
            let statement = Rc::new(Statement::parse(&text, range, &[])?);
            self.check_may_run(&statement.command)?;
            if statement.has_parameters() {
                return Err(Error::new(code::NO_PARAMETER, "a simple query has no parameters"));
            }
            let rows = statement.bind(&[], &Formats::default(), &self.scope())?;
            let mut portal = Portal::new(statement, rows);
            if let Some(columns) = self.columns(&portal.command, portal.rows.as_ref())? {
                self.wire.put(description(Some(&columns), &portal.formats))?;
            }
            self.execute(&mut portal, usize::MAX)?;
        }
        Ok(())
    }

    fn extended(&mut self, message: Message) -> Result<()> {
        match message {
            Message::Parse(parse) => self.parse(parse),
            Message::Bind(bind) => self.bind(bind),
            Message::Describe(it) if it.target_type == TARGET_TYPE_BYTE_STATEMENT => {
                self.describe_statement(&it.name.unwrap_or_default())
            }
            Message::Describe(it) => {
                self.with_portal(it.name.unwrap_or_default(), Self::describe_portal)
            }
            Message::Execute(it) => {
                let limit = if it.max_rows > 0 { it.max_rows as usize } else { usize::MAX };
                self.with_portal(it.name.unwrap_or_default(), |this, portal| {
                    this.check_may_run(&portal.command)?;
                    this.check_promise(portal)?;
                    this.execute(portal, limit)
                })
            }
            Message::Close(it) => {
                let name = it.name.unwrap_or_default();
                match it.target_type {
                    TARGET_TYPE_BYTE_STATEMENT => drop(self.statements.remove(&name)),
                    _ => drop(self.portals.remove(&name)),
                }
                self.wire.put(Reply::CloseComplete(CloseComplete::new()))
            }
            _ => Err(Error::new(code::PROTOCOL, "this message is not expected here")),
        }
    }

    fn parse(&mut self, message: Parse) -> Result<()> {
        let (name, text) = (message.name.unwrap_or_default(), Rc::from(message.query));
        if name.is_empty() {
            self.statements.remove("");
        }
        if self.statements.contains_key(&name) {
            let message = format!("prepared statement {name:?} already exists");
            return Err(Error::new(code::DUPLICATE_STATEMENT, message));
        }
        check_room(self.statements.len(), MOST_STATEMENTS, "prepared statements")?;
        let mut ranges = guest::statements(&text);
        let range = ranges.pop().unwrap_or_default();
        if !ranges.is_empty() {
            let message = "cannot insert multiple commands into a prepared statement";
            return Err(Error::new(code::SYNTAX, message));
        }
        let statement = Statement::parse(&text, range, &message.type_oids)?;
        self.check_may_run(&statement.command)?;
        self.statements.insert(name, Rc::new(statement));
        self.wire.put(Reply::ParseComplete(ParseComplete::new()))
    }

    fn bind(&mut self, message: Bind) -> Result<()> {
        let statement = self.statement(&message.statement_name.unwrap_or_default())?;
        self.check_may_run(&statement.command)?;
        let formats = Formats::new(message.parameter_format_codes, message.parameters.len())?;
        let rows = statement.bind(&message.parameters, &formats, &self.scope())?;
        let mut portal = Portal::new(statement, rows);
        if let Some(columns) = self.columns(&portal.command, portal.rows.as_ref())? {
            portal.formats = Formats::new(message.result_column_format_codes, columns.types.len())?;
        }
        self.open_portal(message.portal_name.unwrap_or_default(), portal)?;
        self.wire.put(Reply::BindComplete(BindComplete::new()))
    }

    fn describe_statement(&mut self, name: &str) -> Result<()> {
        let (statement, scope) = (self.statement(name)?, self.scope());
        let oids = statement.parameter_types(&scope).iter().map(|of| of.oid()).collect();
        let columns = self.columns(&statement.command, statement.outline(&scope)?.as_ref())?;
        self.wire.put(Reply::ParameterDescription(ParameterDescription::new(oids)))?;
        self.describe(&statement, columns, &Formats::default())
    }

    fn describe_portal(&mut self, portal: &mut Portal) -> Result<()> {
        portal.described = true;
        let columns = self.columns(&portal.command, portal.rows.as_ref())?;
        self.describe(&portal.statement, columns, &portal.formats)
    }

    fn describe(
        &mut self,
        statement: &Statement,
        columns: Option<Columns>,
        formats: &Formats,
    ) -> Result<()> {
        self.wire.put(description(columns.as_ref(), formats))?;
        statement.promised.replace(columns.map(|columns| columns.types));
        Ok(())
    }

    /// A file may have been replaced since the client learnt the columns' types.
    fn check_promise(&self, portal: &mut Portal) -> Result<()> {
        if !std::mem::replace(&mut portal.described, true)
            && let Some(promised) = &*portal.statement.promised.borrow()
            && let Some(columns) = self.columns(&portal.command, portal.rows.as_ref())?
            && columns.types != *promised
        {
            return Err(Error::changed_result());
        }
        Ok(())
    }

    fn check_may_run(&self, command: &Command) -> Result<()> {
        if command.ends_failure() { Ok(()) } else { self.transaction.check_not_failed() }
    }

    /// The columns that a command sends, given the rows that were planned for it.
    fn columns(&self, command: &Command, rows: Option<&Rows>) -> Result<Option<Columns>> {
        let rows = match command {
            Command::Declare { .. } => None,
            Command::Fetch { name, .. } => {
                self.portals.get(name).ok_or_else(|| no_portal(name))?.rows.as_ref()
            }
            _ => rows,
        };
        Ok(rows.map(|rows| rows.columns.clone()))
    }

    fn scope(&self) -> Scope<'_> {
        Scope { catalog: &self.catalog, settings: &self.settings, pid: self.pid }
    }

    pub fn statement(&self, name: &str) -> Result<Rc<Statement>> {
        let message = || format!("prepared statement {name:?} does not exist");
        self.statements.get(name).cloned().ok_or_else(|| Error::new(code::NO_STATEMENT, message()))
    }

    pub fn open_portal(&mut self, name: String, portal: Portal) -> Result<()> {
        if !name.is_empty() && self.portals.contains_key(&name) {
            let message = format!("cursor {name:?} already exists");
            return Err(Error::new(code::DUPLICATE_PORTAL, message));
        }
        check_room(self.portals.len(), MOST_PORTALS, "open cursors")?;
        self.portals.insert(name, portal);
        Ok(())
    }

    /// A portal that fails is dropped: its query stops, and it cannot seem to have ended early.
    pub fn with_portal<T>(
        &mut self,
        name: String,
        work: impl FnOnce(&mut Self, &mut Portal) -> Result<T>,
    ) -> Result<T> {
        let mut portal = self.portals.remove(&name).ok_or_else(|| no_portal(&name))?;
        let outcome = work(self, &mut portal)?;
        self.portals.entry(name).or_insert(portal);
        Ok(outcome)
    }
}

pub fn no_portal(name: &str) -> Error {
    Error::new(code::NO_PORTAL, format!("cursor {name:?} does not exist"))
}

fn check_room(count: usize, most: usize, things: &str) -> Result<()> {
    let message = || format!("a connection can have at most {most} {things}");
    if count < most { Ok(()) } else { Err(Error::new(code::LIMIT, message())) }
}
