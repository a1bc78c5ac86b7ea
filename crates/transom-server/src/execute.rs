//! Carries out a command.

use pgwire::messages::PgWireBackendMessage as Reply;
use pgwire::messages::extendedquery::PortalSuspended;
use pgwire::messages::response::{CommandComplete, EmptyQueryResponse};

use crate::command::Command;
use crate::connection::{Connection, no_portal};
use crate::error::Result;
use crate::rows::Formats;
use crate::statement::Portal;

impl Connection {
    /// Sends up to `limit` rows of a query, and says whether it is complete.
    pub fn execute(&mut self, portal: &mut Portal, limit: usize) -> Result<()> {
        let tag = match portal.command.clone() {
            Command::Empty => {
                return self.wire.put(Reply::EmptyQueryResponse(EmptyQueryResponse::new()));
            }
            command @ (Command::Query | Command::Show(_)) => {
                let sent = self.send(portal, limit, &portal.formats.clone())?;
                if sent == limit {
                    return self.wire.put(Reply::PortalSuspended(PortalSuspended::new()));
                }
                match command {
                    Command::Query => format!("SELECT {sent}"),
                    _ => "SHOW".into(),
                }
            }
            Command::Fetch { name, count } => {
                let send = |this: &mut Self, cursor: &mut Portal| {
                    this.send(cursor, count, &portal.formats)
                };
                format!("FETCH {}", self.with_portal(name, send)?)
            }
            Command::Move { name, count } => {
                let skip = |this: &mut Self, cursor: &mut Portal| {
                    cursor.rows.as_mut().map_or(Ok(0), |rows| rows.skip(count, &this.watch))
                };
                format!("MOVE {}", self.with_portal(name, skip)?)
            }
            Command::Declare { name, held } => {
                if !held {
                    self.transaction.require("DECLARE CURSOR")?;
                }
                let cursor = Portal::new(portal.statement.clone(), portal.rows.take());
                self.open_portal(name, Portal { command: Command::Query, held, ..cursor })?;
                "DECLARE CURSOR".into()
            }
            command => self.change_state(command)?.into(),
        };
        self.wire.put(Reply::CommandComplete(CommandComplete::new(tag)))
    }

    fn send(&mut self, portal: &mut Portal, limit: usize, formats: &Formats) -> Result<usize> {
        let rows = portal.rows.as_mut();
        rows.map_or(Ok(0), |rows| rows.send(limit, formats, &mut self.wire, &self.watch))
    }

    /// Returns the command's tag.
    fn change_state(&mut self, command: Command) -> Result<&'static str> {
        let Self { settings, transaction, .. } = self;
        match command {
            Command::Set { name, value, local } => {
                settings.set(&name, value.as_deref(), local).and(Ok("SET"))
            }
            Command::Reset(name) if name == "all" => {
                settings.reset_all();
                Ok("RESET")
            }
            Command::Reset(name) => settings.set(&name, None, false).and(Ok("RESET")),
            Command::Begin => {
                transaction.begin(settings);
                Ok("BEGIN")
            }
            Command::Commit | Command::Rollback => {
                let tag = transaction.end(matches!(command, Command::Commit), settings);
                self.end_transaction();
                Ok(tag)
            }
            Command::Savepoint(name) => transaction.save(name, settings).and(Ok("SAVEPOINT")),
            Command::Release(name) => transaction.release(&name).and(Ok("RELEASE")),
            Command::RollbackTo(name) => {
                transaction.roll_back_to(&name, settings).and(Ok("ROLLBACK"))
            }
            Command::Close(Some(name)) => {
                self.portals.remove(&name).map(|_| "CLOSE CURSOR").ok_or_else(|| no_portal(&name))
            }
            Command::Close(None) => {
                self.portals.clear();
                Ok("CLOSE CURSOR ALL")
            }
            Command::Deallocate(Some(name)) => {
                self.statement(&name)?;
                self.statements.remove(&name);
                Ok("DEALLOCATE")
            }
            Command::Deallocate(None) => {
                self.statements.clear();
                Ok("DEALLOCATE ALL")
            }
            Command::Discard => {
                settings.reset_all();
                self.statements.clear();
                self.portals.clear();
                Ok("DISCARD ALL")
            }
            Command::Nothing(tag) => Ok(tag),
            _ => unreachable!("a command that has rows is not given here"),
        }
    }
}
