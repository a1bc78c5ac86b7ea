//! A session, and the way from SQL text to a plan.

use std::cell::Cell;
use std::sync::Arc;
use std::thread::available_parallelism;

use chrono::SubsecRound;
use datafusion::catalog::{
    CatalogProvider, CatalogProviderList, MemoryCatalogProvider, MemoryCatalogProviderList,
    MemorySchemaProvider, SchemaProvider, TableProvider,
};
use datafusion::common::{DataFusionError, SchemaError};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionState, SessionStateBuilder, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::prelude::SessionConfig;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{ObjectName, ObjectNamePart};
use transom_files::{FileTable, Progress, ReadOptions};
use transom_remote::{FetchPlanner, Hints, Placer, Sources};

use crate::catalog::{Catalog, Entry, Opened};
use crate::driver::Driver;
use crate::folding::Folding;
use crate::frame::{Frame, SliceFrames};
use crate::names::Names;
use crate::options::MOST_THREADS;
use crate::sort::SortOnCore;
use crate::source::Files;
use crate::{
    Error, Options, Result, Source, Table, databases, memory, script, statement, text_order,
};

const MOST_NESTED_VIEWS: usize = 32;

/// Named tables, and the threads and memory that queries over them share.
///
/// Every method blocks. Clones are cheap, share everything, and may be used from any thread.
#[derive(Clone)]
pub struct Session(Arc<Shared>);

struct Shared {
    /// Functions, rules and settings. It holds no table: each statement brings its own.
    state: SessionState,
    task: Arc<TaskContext>,
    catalog: Catalog,
    sources: Arc<Sources>,
    driver: Driver,
    context: transom_core::Context,
    files: transom_files::Context,
    read: ReadOptions,
}

/// A statement that has been planned, but not yet optimised.
#[derive(Clone)]
pub(crate) struct Planned {
    pub plan: LogicalPlan,
    /// Fixes `now()` at the time of planning.
    pub state: Arc<SessionState>,
    pub files: Vec<Arc<FileTable>>,
}

impl Planned {
    pub fn hinted(self, hints: &Hints, session: &Session) -> Result<Self> {
        Ok(Self { plan: hints.apply(self.plan, session.sources())?, ..self })
    }
}

impl Session {
    /// A session with the default [`Options`].
    pub fn new() -> Result<Self> {
        Self::with_options(Options::default())
    }

    pub fn with_options(options: Options) -> Result<Self> {
        let cores = || available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
        let threads = options.threads.unwrap_or_else(cores);
        if !(1..=MOST_THREADS).contains(&threads) {
            return Err(Error::query(format!("threads must be from 1 to {MOST_THREADS}")));
        }
        let context = transom_core::Context::with_threads(threads)?;
        let files = transom_files::Context {
            pool: context.pool.clone(),
            memory: options.memory.or(*memory::DEFAULT_LIMIT),
            ..Default::default()
        };
        let sources = Arc::new(Sources::default());
        let state = new_state(context.clone(), options.memory, sources.clone())?;
        Ok(Self(Arc::new(Shared {
            task: state.task_ctx(),
            state,
            catalog: Catalog::default(),
            sources,
            driver: Driver::new(threads, options.interrupt)?,
            context,
            files,
            read: options.read,
        })))
    }

    /// Names a table, in place of any earlier one of that name. Tables that [`sql`](Self::sql) has
    /// already returned keep the rows that they were made from.
    pub fn register(&self, name: &str, source: impl Into<Source>) -> Result<()> {
        self.catalog().insert(name, self.entry(source.into())?);
        Ok(())
    }

    /// The table that was registered as `name`, or one of a database, such as `pg.orders`.
    pub fn table(&self, name: &str) -> Result<Table> {
        let entry = self.catalog().named(name).map(|(_, entry)| entry).or_else(|unknown| {
            // It is opened anew for each query, since its columns may change.
            self.database_table(&databases::parts(name).unwrap_or_default())?.ok_or(unknown)?;
            Ok::<_, Error>(Entry::Query(format!("SELECT * FROM {name}").into()))
        });
        Ok(Table::stored(self, entry?))
    }

    /// A table of `source`, which is given no name.
    pub fn read(&self, source: impl Into<Source>) -> Result<Table> {
        Ok(Table::stored(self, self.entry(source.into())?))
    }

    /// Checks and plans a query, which runs when its rows are asked for.
    ///
    /// `CREATE TABLE`, `CREATE VIEW`, `INSERT` and `DROP` take effect at once, and give a table
    /// with no columns. Of several statements, the last one's table is returned.
    pub fn sql(&self, text: &str) -> Result<Table> {
        let last = self.script(text).try_fold(None, |_, table| table.map(Some))?;
        last.ok_or_else(|| Error::query("there is no SQL to run"))
    }

    /// As [`sql`](Self::sql), for each statement in turn as the iterator reaches it.
    pub fn script<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Result<Table>> + 'a {
        script::statements(text).into_iter().map(move |range| {
            let table = Error::contain(|| statement::execute(self, &text[range.clone()]));
            table.map_err(|error| error.shown_in(text, range))
        })
    }

    /// How files are read, unless a [`Source`] has options of its own.
    pub fn read_options(&self) -> &ReadOptions {
        &self.0.read
    }

    /// Counts the bytes read from files and the rows written, for another thread to show.
    pub fn progress(&self) -> Arc<Progress> {
        self.0.files.progress.clone()
    }

    /// Plans a query of our own making, over these tables and no others.
    pub(crate) fn query_over(&self, tables: &[(&str, Opened)], query: &str) -> Result<Table> {
        let open = |name: &ObjectName| match tables.iter().find(|(own, _)| *own == name.to_string())
        {
            Some((own, table)) => Ok((own.to_string(), table.clone())),
            None => Err(Error::query(format!("the table {name} cannot be read here"))),
        };
        Error::contain(|| {
            let mut statement = parse(query)?;
            let names = Names::resolve(&mut statement, &open)?;
            Table::planned(self, self.plan_resolved(statement, &names)?)
        })
    }

    /// Plans a user's query, with tables that `open` makes of the ones that it names.
    pub(crate) fn plan_query(
        &self,
        query: &str,
        open: &dyn Fn(&Entry) -> Result<Opened>,
    ) -> Result<Planned> {
        let planned = Error::contain(|| {
            let (mut statement, hints) = parse_with_context(query)?;
            let open = |name: &ObjectName| {
                self.find(name).and_then(|(name, entry)| Ok((name, open(&entry)?)))
            };
            let names = Names::resolve(&mut statement, &open)?;
            self.plan_resolved(statement, &names)?.hinted(&hints, self)
        });
        planned.map_err(|error| error.shown_in(query, 0..query.len()))
    }

    /// Opens a view whose text was kept.
    pub(crate) fn view(&self, text: &str) -> Result<Opened> {
        thread_local!(static DEPTH: Cell<usize> = const { Cell::new(0) });
        if DEPTH.get() >= MOST_NESTED_VIEWS {
            return Err(Error::query("a view uses itself, or views are nested too deeply"));
        }
        DEPTH.set(DEPTH.get() + 1);
        let planned =
            self.plan_query(text.trim_end().trim_end_matches(';'), &|entry| entry.open(self));
        DEPTH.set(DEPTH.get() - 1);
        planned.map(|Planned { plan, files, .. }| Opened::view(plan, files))
    }

    pub(crate) fn plan(&self, mut statement: Statement, hints: &Hints) -> Result<Planned> {
        let open = |name: &ObjectName| {
            self.find(name).and_then(|(name, entry)| Ok((name, entry.open(self)?)))
        };
        let names = Names::resolve(&mut statement, &open)?;
        self.catalog().retain_paths(|path| names.tables.contains_key(path));
        self.plan_resolved(statement, &names)?.hinted(hints, self)
    }

    pub(crate) fn plan_resolved(&self, statement: Statement, names: &Names) -> Result<Planned> {
        let tables = names.tables.iter().map(|(name, table)| (name, table.provider()));
        let state = Arc::new(self.state_with(tables)?);
        let files: Vec<_> = names.tables.values().flat_map(Opened::files).cloned().collect();
        let explain = |error: Error| {
            let about_text = ["Utf8", "text"].iter().any(|word| error.message().contains(word));
            let mut causes =
                files.iter().filter_map(|file| text_order::why_text(&statement.to_string(), file));
            match causes.next().filter(|_| about_text) {
                Some(cause) => Error::query(format!("{}\n{cause}", error.message())),
                None => error,
            }
        };
        let plan = match self.plan_folded(&statement, names) {
            Some(plan) => plan,
            None => self.plan_in(&state, statement.clone(), names).map_err(explain)?,
        };
        Ok(Planned { plan, state, files })
    }

    /// The quick way to plan a statement that reads one very wide file.
    fn plan_folded(&self, statement: &Statement, names: &Names) -> Option<LogicalPlan> {
        let (name, Opened::File(file)) =
            names.tables.iter().next().filter(|_| names.tables.len() == 1)?
        else {
            return None;
        };
        let folding = Folding::of(statement, file.clone())?;
        let state = self.state_with([(name, folding.folded.clone())]).ok()?;
        folding.unfold(&self.plan_in(&state, statement.clone(), names).ok()?)
    }

    fn plan_in(
        &self,
        state: &SessionState,
        statement: Statement,
        names: &Names,
    ) -> Result<LogicalPlan> {
        self.run(async {
            transom_dialect::plan(statement, state).await.map_err(|error| locate(error, names))
        })
    }

    /// A state that knows just these tables, so that statements on other threads cannot disturb it.
    fn state_with<'a>(
        &self,
        tables: impl IntoIterator<Item = (&'a String, Arc<dyn TableProvider>)>,
    ) -> Result<SessionState> {
        let mut state = self.0.state.clone();
        let defaults = &state.config_options().catalog;
        let schema = MemorySchemaProvider::new();
        for (name, table) in tables {
            schema.register_table(name.clone(), table)?;
        }
        let catalog = MemoryCatalogProvider::new();
        catalog.register_schema(&defaults.default_schema, Arc::new(schema))?;
        let catalogs = MemoryCatalogProviderList::new();
        catalogs.register_catalog(defaults.default_catalog.clone(), Arc::new(catalog));
        state.register_catalog_list(Arc::new(catalogs));
        state.mark_start_execution();
        // As in PostgreSQL, and so that any database can keep `now()`.
        let start = &mut state.execution_props_mut().query_execution_start_time;
        *start = start.map(|time| time.trunc_subsecs(6));
        Ok(state)
    }

    /// Finds what SQL calls `name`: a registered table, a database's, or a quoted path or `stdin`.
    pub(crate) fn find(&self, name: &ObjectName) -> Result<(String, Entry)> {
        let [ObjectNamePart::Identifier(part)] = &name.0[..] else {
            let parts = Vec::from_iter(
                name.0.iter().filter_map(|part| Some(part.as_ident()?.value.clone())),
            );
            if let Some(table) = self.database_table(&parts)? {
                return Ok((name.to_string(), Entry::Opened(table)));
            }
            let hint = format!("to read a file, put its path in single quotes: '{name}'");
            return Err(Error::query(format!("no table named {name}; {hint}")));
        };
        let path = match part.quote_style {
            Some('\'') => Some(part.value.as_str()),
            Some(_) => Some(part.value.as_str()).filter(|name| name.contains(['.', '/'])),
            None => part.value.eq_ignore_ascii_case("stdin").then_some("-"),
        };
        self.catalog().named(&part.value).or_else(|unknown| {
            let path = path.ok_or(unknown)?;
            Ok((path.to_owned(), self.catalog().at_path(path, &self.0.read)))
        })
    }

    fn entry(&self, source: Source) -> Result<Entry> {
        match source {
            Source::Batches(schema, batches) => {
                Ok(Entry::Opened(Opened::Frame(Arc::new(Frame::new(&schema, batches)?))))
            }
            Source::Path(path, options) => {
                let files = Files::new(path, options.map_or_else(|| self.0.read.clone(), |o| *o));
                if files.is_missing() {
                    // Fails now rather than at the first query, and in the reader's words.
                    files.open(&files.options, self)?;
                }
                Ok(Entry::Files(Arc::new(files)))
            }
            Source::Table(table) => Ok(table.entry()),
        }
    }

    pub(crate) fn run<T: Send>(&self, work: impl Future<Output = Result<T>> + Send) -> Result<T> {
        self.0.driver.run(work)
    }

    pub(crate) fn catalog(&self) -> &Catalog {
        &self.0.catalog
    }

    pub(crate) fn sources(&self) -> &Sources {
        &self.0.sources
    }

    pub(crate) fn task_context(&self) -> Arc<TaskContext> {
        self.0.task.clone()
    }

    pub(crate) fn core_context(&self) -> &transom_core::Context {
        &self.0.context
    }

    pub(crate) fn file_context(&self) -> &transom_files::Context {
        &self.0.files
    }
}

impl std::fmt::Debug for Session {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Session").field("tables", &self.catalog().tables().keys()).finish()
    }
}

fn new_state(
    context: transom_core::Context,
    limit: Option<usize>,
    sources: Arc<Sources>,
) -> Result<SessionState> {
    let mut runtime = RuntimeEnvBuilder::new();
    if let Some(pool) = memory::pool(limit) {
        runtime = runtime.with_memory_pool(pool);
    }
    let mut rules = PhysicalOptimizer::new().rules;
    rules.insert(0, Arc::new(SliceFrames));
    rules.push(Arc::new(SortOnCore(context.clone())));
    let builder = SessionStateBuilder::new()
        .with_config(SessionConfig::new().with_target_partitions(context.threads()))
        .with_runtime_env(runtime.build_arc()?)
        .with_default_features()
        .with_physical_optimizer_rules(rules);
    let extension_planners = vec![Arc::new(FetchPlanner) as _];
    let settings = transom_sql::Settings { context, extension_planners, ..Default::default() };
    let mut builder = transom_dialect::with_dialect(builder, settings);
    let inner = builder.query_planner().take().expect("the dialect brings a planner");
    Ok(builder.with_query_planner(Arc::new(Placer { sources, inner })).build())
}

/// Parses one statement, which may end in a CONTEXT clause.
pub(crate) fn parse_with_context(text: &str) -> Result<(Statement, Hints)> {
    let tokens = script::tokens_if_mentions(text, "context");
    let Some((start, hints)) = Hints::ending(&tokens)? else {
        return Ok((parse(text)?, Hints::default()));
    };
    Ok((parse(&text[..script::Cursor::new(text).seek(tokens[start].span.start)])?, hints))
}

/// Parses one statement.
fn parse(text: &str) -> Result<Statement> {
    let mut statements = transom_dialect::parse(text)?;
    if statements.len() > 1 {
        return Err(Error::query("only one statement can be given here"));
    }
    statements.pop().ok_or_else(|| Error::query("there is no SQL to run"))
}

/// Gives an error about a column the place where the statement names it.
fn locate(error: DataFusionError, names: &Names) -> Error {
    let DataFusionError::SchemaError(cause, _) = error.find_root() else { return error.into() };
    let (SchemaError::FieldNotFound { field, .. } | SchemaError::AmbiguousReference { field }) =
        &**cause
    else {
        return error.into();
    };
    let place = names.place_of(&field.name);
    Error::from(error).at(place)
}
