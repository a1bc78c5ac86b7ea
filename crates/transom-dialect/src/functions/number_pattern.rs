//! The templates of `to_char` and `to_number` for numbers, such as `FM9,990.00`.

use datafusion::common::{Result, exec_datafusion_err, exec_err};

use super::values::FromText;
use crate::numeric::{Rounding, to_double, to_scale};

pub struct NumberPattern {
    before: String,
    /// `9`, `0` and `,`.
    whole: String,
    /// `9` and `0`, if there is a decimal point.
    fraction: Option<String>,
    after: String,
    /// `FM`: no padding.
    compact: bool,
    /// `S`: a plus sign too.
    signed: bool,
}

impl FromText for NumberPattern {
    fn from_text(template: &str) -> Result<Self> {
        let plain = template.replace("FM", "").replace("fm", "");
        let compact = plain.len() < template.len();
        let is_digit = |c: char| "09,.GD".contains(c);
        let (before, rest) = plain.split_at(plain.find(is_digit).unwrap_or(plain.len()));
        let (number, after) = rest.split_at(rest.find(|c| !is_digit(c)).unwrap_or(rest.len()));
        let (before, signed) =
            before.strip_suffix('S').map_or((before, false), |text| (text, true));
        let number = number.replace('G', ",").replace('D', ".");
        let (whole, fraction) =
            number.split_once('.').map_or((&*number, None), |(a, b)| (a, Some(b)));
        let is_keyword = |c: char| c.is_alphanumeric() || c == '"' || c == '\\';
        if number.is_empty()
            || number.len() > 36
            || [before, after].iter().any(|text| text.contains(is_keyword))
            || fraction.is_some_and(|digits| digits.contains([',', '.']))
        {
            return exec_err!(
                "the number pattern \"{template}\" is not supported; use FM, a leading S, and 9 0 , . G D"
            );
        }
        let (before, whole, after) = (before.into(), whole.into(), after.into());
        Ok(Self { before, whole, fraction: fraction.map(Into::into), after, compact, signed })
    }
}

impl NumberPattern {
    pub fn format(&self, value: f64) -> Result<String> {
        let places = self.fraction.as_ref().map_or(0, String::len);
        let Some(scaled) = to_scale(value, places as i8, Rounding::HalfAway) else {
            return exec_err!("to_char cannot write {value}");
        };
        if scaled.unsigned_abs() >= 10_u128.pow(15) && to_double(scaled, places as i8) != value {
            return exec_err!("to_char writes at most 15 digits, and {value} has more");
        }
        let digits = format!("{:0width$}", scaled.unsigned_abs(), width = places + 1);
        let (whole, fraction) = digits.split_at(digits.len() - places);
        // A zero before the point is written only where the pattern asks for one.
        let kept = self.fraction.as_ref().map_or(0, |it| it.rfind('0').map_or(0, |at| at + 1));
        let fraction = match self.compact {
            true => &fraction[..fraction.trim_end_matches('0').len().max(kept)],
            false => fraction,
        };
        let whole = if whole == "0" && !fraction.is_empty() { "" } else { whole };

        let slots = self.whole.matches(['0', '9']).count();
        let mut number = String::new();
        if whole.len() > slots {
            number = self.whole.replace(['0', '9'], "#");
            number.extend(self.fraction.as_ref().map(|_| format!(".{}", "#".repeat(places))));
        } else {
            let padded = format!("{whole:>slots$}");
            let mut digits = padded.chars();
            for symbol in self.whole.chars() {
                match (symbol, if symbol == ',' { None } else { digits.next() }) {
                    ('9', Some(' ')) | (',', _) if number.is_empty() => {}
                    (_, Some(' ')) => number.push('0'),
                    (_, digit) => number.push(digit.unwrap_or(',')),
                }
            }
            number.extend(self.fraction.as_ref().map(|_| format!(".{fraction}")));
        }
        let sign = if scaled < 0 {
            "-"
        } else if self.signed {
            "+"
        } else {
            ""
        };
        let full = 1 + self.whole.len() + self.fraction.as_ref().map_or(0, |it| it.len() + 1);
        let width = if self.compact { 0 } else { full };
        Ok(format!("{}{:>width$}{}", self.before, format!("{sign}{number}"), self.after))
    }

    /// Reads text that has no more digits than the pattern, of which PostgreSQL would drop some.
    pub fn parse(&self, text: &str) -> Result<f64> {
        let number: String =
            text.chars().filter(|c| c.is_ascii_digit() || "-.".contains(*c)).collect();
        let unsigned = number.trim_start_matches('-');
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let fits = whole.len() <= self.whole.matches(['0', '9']).count()
            && fraction.len() <= self.fraction.as_ref().map_or(0, String::len);
        let value = number.parse().ok().filter(|_| fits);
        value.ok_or_else(|| exec_datafusion_err!("\"{text}\" is no number of the given pattern"))
    }
}
