//! What a user can declare about a file. Everything left out is worked out from its content.

use std::str::FromStr;

use arrow::datatypes::{DataType, TimeUnit};

use crate::error::{quoted, refuse, suggestion};
use crate::{Error, Format, Result};

/// How to read a file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReadOptions {
    pub format: Option<Format>,
    pub separator: Option<u8>,
    /// Treats `"` as an ordinary character.
    pub no_quotes: bool,
    /// Whether the first row names the columns.
    pub header: Option<bool>,
    /// The number of lines above the table.
    pub skip: Option<u64>,
    /// The number of rows below the table, not counting empty ones.
    pub footer: Option<usize>,
    pub encoding: Option<&'static encoding_rs::Encoding>,
    pub decimal: Option<DecimalMark>,
    /// Spellings of null in every column, in place of the usual ones.
    pub nulls: Vec<String>,
    /// Columns and their types. Names match in any letter case where that is unambiguous.
    pub types: Vec<(String, ColumnType)>,
    /// Patterns such as `MM/dd/yy`, each for one column or for every column that it fits.
    pub date_formats: Vec<(Option<String>, String)>,
    /// A workbook's sheet, by name or by number from 1.
    pub sheet: Option<String>,
    /// By default SQL stops, and the operators drop.
    pub bad_rows: Option<BadRows>,
    /// Columns to read as numbers or dates if they would otherwise be [`Mixed`](crate::Mixed).
    /// Their other values make bad rows. Names that match no column are ignored.
    pub coerce: Vec<String>,
    /// A column whose nulls drop their rows, from files of text and sheets.
    pub required: Option<String>,
}

/// An option that [`ReadOptions::set`] takes, described for a help page.
#[derive(Clone, Copy, Debug)]
pub struct OptionHelp {
    pub name: &'static str,
    pub value: &'static str,
    pub help: &'static str,
    /// Whether setting it again adds to it.
    pub repeats: bool,
}

const fn once(name: &'static str, value: &'static str, help: &'static str) -> OptionHelp {
    OptionHelp { name, value, help, repeats: false }
}

const fn many(name: &'static str, value: &'static str, help: &'static str) -> OptionHelp {
    OptionHelp { name, value, help, repeats: true }
}

impl ReadOptions {
    /// Every option that has a name. Messages spell them as flags: `--date-format`.
    pub const HELP: &[OptionHelp] = &[
        many("type", "COLUMN=TYPE", "A column's type, such as text, integer, double or date"),
        many("date-format", "[COLUMN=]PATTERN", "How dates are spelled, such as MM/dd/yy"),
        many("null", "TEXT", "A spelling of null, in place of NA, #N/A, NULL and the like"),
        once("separator", "CHAR", "The character between fields, or tab"),
        once("decimal", "MARK", "The decimal mark: point or comma"),
        once("header", "yes|no", "Whether the first row names the columns"),
        once("skip", "LINES", "The number of lines above the table"),
        once("footer", "ROWS", "The number of rows below the table, such as totals"),
        once("quotes", "yes|no", "Whether double quotes enclose fields"),
        once("encoding", "NAME", "The text encoding, such as windows-1252 or utf-16le"),
        once("sheet", "NAME", "The sheet of a workbook, by name or number"),
        once("bad-rows", "stop|drop", "What to do with a row that is ragged or breaks a type"),
        once("input-format", "FORMAT", "The format, where the content does not show it"),
    ];

    /// Sets one of the options in [`HELP`](Self::HELP). `_` may stand for `-` in its name.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let word = value.to_ascii_lowercase();
        let wrong = |expected: &str| {
            Error::Invalid(format!("{name} must be {expected}, not {}", quoted(value)))
        };
        let yes_or_no = || match word.as_str() {
            "yes" | "true" => Ok(true),
            "no" | "false" => Ok(false),
            _ => Err(wrong("yes or no")),
        };
        match name.replace('_', "-").as_str() {
            "type" => {
                let (column, kind) = value.rsplit_once('=').ok_or_else(|| wrong("COLUMN=TYPE"))?;
                self.types.push((column.to_owned(), kind.parse()?));
            }
            "date-format" => self.date_formats.push(match value.rsplit_once('=') {
                Some((column, pattern)) => (Some(column.to_owned()), pattern.to_owned()),
                None => (None, value.to_owned()),
            }),
            "null" => self.nulls.push(value.to_owned()),
            "separator" => {
                self.separator = Some(match value.as_bytes() {
                    b"tab" | b"\\t" => b'\t',
                    &[byte] if !b"\"\r\n".contains(&byte) => byte,
                    _ => return Err(wrong("one ASCII character, or tab")),
                });
            }
            "decimal" => {
                self.decimal = Some(match word.as_str() {
                    "." | "point" => DecimalMark::Point,
                    "," | "comma" => DecimalMark::Comma,
                    _ => return Err(wrong("point or comma")),
                });
            }
            "header" => self.header = Some(yes_or_no()?),
            "skip" => self.skip = Some(value.parse().map_err(|_| wrong("a number of lines"))?),
            "footer" => self.footer = Some(value.parse().map_err(|_| wrong("a number of rows"))?),
            "quotes" => self.no_quotes = !yes_or_no()?,
            "encoding" => {
                let encoding = encoding_rs::Encoding::for_label_no_replacement(value.as_bytes());
                self.encoding = Some(encoding.ok_or_else(|| wrong("a name like windows-1252"))?);
            }
            "sheet" => self.sheet = Some(value.to_owned()),
            "bad-rows" => {
                self.bad_rows = match word.as_str() {
                    "stop" => Some(BadRows::Stop),
                    "drop" => Some(BadRows::Drop),
                    _ => return Err(wrong("stop or drop")),
                };
            }
            "input-format" => self.format = Some(value.parse()?),
            _ => {
                let names = Self::HELP.iter().map(|option| option.name);
                refuse!("unknown option {}{}", quoted(name), suggestion(name, names));
            }
        }
        Ok(())
    }
}

/// What to do with a row that has too few or too many fields, or a value that breaks its type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BadRows {
    /// Fail with [`Error::BadRow`].
    #[default]
    Stop,
    /// Leave it out, and list it in [`FileTable::rejects`](crate::FileTable::rejects).
    Drop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    Point,
    Comma,
}

/// A type that a column of text can be read as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnType {
    Text,
    Boolean,
    Integer,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    Date,
    Time,
    /// In microseconds unless `nanos`. If `zoned`, an instant in UTC.
    Timestamp {
        zoned: bool,
        nanos: bool,
    },
}

impl ColumnType {
    pub fn data_type(self) -> DataType {
        match self {
            Self::Text => DataType::Utf8,
            Self::Boolean => DataType::Boolean,
            Self::Integer => DataType::Int64,
            Self::Double => DataType::Float64,
            Self::Decimal { precision, scale } => DataType::Decimal128(precision, scale as i8),
            Self::Date => DataType::Date32,
            Self::Time => DataType::Time64(TimeUnit::Microsecond),
            Self::Timestamp { zoned, nanos } => DataType::Timestamp(
                if nanos { TimeUnit::Nanosecond } else { TimeUnit::Microsecond },
                zoned.then(|| "UTC".into()),
            ),
        }
    }

    pub(crate) fn is_numeric(self) -> bool {
        matches!(self, Self::Integer | Self::Double | Self::Decimal { .. })
    }

    pub(crate) fn is_temporal(self) -> bool {
        matches!(self, Self::Date | Self::Time | Self::Timestamp { .. })
    }

    fn decimal(name: &str) -> Option<Self> {
        let digits = name.strip_prefix("decimal(").or(name.strip_prefix("numeric("))?;
        let digits = digits.strip_suffix(')')?;
        let (precision, scale) = digits.split_once(',').unwrap_or((digits, "0"));
        let (precision, scale) = (precision.trim().parse().ok()?, scale.trim().parse().ok()?);
        ((1..=38).contains(&precision) && scale <= precision)
            .then_some(Self::Decimal { precision, scale })
    }
}

impl FromStr for ColumnType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Ok(match name.trim().to_ascii_lowercase().as_str() {
            "text" | "string" | "str" | "varchar" => Self::Text,
            "boolean" | "bool" => Self::Boolean,
            "integer" | "int" | "bigint" | "int64" | "long" => Self::Integer,
            "double" | "float" | "float64" | "number" | "real" => Self::Double,
            "date" => Self::Date,
            "time" => Self::Time,
            "timestamp" | "datetime" => Self::Timestamp { zoned: false, nanos: false },
            "timestamptz" => Self::Timestamp { zoned: true, nanos: false },
            other => match Self::decimal(other) {
                Some(decimal) => decimal,
                None => refuse!(
                    "unknown type {}; use text, boolean, integer, double, decimal(DIGITS,SCALE), \
                     date, time, timestamp or timestamptz",
                    quoted(name)
                ),
            },
        })
    }
}
