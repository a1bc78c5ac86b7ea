//! What is to be written.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use datafusion::execution::SendableRecordBatchStream;

use crate::batches::Batches;
use crate::{Beside, Format, Mixed, Result, names};

/// A stream of batches, or computed columns [`Beside`] those of a file.
pub enum Rows {
    Stream(SendableRecordBatchStream),
    Beside(Beside, SendableRecordBatchStream),
}

impl From<SendableRecordBatchStream> for Rows {
    fn from(stream: SendableRecordBatchStream) -> Self {
        Self::Stream(stream)
    }
}

/// Rows made ready for one format.
pub(super) struct Output {
    pub schema: SchemaRef,
    /// Set if some columns are to be copied: the stored ones. The others are in `batches`.
    pub copying: Option<Beside>,
    pub batches: Batches,
}

impl Rows {
    pub(super) fn into_output(self, format: Format) -> Result<Output> {
        let (schema, copying, stream) = match self {
            Self::Stream(stream) => (stream.schema(), None, stream),
            Self::Beside(beside, computed) if beside.copies_to(format) => {
                let (copying, rest) = beside.split_for(format, &computed.schema());
                (beside.schema(&computed.schema()), Some(copying), rest.stream(computed)?)
            }
            Self::Beside(beside, computed) => {
                (beside.schema(&computed.schema()), None, beside.stream(computed)?)
            }
        };
        // Readers of most formats refuse a name that recurs, or lose one of its columns.
        let names: Vec<_> = schema.fields().iter().map(|field| field.name().clone()).collect();
        let fields = schema.fields().iter().zip(names::make_unique(&names));
        let fields: Vec<_> =
            fields.map(|(field, name)| Mixed::unmark(field).with_name(name)).collect();
        Ok(Output { schema: Arc::new(Schema::new(fields)), copying, batches: Batches::new(stream) })
    }
}
