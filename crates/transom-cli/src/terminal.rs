//! Keeps text from a file from acting on the terminal that shows it.

use std::fmt::Display;
use std::io::{self, Write};

/// Spells out the characters that move the cursor, start an escape sequence or reverse the text
/// that follows, except for those in `kept`.
pub fn harmless(text: &str, kept: &[char]) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        let acts = c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        match acts && !kept.contains(&c) {
            true => safe.extend(c.escape_default()),
            false => safe.push(c),
        }
    }
    safe
}

/// Writes a line to standard error, which may have been closed.
pub fn say(message: impl Display) {
    writeln!(io::stderr(), "{}", harmless(&message.to_string(), &['\n', '\t'])).ok();
}

/// Standard output for lines of text on a terminal. Each write must hold whole characters.
pub struct Screen;

impl Write for Screen {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let text = harmless(&String::from_utf8_lossy(bytes), &['\n', '\t']);
        io::stdout().write_all(text.as_bytes()).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}
