//! A query over rows that are still arriving.

use std::cell::RefCell;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use transom_files::Feed;

use super::steps::Steps;
use crate::catalog::{Entry, Opened};
use crate::frame::Frame;
use crate::{Error, Result, Session, cells};

/// How long a wait for rows goes on before it looks for an interrupt.
const PATIENCE: Duration = Duration::from_millis(50);

/// The result of a query over a stream. Each item waits for rows that no later input can change.
/// It ends with the stream, or after an error.
pub struct Follow {
    session: Session,
    steps: Steps,
    feed: Option<Feed>,
}

#[derive(Clone, Debug)]
pub struct Followed {
    /// Rows that have become final, in the order in which they arrived.
    pub rows: RecordBatch,
    /// A message for each row that was left out, because it was bad or came too late.
    pub left_out: Vec<String>,
}

impl Session {
    /// Runs a query over CSV or JSON Lines from standard input, a pipe or a growing file. This call
    /// waits for the first rows, which settle the columns' types.
    pub fn follow(&self, query: &str) -> Result<Follow> {
        let feed = RefCell::new(None::<Feed>);
        let open = |entry: &Entry| {
            let Entry::Files(files) = entry else {
                return Err(Error::query("only a file or standard input can be followed"));
            };
            let mut feed = feed.borrow_mut();
            if feed.is_some() {
                return Err(Error::query(
                    "a query that follows a stream names it once, and no other table",
                ));
            }
            let opened = Feed::open(Path::new(&files.path), &files.options, self.file_context())?;
            Ok(Opened::Frame(Arc::new(Frame::new(&feed.insert(opened).schema(), Vec::new())?)))
        };
        let planned = self.plan_query(query, &open)?;
        let steps = Steps::new(self, &planned)?;
        Ok(Follow { session: self.clone(), steps, feed: feed.into_inner() })
    }
}

impl Follow {
    pub fn schema(&self) -> SchemaRef {
        self.steps.schema.clone()
    }

    fn advance(&mut self, feed: &mut Feed) -> Result<Followed> {
        self.session.run(async { Ok(()) })?;
        let ((rows, mut left_out), steps) = (feed.next_rows(PATIENCE)?, &mut self.steps);
        let slots =
            (0..rows.num_rows()).map(|_| steps.store.insert()).collect::<Result<Vec<_>, _>>()?;
        for (column, values) in steps.conform(&rows)?.iter().enumerate() {
            steps.store.write(column, &slots, values)?;
        }
        let mut late = Vec::new();
        steps.run(|windows, store| {
            windows.advance(store, feed.has_ended()).map(|slots| late.extend(slots))
        })?;

        let columns = Vec::from_iter(0..steps.input.fields().len());
        let values =
            super::batch(&steps.input, steps.store.take_all(&columns, &late)?, late.len())?;
        for (&slot, values) in late.iter().zip(cells(&values)?) {
            let values: Vec<_> = values.into_iter().map(Option::unwrap_or_default).collect();
            left_out.push(format!(
                "row {} ({}) came after results that it belongs to were written",
                steps.store.arrival(slot) + 1,
                values.join(", ")
            ));
        }
        let rows = steps.result_rows(&steps.in_table_order(steps.store.entered(steps.level)))?;
        steps.store.delete_passed();
        steps.commit();
        Ok(Followed { rows, left_out })
    }
}

impl Iterator for Follow {
    type Item = Result<Followed>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let mut feed = self.feed.take()?;
            let outcome = Error::contain(|| self.advance(&mut feed));
            self.feed = (outcome.is_ok() && !feed.has_ended()).then_some(feed);
            if !outcome.as_ref().is_ok_and(|new| new.rows.num_rows() + new.left_out.len() == 0) {
                return Some(outcome);
            }
        }
    }
}
