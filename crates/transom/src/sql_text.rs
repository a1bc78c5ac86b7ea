//! Users' names and values, written into SQL so that they stay names and values.

pub fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub(crate) fn quote_all(names: &[String]) -> Vec<String> {
    names.iter().map(|name| quote(name)).collect()
}

pub fn text(value: &str) -> String {
    format!("'{}'", value.replace('\'', "''"))
}

/// A fixed length of time. Its seconds are written apart, so that no digit is lost.
pub(crate) fn interval(nanos: i128) -> String {
    let (seconds, nanos) = (nanos / 1_000_000_000, nanos % 1_000_000_000);
    format!("INTERVAL '{seconds} seconds {nanos} nanoseconds'")
}

/// `keyword` and its items, or nothing if there are none.
pub fn clause(keyword: &str, items: impl IntoIterator<Item: AsRef<str>>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.as_ref().to_owned()).collect();
    if items.is_empty() { String::new() } else { format!("{keyword} {}", items.join(", ")) }
}
