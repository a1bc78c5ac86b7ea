//! Named windows, and windows that build on them.

use std::collections::HashMap;

use datafusion::common::{Result, plan_datafusion_err, plan_err};
use datafusion::sql::sqlparser::ast::{
    Ident, NamedWindowDefinition, NamedWindowExpr, WindowSpec, WindowType,
};
use transom_core::Exclusion;

use super::names::folded;
use super::visit::has_window_call;
use crate::call::EXCLUSIONS;

/// A window that refers to no other.
#[derive(Clone)]
pub struct Window {
    pub spec: WindowSpec,
    pub exclusion: Exclusion,
}

/// The WINDOW clause of one SELECT.
#[derive(Default)]
pub struct NamedWindows(HashMap<String, Window>);

impl NamedWindows {
    /// A definition may build on those before it.
    pub fn new(definitions: Vec<NamedWindowDefinition>) -> Result<Self> {
        let mut windows = Self::default();
        for NamedWindowDefinition(name, definition) in definitions {
            let window = windows.resolve(match definition {
                NamedWindowExpr::NamedWindow(other) => WindowType::NamedWindow(other),
                NamedWindowExpr::WindowSpec(spec) => WindowType::WindowSpec(spec),
            })?;
            if windows.0.insert(folded(&name), window).is_some() {
                return plan_err!("window {name} is already defined");
            }
        }
        Ok(windows)
    }

    pub fn resolve(&self, window: WindowType) -> Result<Window> {
        let mut spec = match window {
            WindowType::NamedWindow(name) => return self.get(&name).cloned(),
            WindowType::WindowSpec(spec) => spec,
        };
        if has_window_call(&mut spec) {
            return plan_err!("window functions are not allowed in window definitions");
        }
        let (base_name, exclusion) = split_exclusion(spec.window_name.take());
        let Some(name) = base_name else { return Ok(Window { spec, exclusion }) };

        let base = self.get(&name)?;
        let overridden = if !spec.partition_by.is_empty() {
            "PARTITION BY"
        } else if !spec.order_by.is_empty() && !base.spec.order_by.is_empty() {
            "ORDER BY"
        } else if spec.window_frame.is_some() && base.spec.window_frame.is_some() {
            "frame"
        } else {
            let mut window = base.clone();
            window.spec.order_by.extend(spec.order_by);
            if spec.window_frame.is_some() {
                (window.spec.window_frame, window.exclusion) = (spec.window_frame, exclusion);
            }
            return Ok(window);
        };
        plan_err!("cannot override the {overridden} clause of window {name}")
    }

    fn get(&self, name: &Ident) -> Result<&Window> {
        self.0
            .get(&folded(name))
            .ok_or_else(|| plan_datafusion_err!("window {name} does not exist"))
    }
}

/// Separates the base window's name from the EXCLUDE clause that was appended to it.
fn split_exclusion(name: Option<Ident>) -> (Option<Ident>, Exclusion) {
    let Some(mut name) = name else { return (None, Exclusion::NoOthers) };
    for (exclusion, spelling) in EXCLUSIONS {
        if let Some(rest) = name.value.strip_suffix(spelling).and_then(|r| r.strip_suffix(' ')) {
            name.value.truncate(rest.len());
            return (Some(name).filter(|name| !name.value.is_empty()), exclusion);
        }
    }
    (Some(name), Exclusion::NoOthers)
}
