//! Where the objects that a transform loads are found.

use std::fs;
use std::path::{Path, PathBuf};

use transom::arrow::datatypes::SchemaRef;
use transom::spelling::find;
use transom::{ColumnType, Format, ReadOptions, Session, Source};

/// A session, and where in or beside it the inputs are.
///
/// A run registers the inputs and some nodes' rows in the session, under their own names, so give
/// it a session of its own.
#[derive(Clone, Debug)]
pub struct Inputs {
    pub(crate) session: Session,
    folder: Option<PathBuf>,
}

impl Inputs {
    /// Each object is a file of its name in `folder`, such as `Account__dlm.csv`.
    pub fn folder(session: &Session, folder: impl Into<PathBuf>) -> Self {
        Self { session: session.clone(), folder: Some(folder.into()) }
    }

    /// Each object is a table of the session.
    pub fn registered(session: &Session) -> Self {
        Self { session: session.clone(), folder: None }
    }

    /// Registers the object. If its file is text, the columns `as_text` keep their spelling.
    pub(crate) fn open(&self, object: &str, as_text: &[String]) -> Result<(), String> {
        let Some(path) = self.path(object)? else { return Ok(()) };
        let register = || {
            let mut options = self.options_for(&path)?;
            if matches!(Format::of_path(&path)?, Format::Csv | Format::Tsv) {
                let is_declared =
                    |name: &str| named_columns(&options).any(|it| it.eq_ignore_ascii_case(name));
                let free: Vec<_> = as_text.iter().filter(|name| !is_declared(name)).collect();
                options
                    .types
                    .extend(free.into_iter().map(|name| (name.to_string(), ColumnType::Text)));
            }
            self.session.register(object, Source::file(&path, options))
        };
        register().map_err(|error| error.to_string())
    }

    /// The session's options, without those for columns that are in other files.
    fn options_for(&self, path: &Path) -> transom::Result<ReadOptions> {
        let mut options = self.session.read_options().clone();
        if named_columns(&options).next().is_some() {
            let general =
                ReadOptions { types: Vec::new(), date_formats: Vec::new(), ..options.clone() };
            let schema = self.session.read(Source::file(path, general))?.schema()?;
            let has = |name: &String| {
                find(name, schema.fields().iter().map(|it| it.name().as_str())).is_some()
            };
            options.types.retain(|(name, _)| has(name));
            options.date_formats.retain(|(name, _)| name.as_ref().is_none_or(has));
        }
        Ok(options)
    }

    pub(crate) fn schema(&self, object: &str) -> Result<SchemaRef, String> {
        self.session.table(object).and_then(|table| table.schema()).map_err(|it| it.to_string())
    }

    /// The object's file, if inputs are files.
    pub(crate) fn path(&self, object: &str) -> Result<Option<PathBuf>, String> {
        let Some(folder) = &self.folder else { return Ok(None) };
        let shown = folder.display();
        let entries =
            fs::read_dir(folder).map_err(|cause| format!("cannot read {shown}: {cause}"))?;
        let mut files: Vec<_> = entries.flatten().filter_map(|it| stem(&it.path())).collect();
        files.sort();
        let Some(name) = find(object, files.iter().map(|(stem, _)| stem.as_str())) else {
            return Err(format!("there is no {object}.csv or {object}.parquet in {shown}"));
        };
        match &files.iter().filter(|(stem, _)| stem == name).collect::<Vec<_>>()[..] {
            [(_, first), (_, second), ..] => Err(format!(
                "both {} and {} could be {object}; remove one",
                first.display(),
                second.display()
            )),
            only => Ok(only.first().map(|(_, path)| path.clone())),
        }
    }
}

/// The columns that have a declared type or date format.
pub(crate) fn named_columns(options: &ReadOptions) -> impl Iterator<Item = &String> {
    let formatted = options.date_formats.iter().flat_map(|(column, _)| column);
    options.types.iter().map(|(column, _)| column).chain(formatted)
}

/// A data file's name without its extensions. A `.json` file is more likely the transform itself.
fn stem(path: &Path) -> Option<(String, PathBuf)> {
    Format::of_path(path).ok()?;
    let plain = match path.extension()?.to_str()? {
        "json" => return None,
        "gz" | "zst" => path.with_extension(""),
        _ => path.to_owned(),
    };
    Some((plain.file_stem()?.to_str()?.to_owned(), path.to_owned()))
}
