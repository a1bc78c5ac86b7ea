//! Salesforce Data Cloud batch data transforms and CRM Analytics recipes, on local data.
//!
//! ```
//! use transom_bdt::{Inputs, Transform};
//!
//! let transform = Transform::parse(r#"{"nodes": {
//!     "LOAD": {"action": "load", "parameters": {"dataset": {"name": "Scores"}}},
//!     "RANK": {"action": "computeRelative", "sources": ["LOAD"], "parameters": {
//!         "orderBy": [{"fieldName": "Score", "direction": "DESC"}],
//!         "fields": [{"name": "Place", "formulaExpression": "rank()", "type": "NUMBER"}]}}
//! }}"#, 0)?;
//! let db = transom::Session::new()?;
//! db.register("Scores", db.sql(r#"SELECT * FROM (VALUES (7), (9)) AS t("Score")"#)?)?;
//!
//! let mut csv = Vec::new();
//! let ranked = transform.bind(&Inputs::registered(&db)).rows("RANK")?;
//! ranked.write_to(&mut csv, transom::Format::Csv)?;
//! assert_eq!(csv, b"Score,Place\n7,2\n9,1\n");
//! # Ok::<(), transom_bdt::Error>(())
//! ```
//!
//! One pass over the nodes (`plan`) lets each action (`actions`) add layers of SELECT, say what it
//! does and report what is wrong. Running, SQL, lineage, narration and lint all read that one plan,
//! so they cannot disagree. No row is computed here: `script` writes SQL, and `run` hands it over.

mod actions;
mod envelope;
mod error;
mod explain;
mod formula;
mod inputs;
mod layer;
mod lint;
mod plan;
mod run;
mod script;
mod step;
mod transform;
mod types;
mod value;

pub use error::{Error, Result};
pub use explain::{Definition, Explanation, Focus, NodeStory, Source, Target, Trace};
pub use inputs::Inputs;
pub use lint::{NodeFinding, Report};
pub use plan::Plan;
pub use run::Written;
pub use transform::Transform;
