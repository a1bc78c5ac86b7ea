//! Dates and times as people spell them: `2025-03-04T09:30:00Z`, `3/4/25 9:30 AM`, `4 Mar 2025`.

use chrono::NaiveDate;

pub(crate) const NANOS_PER_SECOND: i64 = 1_000_000_000;
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// Which part comes first in a date that is all numbers, where the spelling does not show it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Order {
    #[default]
    Day,
    Month,
    Year,
}

impl Order {
    pub const ALL: [Self; 3] = [Self::Day, Self::Month, Self::Year];
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Moment {
    /// The date under each [`Order`]. A time of day alone has none.
    pub dates: [Option<NaiveDate>; 3],
    /// Nanoseconds since midnight.
    pub clock: Option<i64>,
    /// Seconds east of UTC.
    pub offset: Option<i32>,
    /// Whether it is spelled as ISO 8601 has it, which every other program reads.
    pub standard: bool,
}

impl Moment {
    #[inline]
    pub fn read(text: &[u8]) -> Option<Self> {
        let mut text = Scanner(text);
        let mut moment = Self::default();
        if let Some(date) = text.iso_date() {
            (moment.dates, moment.standard) = ([Some(date); 3], true);
        } else if text.0.iter().take(3).any(|&byte| byte == b':') {
            moment.clock = Some(text.clock(&mut moment.standard)?);
            return text.0.is_empty().then_some(moment);
        } else {
            moment.dates = text.dates().filter(|dates| dates.iter().any(Option::is_some))?;
        }
        if !text.0.is_empty() {
            if !text.eat(b" ") && !text.eat(b"T") {
                moment.standard = false;
                text.expect(b", ")?;
            }
            moment.clock = Some(text.clock(&mut moment.standard)?);
        }
        if !text.0.is_empty() {
            moment.standard &= !text.eat(b" ");
            moment.offset = Some(text.offset()?);
        }
        text.0.is_empty().then_some(moment)
    }

    pub fn has_date(&self) -> bool {
        self.dates.iter().any(Option::is_some)
    }

    /// Time since 1970 in units of `1 / per_second` seconds, in UTC if there is an offset.
    #[inline]
    pub fn since_epoch(&self, order: Order, per_second: i64) -> Option<i64> {
        let days = i64::from(self.dates[order as usize]?.to_epoch_days());
        let midnight = days * 86_400 - i64::from(self.offset.unwrap_or(0));
        let since_midnight = self.clock.unwrap_or(0) / (NANOS_PER_SECOND / per_second);
        midnight.checked_mul(per_second)?.checked_add(since_midnight)
    }
}

/// Nanoseconds since midnight. With `afternoon` given, hours run from 1 to 12.
#[inline]
pub(crate) fn clock(
    [hour, minute, second, nanos]: [u32; 4],
    afternoon: Option<bool>,
) -> Option<i64> {
    let hour = match afternoon {
        Some(afternoon) => {
            (1..=12).contains(&hour).then(|| hour % 12 + 12 * u32::from(afternoon))?
        }
        None => hour,
    };
    let seconds = i64::from(hour * 3600 + minute * 60 + second);
    (hour < 24 && minute < 60 && second < 60).then(|| seconds * NANOS_PER_SECOND + i64::from(nanos))
}

#[inline]
fn two_digits(tens: u8, ones: u8) -> Option<u32> {
    let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
    (tens < 10 && ones < 10).then(|| u32::from(tens * 10 + ones))
}

/// The text that is still to be read.
pub(crate) struct Scanner<'a>(pub &'a [u8]);

impl Scanner<'_> {
    /// Moves past `word`, in any letter case, if it comes next.
    #[inline]
    pub fn eat(&mut self, word: &[u8]) -> bool {
        let found = self.0.get(..word.len()).is_some_and(|next| next.eq_ignore_ascii_case(word));
        if found {
            self.0 = &self.0[word.len()..];
        }
        found
    }

    pub fn expect(&mut self, word: &[u8]) -> Option<()> {
        self.eat(word).then_some(())
    }

    fn one_of(&mut self, marks: &[u8]) -> Option<u8> {
        marks.iter().copied().find(|&mark| self.eat(&[mark]))
    }

    /// The value and the length of the next digits, of which there may be `most`, up to nine.
    #[inline]
    pub fn digits(&mut self, most: usize) -> Option<(u32, usize)> {
        let digits = self.0.iter().take(most).map_while(|&byte| char::from(byte).to_digit(10));
        let (value, len) = digits.fold((0, 0), |(value, len), digit| (value * 10 + digit, len + 1));
        self.0 = &self.0[len..];
        (len > 0).then_some((value, len))
    }

    pub fn exactly(&mut self, count: usize) -> Option<u32> {
        self.digits(count).filter(|&(_, len)| len == count).map(|(value, _)| value)
    }

    /// The digits after a decimal mark, as nanoseconds.
    #[inline]
    pub fn fraction(&mut self, most: usize) -> Option<u32> {
        const SCALES: [u32; 9] =
            [100_000_000, 10_000_000, 1_000_000, 100_000, 10_000, 1000, 100, 10, 1];
        self.digits(most).map(|(value, len)| value * SCALES[len - 1])
    }

    /// A month's English name, or its first three letters.
    pub fn month(&mut self) -> Option<u32> {
        let start = self.0.first_chunk::<3>()?.map(|byte| byte | 0x20);
        let index = MONTHS.iter().position(|name| name.as_bytes()[..3] == start)?;
        if !self.eat(MONTHS[index].as_bytes()) && !self.eat(b"sept") {
            self.0 = &self.0[3..];
        }
        Some(index as u32 + 1)
    }

    pub fn afternoon(&mut self) -> Option<bool> {
        if self.eat(b"pm") { Some(true) } else { self.eat(b"am").then_some(false) }
    }

    #[inline]
    fn iso_date(&mut self) -> Option<NaiveDate> {
        let [c0, c1, y0, y1, b'-', m0, m1, b'-', d0, d1, ref rest @ ..] = *self.0 else {
            return None;
        };
        let year = two_digits(c0, c1)? * 100 + two_digits(y0, y1)?;
        let date = NaiveDate::from_ymd_opt(year as i32, two_digits(m0, m1)?, two_digits(d0, d1)?)?;
        self.0 = rest;
        Some(date)
    }

    /// Four digits, or two that stand for 1969 to 2068 as in POSIX; and whether it was two.
    fn year(&mut self) -> Option<(u32, bool)> {
        match self.digits(4)? {
            (year, 4) if year >= 1000 => Some((year, false)),
            (year, 2) => Some((full_year(year), true)),
            _ => None,
        }
    }

    fn dates(&mut self) -> Option<[Option<NaiveDate>; 3]> {
        let date = |year: u32, month, day| NaiveDate::from_ymd_opt(year as i32, month, day);
        if let Some(month) = self.month() {
            self.eat(b".");
            self.one_of(b" -")?;
            let (day, _) = self.digits(2)?;
            self.eat(b",");
            self.one_of(b" -")?;
            return Some([date(self.year()?.0, month, day); 3]);
        }
        let (first, first_len) = self.digits(4)?;
        let mark = self.one_of(b"/-. ")?;
        let named = self.month();
        let (second, second_len) = named.map(|month| (month, 2)).or_else(|| self.digits(2))?;
        self.expect(&[mark]).filter(|()| named.is_some() || mark != b' ')?;
        if first_len == 4 {
            // 2024.1.5 is more often a version than a date.
            let (day, len) = self.digits(2)?;
            return (mark != b'.' || second_len + len == 4).then(|| [date(first, second, day); 3]);
        }
        let (year, short) = self.year().filter(|_| first_len <= 2)?;
        let (day_first, month_first) = (date(year, second, first), date(year, first, second));
        match mark {
            _ if named.is_some() => Some([day_first; 3]),
            b'/' => Some([day_first, month_first, None]),
            _ if short && first_len + second_len < 4 => None,
            // Wherever dates are written with points, the day comes first.
            b'.' => Some([day_first; 3]),
            _ => Some([
                day_first,
                month_first,
                date(full_year(first), second, year % 100).filter(|_| short),
            ]),
        }
    }

    #[inline]
    fn clock(&mut self, standard: &mut bool) -> Option<i64> {
        let mut parts = [0; 4];
        if let [h0, h1, b':', m0, m1, b':', s0, s1, ref rest @ ..] = *self.0 {
            parts = [two_digits(h0, h1)?, two_digits(m0, m1)?, two_digits(s0, s1)?, 0];
            self.0 = rest;
        } else {
            *standard = false;
            parts[0] = self.digits(2)?.0;
            self.expect(b":")?;
            parts[1] = self.exactly(2)?;
            if !self.eat(b":") {
                return self.half_of_day(parts, standard);
            }
            parts[2] = self.exactly(2)?;
        }
        if self.eat(b".") {
            parts[3] = self.fraction(9)?;
        }
        if self.0.is_empty() { clock(parts, None) } else { self.half_of_day(parts, standard) }
    }

    fn half_of_day(&mut self, parts: [u32; 4], standard: &mut bool) -> Option<i64> {
        let mut ahead = Scanner(self.0);
        let _spaced = ahead.eat(b" ") || ahead.eat("\u{202f}".as_bytes());
        let afternoon = ahead.afternoon();
        if afternoon.is_some() {
            (self.0, *standard) = (ahead.0, false);
        }
        clock(parts, afternoon)
    }

    fn offset(&mut self) -> Option<i32> {
        if self.eat(b"z") || self.eat(b"utc") || self.eat(b"gmt") {
            return Some(0);
        }
        let sign = if self.one_of(b"+-")? == b'-' { -1 } else { 1 };
        let hours = self.exactly(2)?;
        let minutes = if self.eat(b":") || !self.0.is_empty() { self.exactly(2)? } else { 0 };
        (hours < 24 && minutes < 60).then(|| sign * (hours * 3600 + minutes * 60) as i32)
    }
}

fn full_year(short: u32) -> u32 {
    short + if short < 69 { 2000 } else { 1900 }
}
