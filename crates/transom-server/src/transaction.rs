//! A transaction's state. Nothing is written, so all that it can undo is SET.

use pgwire::messages::response::TransactionStatus;

use crate::error::{Error, Result, code};
use crate::settings::Settings;

#[derive(Default)]
pub struct Transaction {
    /// The settings at BEGIN, which has no name, and at each savepoint. Empty until BEGIN.
    marks: Vec<(Option<String>, Settings)>,
    failed: bool,
}

impl Transaction {
    pub fn status(&self) -> TransactionStatus {
        match (self.is_open(), self.failed) {
            (false, _) => TransactionStatus::Idle,
            (true, false) => TransactionStatus::Transaction,
            (true, true) => TransactionStatus::Error,
        }
    }

    pub fn is_open(&self) -> bool {
        !self.marks.is_empty()
    }

    pub fn require(&self, statement: &str) -> Result<()> {
        let message = || format!("{statement} can only be used in transaction blocks");
        self.is_open().then_some(()).ok_or_else(|| Error::new(code::NO_TRANSACTION, message()))
    }

    pub fn fail(&mut self) {
        self.failed = self.is_open();
    }

    pub fn check_not_failed(&self) -> Result<()> {
        let message =
            "current transaction is aborted, commands ignored until end of transaction block";
        if self.failed { Err(Error::new(code::FAILED_TRANSACTION, message)) } else { Ok(()) }
    }

    pub fn begin(&mut self, settings: &Settings) {
        if !self.is_open() {
            self.marks.push((None, settings.clone()));
        }
    }

    /// Returns the tag: a failed transaction is rolled back, whatever was asked.
    pub fn end(&mut self, commit: bool, settings: &mut Settings) -> &'static str {
        let Self { marks, failed } = std::mem::take(self);
        if commit && !failed {
            return "COMMIT";
        }
        if let Some((_, before)) = marks.into_iter().next() {
            *settings = before;
        }
        "ROLLBACK"
    }

    pub fn save(&mut self, name: String, settings: &Settings) -> Result<()> {
        self.require("SAVEPOINT")?;
        self.marks.push((Some(name), settings.clone()));
        Ok(())
    }

    pub fn release(&mut self, name: &str) -> Result<()> {
        self.marks.truncate(self.find(name)?);
        Ok(())
    }

    pub fn roll_back_to(&mut self, name: &str, settings: &mut Settings) -> Result<()> {
        let index = self.find(name)?;
        self.marks.truncate(index + 1);
        (*settings, self.failed) = (self.marks[index].1.clone(), false);
        Ok(())
    }

    fn find(&self, name: &str) -> Result<usize> {
        self.require("a savepoint")?;
        let index = self.marks.iter().rposition(|(own, _)| own.as_deref() == Some(name));
        let message = || format!("savepoint {name:?} does not exist");
        index.ok_or_else(|| Error::new(code::NO_SAVEPOINT, message()))
    }
}
