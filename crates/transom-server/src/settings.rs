//! What SET and SHOW see. A value that would change a result, and is not obeyed, is refused.

use std::collections::HashMap;
use std::time::Duration;

use crate::USER;
use crate::error::{Error, Result, code};

/// The release of PostgreSQL whose catalog is imitated.
pub const VERSION: &str = "15.0";

enum Rule {
    /// It is obeyed, or has no bearing on results.
    Any,
    Time,
    /// It keeps its value, which may also be spelled in these ways.
    Fixed(&'static [&'static str]),
}

use Rule::{Any, Fixed, Time};

const ON: Rule = Fixed(&["true", "yes", "1"]);

/// A name, a default, and what it may be set to.
type Setting = (&'static str, &'static str, Rule);

/// A client is told of these whenever they change.
const REPORTED: &[Setting] = &[
    ("application_name", "", Any),
    ("client_encoding", "UTF8", Fixed(&["utf-8", "unicode"])),
    ("DateStyle", "ISO, MDY", Fixed(&["iso", "iso,mdy"])),
    ("default_transaction_read_only", "on", ON),
    ("in_hot_standby", "off", Fixed(&[])),
    ("integer_datetimes", "on", ON),
    ("IntervalStyle", "postgres", Fixed(&[])),
    ("is_superuser", "off", Fixed(&[])),
    ("server_encoding", "UTF8", Fixed(&[])),
    ("server_version", VERSION, Fixed(&[])),
    ("session_authorization", USER, Fixed(&[])),
    ("standard_conforming_strings", "on", ON),
    ("TimeZone", "UTC", Fixed(&["etc/utc", "gmt", "etc/gmt", "0", "+00", "+00:00"])),
];

const OTHERS: &[Setting] = &[
    ("bytea_output", "hex", Fixed(&[])),
    ("client_min_messages", "notice", Any),
    ("default_table_access_method", "heap", Fixed(&[])),
    ("default_transaction_isolation", "read committed", Fixed(&["read uncommitted"])),
    ("extra_float_digits", "1", Any),
    ("idle_in_transaction_session_timeout", "0", Fixed(&[])),
    ("jit", "off", Any),
    ("lc_collate", "C", Fixed(&[])),
    ("lc_ctype", "C", Fixed(&[])),
    ("lock_timeout", "0", Time),
    ("max_identifier_length", "63", Fixed(&[])),
    ("max_index_keys", "32", Fixed(&[])),
    ("row_security", "on", Any),
    ("search_path", "public", Any),
    ("server_version_num", "150000", Fixed(&[])),
    ("statement_timeout", "0", Time),
    ("synchronous_commit", "on", Any),
    ("transaction_isolation", "read committed", Fixed(&["read uncommitted"])),
    ("transaction_read_only", "on", ON),
];

const LONGEST_VALUE: usize = 1024;

type Values = HashMap<&'static str, String>;

/// Three layers over the defaults, of which the last that has a value counts.
#[derive(Clone, Default)]
pub struct Settings {
    startup: Values,
    session: Values,
    /// Until the transaction ends.
    local: Values,
}

impl Settings {
    /// What cannot be obeyed is left out, and the client is told the true value. To refuse it would
    /// lock out JDBC, which always asks for the time zone of its machine.
    pub fn at_startup(asked: &HashMap<String, String>) -> Self {
        let options = asked.get("options").into_iter().flat_map(|it| it.split_whitespace());
        let options = options
            .filter_map(|it| it.trim_start_matches("-c").trim_start_matches('-').split_once('='));
        let mut settings = Self::default();
        for (name, value) in options.chain(asked.iter().map(|(name, value)| (&**name, &**value))) {
            settings.set(name, Some(value), false).ok();
        }
        Self { startup: settings.session, ..Self::default() }
    }

    /// A setting's own spelling of its name, and its value.
    pub fn get(&self, name: &str) -> Result<(&'static str, &str)> {
        Ok(self.entry(find(name)?))
    }

    fn entry(&self, (name, default, _): &Setting) -> (&'static str, &str) {
        let set =
            [&self.local, &self.session, &self.startup].into_iter().find_map(|it| it.get(name));
        (name, set.map_or(default, String::as_str))
    }

    pub fn all(&self) -> impl Iterator<Item = (&'static str, &str)> {
        REPORTED.iter().chain(OTHERS).map(|setting| self.entry(setting))
    }

    pub fn reported(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.all().take(REPORTED.len())
    }

    /// No value means the one that the connection started with.
    pub fn set(&mut self, name: &str, value: Option<&str>, local: bool) -> Result<()> {
        let (name, default, rule) = find(name)?;
        let value = value.or(self.startup.get(name).map(String::as_str)).unwrap_or(default);
        let is = |other: &&str| other.eq_ignore_ascii_case(value);
        let value = match rule {
            Fixed(spellings) if is(default) || spellings.iter().any(is) => return Ok(()),
            Fixed(_) => {
                let message = format!("{name} cannot be {value:?}; it is always {default:?}");
                return Err(Error::new(code::UNSUPPORTED, message));
            }
            Any if value.len() <= LONGEST_VALUE && !value.contains('\0') => value.to_owned(),
            Time if duration(value).is_some() => value.to_owned(),
            _ => return Err(Error::new(code::BAD_SETTING, format!("invalid value for {name}"))),
        };
        self.local.remove(name);
        if local { &mut self.local } else { &mut self.session }.insert(name, value);
        Ok(())
    }

    pub fn reset_all(&mut self) {
        self.session.clear();
        self.local.clear();
    }

    pub fn end_transaction(&mut self) {
        self.local.clear();
    }

    pub fn statement_timeout(&self) -> Option<Duration> {
        duration(self.get("statement_timeout").ok()?.1).filter(|time| !time.is_zero())
    }

    /// The schemas in which a table without one is looked for.
    pub fn search_path(&self) -> Vec<&str> {
        let path = self.get("search_path").map_or("", |(_, path)| path);
        let schemas = path.split(',').map(|schema| schema.trim().trim_matches('"'));
        schemas.filter(|schema| !matches!(*schema, "" | "$user")).collect()
    }
}

fn find(name: &str) -> Result<&'static Setting> {
    let found = REPORTED.iter().chain(OTHERS).find(|(own, ..)| own.eq_ignore_ascii_case(name));
    let message = || format!("unrecognized configuration parameter {name:?}");
    found.ok_or_else(|| Error::new(code::NO_OBJECT, message()))
}

fn duration(text: &str) -> Option<Duration> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let seconds = match &text[number.len()..] {
        "" | "ms" => 0.001,
        "s" => 1.0,
        "min" => 60.0,
        "h" => 3600.0,
        "d" => 86400.0,
        _ => return None,
    };
    Duration::try_from_secs_f64(number.trim().parse::<f64>().ok()? * seconds).ok()
}
