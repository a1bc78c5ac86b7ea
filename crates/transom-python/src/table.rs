//! `transom.Table`.

use std::path::PathBuf;

use arrow::ffi::FFI_ArrowSchema;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};
use transom::Format;
use transom::operators::{Aggregate, LagLead, Rank};

use crate::builder::{operand, operands, orders};
use crate::error::{call, error};
use crate::live::Live;
use crate::operators::{self, Outcome, Several, list};
use crate::stream;
use crate::update_by::UpdateByOperation;

/// Rows that are computed each time they are asked for.
///
/// Over files and data frames they come in input order, unless the query orders them.
#[pyclass(module = "transom", frozen, subclass)]
pub struct Table(pub transom::Table);

#[pymethods]
impl Table {
    /// The names of the columns.
    #[getter]
    fn columns(&self, py: Python) -> PyResult<Vec<String>> {
        let schema = call(py, || self.0.schema())?;
        Ok(schema.fields().iter().map(|field| field.name().clone()).collect())
    }

    /// What there is to know of how the table's files were read, such as rows that were dropped.
    #[getter]
    fn notes(&self, py: Python) -> PyResult<Vec<String>> {
        call(py, || self.0.notes())
    }

    /// Computes the rows as a pyarrow table.
    fn to_arrow<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        Self::collect_into(this, "pyarrow", "table")
    }

    /// Computes the rows as a pandas data frame. This needs pyarrow.
    fn to_pandas<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        this.py().import("transom._pandas")?.call_method1("to_pandas", (Self::to_arrow(this)?,))
    }

    /// Computes the rows as a Polars data frame.
    fn to_polars<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        Self::collect_into(this, "polars", "DataFrame")
    }

    /// Saves the rows, and returns their number. The file appears whole or not at all.
    ///
    /// `format` is csv, tsv, jsonl, parquet, arrow or xlsx; by default the path's extension.
    #[pyo3(signature = (path, *, format=None))]
    fn write(&self, py: Python, path: PathBuf, format: Option<&str>) -> PyResult<u64> {
        let format = format.map_or_else(|| Format::of_path(&path), str::parse).map_err(error)?;
        call(py, || self.0.write_as(path, format))
    }

    /// Keeps the rows in an attached database, as "database.table" or "database.schema.table", and
    /// returns their number. With `view`, it keeps the query instead.
    #[pyo3(signature = (name, *, replace=false, view=false))]
    fn store(&self, py: Python, name: &str, replace: bool, view: bool) -> PyResult<u64> {
        call(py, || self.0.store(name, transom::Store { replace, view }))
    }

    /// Adds the chosen of row_number, rank, dense_rank, cume_dist and, with `quantiles`, ntile.
    ///
    /// Every operator takes partition_by, order_by, descending, keep and notes.
    #[pyo3(signature = (
        *, row_number=false, rank=false, dense_rank=false, cume_dist=false, quantiles=None, **common
    ))]
    fn rank<'py>(
        this: &Bound<'py, Self>,
        row_number: bool,
        rank: bool,
        dense_rank: bool,
        cume_dist: bool,
        quantiles: Option<i64>,
        common: Option<&Bound<PyDict>>,
    ) -> PyResult<Bound<'py, Outcome>> {
        let common = operators::common(common)?;
        let rank = Rank { common, row_number, rank, dense_rank, cume_dist, quantiles };
        Outcome::of(this, |table| table.rank(&rank))
    }

    /// Adds `<column>_<function>` for each of count, max, min, sum, mean, first_value, last_value
    /// that is named.
    ///
    /// `frame` is "partition", "rows" or "range". `start` and `end` are "unbounded", "current row",
    /// or an offset such as "9 preceding" or "30 days following".
    #[pyo3(signature = (*, columns, functions, frame="partition", start=None, end=None, **common))]
    fn aggregate<'py>(
        this: &Bound<'py, Self>,
        columns: Several<String>,
        functions: Several<String>,
        frame: &str,
        start: Option<&str>,
        end: Option<&str>,
        common: Option<&Bound<PyDict>>,
    ) -> PyResult<Bound<'py, Outcome>> {
        let common = operators::common(common)?;
        Outcome::of(this, |table| {
            table.aggregate(&Aggregate {
                common,
                columns: list(columns),
                functions: list(functions).iter().map(|f| f.parse()).collect::<Result<_, _>>()?,
                frame: frame.parse()?,
                start: start.map(str::parse).transpose()?,
                end: end.map(str::parse).transpose()?,
            })
        })
    }

    /// Adds `<column>_lag_<n>` and `<column>_lead_<n>`: the value n rows earlier or later.
    #[pyo3(signature = (*, columns, lag=None, lead=None, **common))]
    fn lag_lead<'py>(
        this: &Bound<'py, Self>,
        columns: Several<String>,
        lag: Option<Several<i64>>,
        lead: Option<Several<i64>>,
        common: Option<&Bound<PyDict>>,
    ) -> PyResult<Bound<'py, Outcome>> {
        let [lag, lead] = [lag, lead].map(|offsets| offsets.map(list).unwrap_or_default());
        let common = operators::common(common)?;
        let lag_lead = LagLead { common, columns: list(columns), lag, lead };
        Outcome::of(this, |table| table.lag_lead(&lag_lead))
    }

    /// A table of just these columns: expressions or names.
    fn select(&self, columns: &Bound<PyAny>) -> PyResult<Self> {
        let exprs = operands(columns)?;
        call(columns.py(), || self.0.select(exprs)).map(Self)
    }

    /// Adds columns. One with the name of a column takes its place.
    fn add_columns(&self, columns: &Bound<PyAny>) -> PyResult<Self> {
        let exprs = operands(columns)?;
        call(columns.py(), || self.0.add_columns(exprs)).map(Self)
    }

    /// Keeps the rows where the condition is true. It changes no value that a window gave.
    fn filter(&self, condition: &Bound<PyAny>) -> PyResult<Self> {
        let expr = operand(condition)?;
        call(condition.py(), || self.0.filter(expr)).map(Self)
    }

    /// Orders the rows.
    fn sort_by(&self, keys: &Bound<PyAny>) -> PyResult<Self> {
        let orders = orders(keys)?;
        call(keys.py(), || self.0.sort_by(orders)).map(Self)
    }

    /// One row for each combination of the keys: those, and then the aggregates.
    fn aggregate_by(&self, keys: &Bound<PyAny>, aggregates: &Bound<PyAny>) -> PyResult<Self> {
        let (py, keys, aggregates) = (keys.py(), operands(keys)?, operands(aggregates)?);
        call(py, || self.0.aggregate_by(keys, aggregates)).map(Self)
    }

    /// Pairs each row with the rows of `other` that meet a condition, and adds `columns`. In both,
    /// `joined(name)` is a column of `other`.
    fn inner_join(
        &self,
        other: &Self,
        columns: &Bound<PyAny>,
        on: &Bound<PyAny>,
    ) -> PyResult<Self> {
        let (py, columns, on) = (on.py(), operands(columns)?, operand(on)?);
        call(py, || self.0.inner_join(&other.0, columns, on)).map(Self)
    }

    /// As `inner_join`, and keeps with nulls a row that has no match.
    fn left_outer_join(
        &self,
        other: &Self,
        columns: &Bound<PyAny>,
        on: &Bound<PyAny>,
    ) -> PyResult<Self> {
        let (py, columns, on) = (on.py(), operands(columns)?, operand(on)?);
        call(py, || self.0.left_outer_join(&other.0, columns, on)).map(Self)
    }

    /// The first rows.
    fn take(&self, py: Python, rows: u64) -> PyResult<Self> {
        call(py, || self.0.take(rows)).map(Self)
    }

    /// Runs the query, and yields each row as a dict. This needs pyarrow.
    fn stream<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        this.py().import("transom._rows")?.call_method1("rows", (this,))
    }

    /// Keeps every row, in order, and adds the columns of operations from `transom.updateby`.
    #[pyo3(signature = (ops, by=None))]
    fn update_by(
        &self,
        py: Python,
        ops: Several<UpdateByOperation>,
        by: Option<Several<String>>,
    ) -> PyResult<Self> {
        let (operations, by) =
            (list(ops).into_iter().map(|op| op.0), by.map(list).unwrap_or_default());
        call(py, || self.0.update_by(operations, by)).map(Self)
    }

    /// The result, kept up to date as rows are appended, upserted and deleted.
    ///
    /// `key` names the column or columns that tell one row from another. With none, rows can only
    /// be appended.
    #[pyo3(signature = (key=None))]
    fn live(&self, py: Python, key: Option<Several<String>>) -> PyResult<Live> {
        call(py, || self.0.live(key.map(list).unwrap_or_default())).map(|live| Live(live.into()))
    }

    fn _repr_html_(&self, py: Python) -> PyResult<String> {
        call(py, || self.0.to_html(20))
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let schema = FFI_ArrowSchema::try_from(&*call(py, || self.0.schema())?).map_err(error)?;
        PyCapsule::new_with_value(py, schema, c"arrow_schema")
    }

    /// The protocol lets a producer keep its own types, and the reader then casts.
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        drop(requested_schema);
        stream::export(py, &self.0)
    }

    fn __repr__(&self, py: Python) -> String {
        let column =
            |f: &arrow::datatypes::FieldRef| format!("\n  {}: {}", f.name(), f.data_type());
        match py.detach(|| self.0.schema()) {
            Ok(schema) => {
                format!("transom.Table{}", String::from_iter(schema.fields().iter().map(column)))
            }
            Err(error) => format!("transom.Table ({})", error.message()),
        }
    }
}

impl Table {
    /// Computes every row before `library` sees one, so that any failure is a `transom.Error`.
    fn collect_into<'py>(
        this: &Bound<'py, Self>,
        library: &str,
        constructor: &str,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, table) = (this.py(), &this.get().0);
        let constructor = py.import(library)?.getattr(constructor)?;
        constructor.call1((Self(call(py, || table.materialize())?),))
    }
}
