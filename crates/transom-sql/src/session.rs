//! Adds the windows to a DataFusion session.

use std::sync::Arc;

use datafusion::execution::SessionStateBuilder;
use datafusion::physical_planner::ExtensionPlanner;
use datafusion::prelude::SessionContext;
use transom_core::Context;

use crate::logical::{GuardedPushDown, PartitionByCorrelation, PrepareWindows};
use crate::physical::WindowPlanner;
use crate::syntax::{MarkerPlanner, placeholder};

/// How a session runs its windows.
#[derive(Clone)]
pub struct Settings {
    /// Gives the thread pool. Each query has a cancel flag of its own, and draws its memory from
    /// the session's pool.
    pub context: Context,
    /// Lets filters on partition keys run before a window, and `rank <= N` inside it. Results are
    /// the same without them, which is what tests turn them off to check.
    pub shortcuts: bool,
    /// In a query with a window, ORDER BY ties -0.0 with 0.0 and puts every NaN last, and LIMIT
    /// takes the first rows of its input. This extends both rules to all other queries.
    pub order_every_query: bool,
    /// Planners for the program's own logical nodes. A query with a window needs them here, since
    /// it does not reach the query planner that the session had before.
    pub extension_planners: Vec<Arc<dyn ExtensionPlanner + Send + Sync>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            context: Context::default(),
            shortcuts: true,
            order_every_query: false,
            extension_planners: Vec::new(),
        }
    }
}

/// Adds Transom's windows to an existing session.
///
/// Window calls made through DataFusion's own SQL or data frames keep DataFusion's column names
/// and types. A user's own `WindowUDF` stays on DataFusion's operator.
pub fn install(context: &SessionContext, settings: Settings) {
    let state = context.state_ref();
    let mut state = state.write();
    let builder = SessionStateBuilder::new_from_existing(state.clone())
        .with_session_id(state.session_id().to_owned());
    *state = with_windows(builder, settings).build();
}

/// Adds Transom's windows to a session that is being built. Call it after the builder has been
/// given its configuration, rules and default features.
pub fn with_windows(mut builder: SessionStateBuilder, settings: Settings) -> SessionStateBuilder {
    // Each of these would change the order in which a window meets its rows.
    let options = builder.config().get_or_insert_default().options_mut();
    options.execution.enable_file_stream_work_stealing = false;
    options.optimizer.enable_round_robin_repartition &= !settings.order_every_query;
    options.sql_parser.enable_subquery_sort_elimination = false;

    builder.window_functions().get_or_insert_default().push(placeholder());
    builder.expr_planners().get_or_insert_default().insert(0, Arc::new(MarkerPlanner));
    builder.analyzer().get_or_insert_default().rules.insert(0, Arc::new(PrepareWindows));

    let rules = &mut builder.optimizer().get_or_insert_default().rules;
    for rule in rules.iter_mut().filter(|rule| rule.name() == GuardedPushDown::NAME) {
        *rule = Arc::new(GuardedPushDown { inner: rule.clone(), shortcuts: settings.shortcuts });
    }
    rules.insert(0, Arc::new(PartitionByCorrelation));

    let previous = builder.query_planner().take();
    builder.with_query_planner(Arc::new(WindowPlanner::new(settings, previous)))
}
