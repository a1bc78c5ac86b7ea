//! The kinds of file, and the names that they go by.

use std::path::Path;
use std::str::FromStr;

use crate::error::{quoted, refuse};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Csv,
    Tsv,
    JsonLines,
    Parquet,
    Arrow,
    Xlsx,
}

impl Format {
    /// One name for each format. [`FromStr`] also takes the other usual extensions.
    pub const NAMES: [&str; 6] = ["csv", "tsv", "jsonl", "parquet", "arrow", "xlsx"];

    /// The format that a path's extension names, looking past `.gz` and `.zst`.
    pub fn of_path(path: &Path) -> Result<Self> {
        let compressed = Compression::of_path(path).is_some();
        let plain = if compressed { path.with_extension("") } else { path.to_owned() };
        match plain.extension().and_then(|extension| extension.to_str()?.parse().ok()) {
            Some(format) => Ok(format),
            None => refuse!(
                "cannot tell the format of {} from its name; end it with one of .{}",
                path.display(),
                Self::NAMES.join(", .")
            ),
        }
    }

    pub(crate) fn separator(self) -> Option<u8> {
        match self {
            Self::Csv => Some(b','),
            Self::Tsv => Some(b'\t'),
            _ => None,
        }
    }

    /// Whether the format is unfit to print on a terminal.
    pub fn is_binary(self) -> bool {
        matches!(self, Self::Parquet | Self::Arrow | Self::Xlsx)
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Ok(match name.to_ascii_lowercase().as_str() {
            "csv" => Self::Csv,
            "tsv" | "tab" => Self::Tsv,
            "jsonl" | "ndjson" | "json" => Self::JsonLines,
            "parquet" | "pq" => Self::Parquet,
            "arrow" | "feather" | "ipc" => Self::Arrow,
            "xlsx" => Self::Xlsx,
            _ => refuse!("unknown format {}; use {}", quoted(name), Self::NAMES.join(", ")),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    pub fn of_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "gz" => Some(Self::Gzip),
            "zst" | "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }
}
