//! Turns JSON objects, one a line or in an array, into delimited text.
//!
//! JSON thereby shares the typing, dates, declarations and line numbers of CSV, and numbers keep
//! their digits. Each key gets a field when it is first met, so early rows may stop short.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, new_empty_array};
use arrow::datatypes::{DataType, Field};
use arrow::error::ArrowError;
use arrow::json::reader::{ReaderBuilder, infer_json_schema_from_iterator};
use memchr::{memchr, memchr_iter, memchr2};
use rayon::prelude::*;
use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value};

use super::split::Cell;
use crate::error::{quoted, refuse};
use crate::input::Input;
use crate::write::push_quoted;
use crate::{Context, Error, MAX_COLUMNS, MAX_ROW_BYTES, Result};

const SHARE_BYTES: usize = 1 << 20;
/// What one share may grow to. Only objects that each bring new keys come near it.
const MAX_CONVERTED_BYTES: usize = 4 * MAX_ROW_BYTES;

/// The keys met so far.
#[derive(Clone, Debug, Default)]
pub(crate) struct Keys {
    pub names: Vec<String>,
    /// Whether each has held a plain value, and whether an object or an array.
    pub held: Vec<[bool; 2]>,
    places: HashMap<String, usize>,
}

enum Stop {
    /// The text ends within an object.
    Incomplete,
    Invalid(String),
}

/// The rows that some text gave.
#[derive(Default)]
struct Converted {
    text: Vec<u8>,
    consumed: usize,
    lines: u64,
    stop: Option<Stop>,
}

pub(crate) fn convert(input: &Input, out: &mut dyn Write, context: &Context) -> Result<Keys> {
    let mut keys = Keys::default();
    let mut offset = if input.bytes(0, 3)? == "\u{feff}".as_bytes() { 3 } else { 0 };
    let (mut line, mut size) = (1, SHARE_BYTES);
    context.progress.plan(input.len);
    while offset < input.len {
        context.check_cancelled()?;
        let bytes = input.bytes(offset, size)?;
        let is_last = offset + bytes.len() as u64 == input.len;
        // Each thread takes it that its lines hold whole objects, and no key that is new. The
        // first share for which that is untrue is the last one used.
        let shares = shares(&bytes);
        let convert = |share: &Range<usize>| {
            let mut keys = keys.clone();
            (convert_objects(&bytes[share.clone()], &mut keys), keys)
        };
        let converted: Vec<_> = shares.par_iter().map(convert).collect();
        let (mut consumed, mut grew) = (0, false);
        for (share, (mut converted, mut found)) in shares.iter().zip(converted) {
            if consumed == 0 && converted.consumed == 0 && shares.len() > 1 {
                converted = convert_objects(&bytes, &mut found);
            }
            out.write_all(&converted.text).map_err(Error::writing)?;
            (consumed, line) = (consumed + converted.consumed, line + converted.lines);
            let place = || format!("{}, line {line}", input.name);
            let whole = converted.stop.is_none() && consumed == share.end;
            match converted.stop {
                Some(Stop::Invalid(cause)) => refuse!("{}: {cause}", place()),
                Some(Stop::Incomplete) if consumed == 0 && is_last => {
                    refuse!("{}: the file ends within a JSON object", place())
                }
                Some(Stop::Incomplete) if consumed == 0 && size > MAX_ROW_BYTES => {
                    refuse!(
                        "{}: an object is longer than the limit of {} MiB",
                        place(),
                        MAX_ROW_BYTES >> 20
                    )
                }
                _ => {}
            }
            grew = found.names.len() > keys.names.len();
            for (now, before) in found.held.iter_mut().zip(&keys.held) {
                *now = [now[0] | before[0], now[1] | before[1]];
            }
            keys = found;
            if grew || !whole {
                break;
            }
        }
        offset += consumed as u64;
        context.progress.read(consumed as u64);
        let usual = SHARE_BYTES * if grew { 1 } else { 4 * context.threads() };
        size = if consumed == 0 { (size * 4).min(MAX_ROW_BYTES + 2) } else { usual };
    }
    Ok(keys)
}

/// Cuts `bytes` after line breaks that an object follows at once.
fn shares(bytes: &[u8]) -> Vec<Range<usize>> {
    let mut shares = Vec::new();
    let mut start = 0;
    while start < bytes.len() {
        let from = bytes.len().min(start + SHARE_BYTES);
        let end =
            memchr::memmem::find(&bytes[from..], b"\n{").map_or(bytes.len(), |at| from + at + 1);
        shares.push(start..end);
        start = end;
    }
    shares
}

/// Converts the whole objects in `bytes`. Empty lines keep each row on its object's line, as far
/// as objects have lines of their own.
fn convert_objects(bytes: &[u8], keys: &mut Keys) -> Converted {
    let mut converted = Converted { text: Vec::with_capacity(bytes.len()), ..Converted::default() };
    let (mut values, mut rows) = (Vec::new(), 0);
    let mut rest = bytes;
    loop {
        let between = rest.iter().take_while(|byte| b" \t\r\n,[]".contains(byte)).count();
        rest = &rest[between..];
        let start = bytes.len() - rest.len();
        converted.lines += memchr_iter(b'\n', &bytes[converted.consumed..start]).count() as u64;
        converted.consumed = start;
        while rows < converted.lines {
            converted.text.push(b'\n');
            rows += 1;
        }
        if rest.is_empty() {
            return converted;
        }
        let row_start = converted.text.len();
        let row = read_object(&mut rest, keys, &mut values)
            .and_then(|()| write_row(&values, &mut converted.text));
        if let Err(stop) = row {
            converted.text.truncate(row_start);
            converted.stop = Some(stop);
            return converted;
        }
        rows += 1;
    }
}

/// Moves past an object, and puts the text of each value at its key's place in `values`.
fn read_object<'a>(
    rest: &mut &'a [u8],
    keys: &mut Keys,
    values: &mut Vec<&'a [u8]>,
) -> Result<(), Stop> {
    values.clear();
    expect(rest, b"{", "a JSON object")?;
    if expect(&mut { *rest }, b"}", "").is_ok() {
        return expect(rest, b"}", "").map(drop);
    }
    for likely in 0.. {
        let key = take_value(rest)?;
        let key = if key[0] == b'"' {
            unquote(key)?
        } else {
            return Err(unexpected(key, "a key in quotes"));
        };
        expect(rest, b":", "a colon")?;
        let value = take_value(rest)?;
        let place = keys.place(&key, likely)?;
        if value != b"null" {
            keys.held[place][usize::from(matches!(value[0], b'{' | b'['))] = true;
            values.resize(values.len().max(place + 1), b"");
            values[place] = value;
        }
        if expect(rest, b",}", "a comma or a closing brace")? == b'}' {
            break;
        }
    }
    Ok(())
}

fn unexpected(found: &[u8], expected: &str) -> Stop {
    let line = &found[..memchr(b'\n', found).unwrap_or(found.len()).min(100)];
    Stop::Invalid(format!("expected {expected}, found {}", quoted(&String::from_utf8_lossy(line))))
}

fn expect(rest: &mut &[u8], marks: &[u8], expected: &str) -> Result<u8, Stop> {
    let text = rest.trim_ascii_start();
    let (&mark, after) = text.split_first().ok_or(Stop::Incomplete)?;
    *rest = after;
    if marks.contains(&mark) { Ok(mark) } else { Err(unexpected(text, expected)) }
}

fn take_value<'a>(rest: &mut &'a [u8]) -> Result<&'a [u8], Stop> {
    let text = rest.trim_ascii_start();
    let simple_string = text.strip_prefix(b"\"").and_then(|within| {
        memchr2(b'"', b'\\', within)
            .filter(|&end| within[end] == b'"' && !within[..end].contains(&b'\n'))
    });
    let len = match (simple_string, text.first().ok_or(Stop::Incomplete)?) {
        (Some(end), _) => end + 2,
        (None, b'"' | b'{' | b'[') => {
            let mut values = Deserializer::from_slice(text).into_iter::<IgnoredAny>();
            match values.next() {
                Some(Err(error)) if error.is_eof() => return Err(Stop::Incomplete),
                Some(Err(_)) => return Err(unexpected(text, "valid JSON")),
                _ => values.byte_offset(),
            }
        }
        (None, _) => {
            let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
            let word =
                &text[..text.iter().position(|byte| !is_word(byte)).ok_or(Stop::Incomplete)?];
            // NaN and Infinity are not JSON, but Python writes them.
            let known = matches!(word, b"null" | b"true" | b"false");
            if !known && lexical_core::parse::<f64>(word).is_err() {
                return Err(unexpected(text, "a JSON value"));
            }
            word.len()
        }
    };
    let (value, after) = text.split_at(len);
    *rest = after;
    Ok(value)
}

fn unquote(string: &[u8]) -> Result<Cow<'_, [u8]>, Stop> {
    if !string.contains(&b'\\') {
        return Ok(string[1..string.len() - 1].into());
    }
    let text: String =
        serde_json::from_slice(string).map_err(|_| unexpected(string, "a valid string"))?;
    Ok(text.into_bytes().into())
}

fn write_row(values: &[&[u8]], out: &mut Vec<u8>) -> Result<(), Stop> {
    for value in values {
        match value.first() {
            Some(b'"') => push_quoted(&unquote(value)?, out),
            Some(b'{' | b'[') => push_quoted(value, out),
            _ => out.extend_from_slice(value),
        }
        out.push(b',');
    }
    // A row of nulls must not pass for an empty line: a form feed holds it, and is trimmed later.
    if values.is_empty() {
        out.extend_from_slice(b"\x0c,");
    }
    out.pop();
    out.push(b'\n');
    if out.len() > MAX_CONVERTED_BYTES {
        return Err(Stop::Invalid(
            "the objects have too few keys in common to be a table".to_owned(),
        ));
    }
    Ok(())
}

impl Keys {
    fn place(&mut self, key: &[u8], likely: usize) -> Result<usize, Stop> {
        if self.names.get(likely).is_some_and(|name| name.as_bytes() == key) {
            return Ok(likely);
        }
        let key = String::from_utf8_lossy(key);
        if let Some(&place) = self.places.get(&*key) {
            return Ok(place);
        }
        if self.names.len() == MAX_COLUMNS {
            return Err(Stop::Invalid(format!(
                "there are more keys than the limit of {MAX_COLUMNS} columns"
            )));
        }
        self.places.insert(key.to_string(), self.names.len());
        self.names.push(key.into_owned());
        self.held.push([false; 2]);
        Ok(self.names.len() - 1)
    }
}

/// The struct or list type that holds all of `values`, if there is one.
pub(crate) fn nested_type(values: impl Iterator<Item = Vec<u8>>) -> Option<DataType> {
    let wrap = |text: Vec<u8>| match serde_json::from_slice::<Value>(&text) {
        Ok(value) => Ok(Value::from_iter([("value", value)])),
        Err(error) => Err(ArrowError::JsonError(error.to_string())),
    };
    let schema = infer_json_schema_from_iterator(values.map(wrap)).ok()?;
    Some(schema.fields().first()?.data_type().clone())
}

pub(crate) fn decode_nested<'a>(
    data_type: &DataType,
    cells: impl ExactSizeIterator<Item = Cell<'a>>,
) -> Result<ArrayRef, ArrowError> {
    let field = Arc::new(Field::new("value", data_type.clone(), true));
    let builder = ReaderBuilder::new_with_field(field).with_coerce_primitive(true);
    let mut decoder = builder.with_batch_size(cells.len() + 1).build_decoder()?;
    for cell in cells {
        decoder.decode(if cell.text.is_empty() { b"null\n" } else { &cell.text })?;
    }
    Ok(decoder.flush()?.map_or_else(|| new_empty_array(data_type), |batch| batch.column(0).clone()))
}
