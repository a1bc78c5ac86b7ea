//! Brings any file of text, or any sheet, to delimited UTF-8 with a known layout, and surveys it.

use super::layout::Layout;
use super::pattern::Pattern;
use super::split::Origin;
use super::survey::{Survey, Text};
use super::tally::Nulls;
use super::{encoding, footer, json, workbook};
use crate::input::{Input, Spool};
use crate::{Context, Format, ReadOptions, Result, names};

pub(crate) struct Prepared {
    pub text: Text,
    /// The layout's names, made unique.
    pub names: Vec<String>,
    /// For JSON, whether each column held plain values, and whether nested ones.
    pub held: Vec<[bool; 2]>,
    pub survey: Survey,
}

/// The date formats to try on a column: its own, or else those given for any column.
pub(crate) fn patterns(own: &[String], options: &ReadOptions) -> Result<Vec<Pattern>> {
    let general =
        options.date_formats.iter().filter(|(column, _)| column.is_none() && own.is_empty());
    own.iter().chain(general.map(|(_, pattern)| pattern)).map(|text| Pattern::new(text)).collect()
}

pub(crate) fn prepare(
    input: Input,
    format: Format,
    options: &ReadOptions,
    spool: &mut Spool,
    context: &Context,
) -> Result<Prepared> {
    let prepared = attempt(input.clone(), format, options, spool, context)?;
    let Some(offset) = prepared.survey.invalid_at else { return Ok(prepared) };
    let encoding = encoding::detect(&prepared.text.input, offset, options.encoding.is_some())?;
    let note = format!("{}: read as {}; --encoding says otherwise", input.name, encoding.name());
    let options = ReadOptions { encoding: Some(encoding), ..options.clone() };
    let mut prepared = prepare(input, format, &options, spool, context)?;
    prepared.text.layout.notes.push(note);
    Ok(prepared)
}

fn attempt(
    mut input: Input,
    mut format: Format,
    options: &ReadOptions,
    spool: &mut Spool,
    context: &Context,
) -> Result<Prepared> {
    let lines_before = input.lines_before;
    if format != Format::Xlsx {
        input = encoding::to_utf8(input, options.encoding, spool, context)?;
        if options.format.is_none() && looks_like_json(&input.bytes(0, 256)?) {
            format = Format::JsonLines;
        }
    }
    let mut held = Vec::new();
    let mut text = match format {
        Format::Xlsx => {
            let wanted = options.sheet.as_deref();
            let (input, sheet) =
                spool.fill(&input.name, |out| workbook::convert(&input, wanted, out, context))?;
            let mut layout = Layout::of_sheet(&input, sheet.width, options)?;
            layout.notes.extend(sheet.note);
            Text { input, layout }
        }
        Format::JsonLines => {
            let (input, keys) =
                spool.fill(&input.name, |out| json::convert(&input, out, context))?;
            held = keys.held;
            Text { input, layout: Layout::converted(Origin::Json, keys.names) }
        }
        _ => {
            let tabs = (options.format == Some(Format::Tsv)).then_some(b'\t');
            let options = ReadOptions { separator: options.separator.or(tabs), ..options.clone() };
            Text { layout: Layout::of_delimited(&input, &options)?, input }
        }
    };
    text.layout.line += lines_before;
    let names = names::make_unique(&text.layout.names);
    let mut own = vec![Vec::new(); names.len()];
    for (column, pattern) in &options.date_formats {
        if let Some(index) = column.as_ref().and_then(|column| names::find(&names, column)) {
            own[index].push(pattern.clone());
        }
    }
    let patterns = own.iter().map(|own| patterns(own, options)).collect::<Result<Vec<_>>>()?;
    let end = match text.layout.dialect.origin {
        Origin::Json => text.input.len,
        _ => footer::end_of_table(&text.input, &text.layout, options.footer)?,
    };
    let survey = text.survey(end, &Nulls(options.nulls.clone()), &patterns, context)?;
    let is_one_column = text.layout.dialect.origin == Origin::Delimited && names.len() == 1;
    if is_one_column && (survey.empty_row || text.layout.gap) {
        text.layout.notes.push(format!(
            "{}: empty lines were skipped; if they stand for nulls, write each as \"\"",
            text.input.name
        ));
    }
    Ok(Prepared { text, names, held, survey })
}

fn looks_like_json(start: &[u8]) -> bool {
    let mut marks =
        start.iter().filter(|byte| byte.is_ascii_graphic()).skip_while(|&&byte| byte == b'[');
    marks.next() == Some(&b'{') && marks.next() == Some(&b'"')
}
