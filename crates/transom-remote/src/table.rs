//! A database's table, as DataFusion plans with it.

use std::slice;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{DFSchema, Result, plan_err};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{Expr, LogicalPlan, TableType};
use datafusion::physical_plan::ExecutionPlan;

use crate::Database;
use crate::database::TableName;
use crate::error::misuse;

#[derive(Debug)]
pub(crate) struct Description {
    pub columns: Vec<Column>,
    pub rows: f64,
}

#[derive(Debug)]
pub(crate) struct Column {
    pub name: String,
    pub data_type: DataType,
    /// Reads it from the table `t`, as a value that compares as Transom's does.
    pub sql: String,
    /// About how many values it has.
    pub distinct: Option<f64>,
    /// Whether a value may be too long for the server to sort by all of it.
    pub is_long: bool,
    /// Why it cannot be read.
    pub fault: Option<String>,
}

impl Column {
    pub fn new(name: &str, data_type: DataType, sql: String) -> Self {
        Self { name: name.to_owned(), data_type, sql, distinct: None, is_long: false, fault: None }
    }
}

/// Only a session that has a [`Placer`](crate::Placer) can read it.
#[derive(Clone, Debug)]
pub struct RemoteTable {
    pub(crate) database: Arc<Database>,
    pub(crate) name: TableName,
    pub(crate) description: Arc<Description>,
    schema: SchemaRef,
}

impl RemoteTable {
    pub(crate) fn new(
        database: Arc<Database>,
        name: TableName,
        description: Arc<Description>,
    ) -> Self {
        let fields =
            description.columns.iter().map(|it| Field::new(&it.name, it.data_type.clone(), true));
        let schema = Schema::new(Vec::from_iter(fields)).into();
        Self { database, name, description, schema }
    }

    /// Fails if the SQL for one of these columns, which came from a scan of its values, no longer
    /// reads it right.
    pub(crate) async fn check_current(&self, columns: &DFSchema) -> crate::Result<()> {
        let Some(now) = self.database.table(slice::from_ref(&self.name.table)).await? else {
            return Ok(());
        };
        let reading = |table: &Self, name: &str| {
            let column = table.description.columns.iter().find(|column| column.name == name)?;
            Some((column.data_type.clone(), column.sql.clone(), column.fault.clone()))
        };
        match columns
            .fields()
            .iter()
            .map(|field| field.name())
            .find(|name| reading(self, name) != reading(&now, name))
        {
            Some(name) => misuse!(
                "the type of {}.{name} has changed; make the query or its view again",
                self.name.table
            ),
            None => Ok(()),
        }
    }

    /// The table that a plan scans.
    pub(crate) fn of(plan: &LogicalPlan) -> Option<Self> {
        let LogicalPlan::TableScan(scan) = plan else { return None };
        source_as_provider(&scan.source).ok()?.downcast_ref().cloned()
    }
}

#[async_trait]
impl TableProvider for RemoteTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        _: &dyn Session,
        _: Option<&[usize]>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        plan_err!("{}.{} cannot be read here", self.database.name(), self.name.table)
    }
}
