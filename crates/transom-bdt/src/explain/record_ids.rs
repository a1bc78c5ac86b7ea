//! Hides Salesforce record ids, so that an explanation can be shared.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::Plan;

impl Plan<'_> {
    /// The same plan, in whose explanations and traces no record id appears.
    pub fn without_record_ids(mut self) -> Self {
        for outcome in &mut self.outcomes {
            outcome.sentences.iter_mut().for_each(hide);
            outcome.findings.iter_mut().for_each(|finding| hide(&mut finding.message));
        }
        let columns = self.layers.iter_mut().flat_map(|layer| &mut layer.columns);
        columns.flat_map(|column| &mut column.origin).for_each(hide);
        let calls = self.windows.iter_mut().map(|used| &mut used.window.call);
        calls.flat_map(|call| call.arguments.iter_mut().chain(&mut call.filter)).for_each(hide);
        self
    }
}

fn hide(text: &mut String) {
    static ID: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u:\b)[[:alnum:]]{15}([A-Z0-5]{3})?(?-u:\b)").expect("the pattern is valid")
    });
    // An id pads its number with zeros, which a word does not.
    let is_id = |word: &str| word[3..].contains("00") && word.contains(char::is_alphabetic);
    let hidden =
        |found: &Captures| if is_id(&found[0]) { "[record id]" } else { &found[0] }.to_owned();
    *text = ID.replace_all(text, hidden).into_owned();
}
