//! Numbers as people spell them: `-1,234.5`, `1 234,5`, `(12)`, `$9.99`, `1.2E+03`.

use crate::DecimalMark;

const UNITS: [&str; 6] = ["$", "€", "£", "¥", "₹", "%"];
const MINUS_SIGNS: [&str; 2] = ["-", "\u{2212}"];
const SPACES: [&str; 3] = [" ", "\u{a0}", "\u{202f}"];
const APOSTROPHES: [&str; 2] = ["'", "\u{2019}"];

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Number<'a> {
    negative: bool,
    /// Digits, and perhaps marks between thousands; or a word such as `NaN`.
    whole: &'a [u8],
    pub fraction: Option<&'a [u8]>,
    exponent: &'a [u8],
    /// A bit for the currency sign or percent sign, if there is one.
    pub unit: u8,
    plus: bool,
}

/// Removes one of `marks` from the front of `text`, and says which.
fn strip_front(text: &mut &[u8], marks: &[&str]) -> Option<usize> {
    let index = marks.iter().position(|mark| text.starts_with(mark.as_bytes()))?;
    *text = &text[marks[index].len()..];
    Some(index)
}

fn take_digits<'a>(text: &mut &'a [u8]) -> &'a [u8] {
    let (digits, rest) = text.split_at(text.iter().take_while(|b| b.is_ascii_digit()).count());
    *text = rest;
    digits
}

impl<'a> Number<'a> {
    pub fn read(mut text: &'a [u8], mark: DecimalMark) -> Option<Self> {
        let mut number = Self::default();
        let (point, thousands) = match mark {
            DecimalMark::Point => (".", ","),
            DecimalMark::Comma => (",", "."),
        };
        if !text.first()?.is_ascii_digit() {
            if let [b'(', within @ .., b')'] = text {
                (number.negative, text) = (true, within);
            }
            number.take_sign(&mut text);
            if number.take_unit(&mut text) {
                strip_front(&mut text, &SPACES);
                number.take_sign(&mut text);
            }
            if is_number_word(text) {
                return Some(Self { whole: text, ..number });
            }
        }
        number.whole = take_whole(&mut text, thousands)?;
        if strip_front(&mut text, &[point]).is_some() {
            number.fraction = Some(take_digits(&mut text)).filter(|digits| !digits.is_empty());
            number.fraction?;
        } else if number.whole.is_empty() {
            return None;
        }
        if let [b'e' | b'E', signed @ ..] = text {
            text = signed;
            strip_front(&mut text, &["+", "-"]);
            (1..=3).contains(&take_digits(&mut text).len()).then_some(())?;
            number.exponent = &signed[..signed.len() - text.len()];
        }
        if text == b"-" {
            number.take_sign(&mut text);
        } else if !text.is_empty() {
            strip_front(&mut text, &SPACES);
            number.take_unit(&mut text);
        }
        text.is_empty().then_some(number)
    }

    fn take_sign(&mut self, text: &mut &[u8]) {
        if !self.negative && !self.plus {
            self.negative = strip_front(text, &MINUS_SIGNS).is_some();
            self.plus = !self.negative && strip_front(text, &["+"]).is_some();
        }
    }

    fn take_unit(&mut self, text: &mut &[u8]) -> bool {
        self.unit == 0
            && strip_front(text, &UNITS).inspect(|index| self.unit = 1 << index).is_some()
    }

    fn whole_digits(&self) -> impl Iterator<Item = u8> {
        self.whole.iter().copied().filter(u8::is_ascii_digit)
    }

    pub fn whole_len(&self) -> usize {
        self.whole_digits().count()
    }

    /// Whether only a double can hold it.
    pub fn is_scientific(&self) -> bool {
        !self.exponent.is_empty() || self.whole.first().is_some_and(u8::is_ascii_alphabetic)
    }

    /// Whether it is spelled as a code (`007`, `+441632960000`), which a number would not keep.
    pub fn is_code(&self) -> bool {
        let len = self.whole.len();
        let coded = (len > 1 && self.whole[0] == b'0') || (self.plus && len > 8);
        coded && self.fraction.is_none()
    }

    pub fn to_double(self) -> Option<f64> {
        let text = if self.whole.first().is_some_and(u8::is_ascii_alphabetic) {
            self.whole.to_vec()
        } else {
            let mut text = Vec::with_capacity(48);
            text.extend(self.whole_digits());
            for part in [b".", self.fraction.unwrap_or(b"0")] {
                text.extend_from_slice(part);
            }
            if !self.exponent.is_empty() {
                text.push(b'e');
                text.extend_from_slice(self.exponent);
            }
            text
        };
        let size: f64 = lexical_core::parse(&text).ok()?;
        Some(if self.negative && !size.is_nan() { -size } else { size })
    }

    /// The number times ten to the power of `scale`, if that is a whole number that fits.
    pub fn scaled(self, scale: u8) -> Option<i128> {
        if self.whole.first().is_some_and(u8::is_ascii_alphabetic) {
            return None;
        }
        let fraction = self.fraction.unwrap_or_default();
        let fraction =
            &fraction[..fraction.iter().rposition(|&d| d != b'0').map_or(0, |at| at + 1)];
        let push = |sum: i128, digit: u8| sum.checked_mul(10)?.checked_add((digit - b'0').into());
        let digits = self.whole_digits().chain(fraction.iter().copied()).try_fold(0, push)?;
        let exponent =
            if self.exponent.is_empty() { 0 } else { lexical_core::parse(self.exponent).ok()? };
        let shift: i32 = exponent + i32::from(scale) - fraction.len() as i32;
        let power = 10_i128.checked_pow(shift.unsigned_abs())?;
        let size = if shift >= 0 {
            digits.checked_mul(power)?
        } else {
            (digits % power == 0).then(|| digits / power)?
        };
        Some(if self.negative { -size } else { size })
    }

    pub fn to_integer(self) -> Option<i64> {
        self.scaled(0)?.try_into().ok()
    }
}

pub(crate) fn is_number_word(text: &[u8]) -> bool {
    ["nan", "inf", "infinity"].iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()))
}

/// Takes digits that may be grouped in threes or, as in India, in twos before the last three.
fn take_whole<'a>(text: &mut &'a [u8], thousands: &str) -> Option<&'a [u8]> {
    let start = *text;
    if (1..=3).contains(&take_digits(text).len()) && start[0] != b'0' && text.len() > 3 {
        let mut marks = [thousands].into_iter().chain(SPACES).chain(APOSTROPHES);
        if let Some(mark) = marks.find(|mark| text.starts_with(mark.as_bytes())) {
            let mut last = 3;
            while let Some(rest) = text.strip_prefix(mark.as_bytes())
                && rest.first().is_some_and(u8::is_ascii_digit)
            {
                *text = rest;
                last = take_digits(text).len();
                (last == 3 || (last == 2 && mark == ",")).then_some(())?;
            }
            (last == 3).then_some(())?;
        }
    }
    Some(&start[..start.len() - text.len()])
}
