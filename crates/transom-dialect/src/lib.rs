//! PostgreSQL's meaning for the SQL around a window.
//!
//! DataFusion wraps integers, truncates casts, reads `0.1` as a float and lacks much date
//! arithmetic. This crate cures that through its extension points, and adds what everyday analysis
//! needs beside windows: ASOF and lateral joins, date spines, and every window aggregate under
//! GROUP BY. A query passes these steps:
//!
//! 1. [`parse`] reads it with PostgreSQL's precedences.
//! 2. [`plan`] rewrites the syntax that DataFusion would misread (`syntax`), and has it plan
//!    operators and casts as calls whose meaning is still open (`planner`).
//! 3. One pass settles every type from the leaves up, and with it each such call (`typing`). It
//!    also turns correlated subqueries into joins (`joins`).

mod aggregates;
mod arithmetic;
mod convert;
mod functions;
mod guard;
mod joins;
mod numeric;
mod operation;
mod planner;
mod plans;
mod syntax;
mod time;
mod types;
mod typing;

use std::sync::Arc;

use datafusion::execution::SessionStateBuilder;
use transom_sql::Settings;

pub use convert::convert;
pub use operation::Operation;
pub use syntax::{parse, plan};

/// Adds Transom's windows and PostgreSQL's meaning to a session that is being built. Call it after
/// the builder has been given its configuration, rules and default features, and plan the session's
/// SQL with [`parse`] and [`plan`].
pub fn with_dialect(
    mut builder: SessionStateBuilder,
    mut settings: Settings,
) -> SessionStateBuilder {
    let options = builder.config().get_or_insert_default().options_mut();
    options.sql_parser.parse_float_as_decimal = true;
    options.execution.time_zone = types::UTC.parse().ok();

    builder.scalar_functions().get_or_insert_default().extend(functions::all());
    builder
        .aggregate_functions()
        .get_or_insert_default()
        .extend(aggregates::all(&settings.context));
    builder.expr_planners().get_or_insert_default().insert(0, Arc::new(planner::Planner));
    builder.relation_planners().get_or_insert_default().push(Arc::new(planner::Planner));
    let rules = &mut builder.analyzer().get_or_insert_default().rules;
    for rule in rules.iter_mut().filter(|rule| rule.name() == "type_coercion") {
        *rule = Arc::new(typing::Typing);
    }
    settings.extension_planners.push(Arc::new(joins::AsOfPlanner(settings.context.clone())));
    // Only then does a query without a window reach the planners given here.
    settings.order_every_query = true;
    transom_sql::with_windows(builder, settings)
        .with_type_planner(Arc::new(planner::Planner))
        .with_optimizer_rule(Arc::new(guard::GuardConditions))
}
