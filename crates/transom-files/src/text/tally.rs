//! Counts what a column's values could be, without converting them.
//!
//! Every value of a file passes through here, so the usual spellings of a number are recognised
//! from one vector comparison. Tallies of different parts of a file merge in any order.

use std::ops::Range;

use chrono::Datelike;
use wide::u8x16;

use super::moment::{Moment, Order, Scanner};
use super::number::{Number, is_number_word};
use super::pattern::Pattern;
use super::split::{Cell, Piece, mask};
use crate::DecimalMark::{self, Comma, Point};

/// Any integer of this many digits is exact as a double.
pub(crate) const EXACT_DIGITS: usize = 15;

/// The spellings of null that hold besides an empty field.
#[derive(Clone, Debug, Default)]
pub(crate) struct Nulls(pub Vec<String>);

impl Nulls {
    pub fn in_any_column(&self, text: &[u8]) -> bool {
        self.0.iter().any(|null| null.as_bytes() == text)
    }

    /// The usual spellings do not hold among text, where `NA` may be Namibia.
    pub fn among_typed_values(&self, text: &[u8]) -> bool {
        const USUAL: [&[u8]; 7] = [b"na", b"n/a", b"#n/a", b"<na>", b"null", b"none", b"\\n"];
        self.0.is_empty()
            && text.len() <= 4
            && USUAL.iter().any(|null| text.eq_ignore_ascii_case(null))
    }
}

pub(crate) fn read_boolean(text: &[u8]) -> Option<bool> {
    if text.eq_ignore_ascii_case(b"true") {
        return Some(true);
    }
    text.eq_ignore_ascii_case(b"false").then_some(false)
}

/// The values that are numbers under one decimal mark.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Numbers {
    pub count: u64,
    /// Bit `n` is set if some number has `n` digits before the mark, or `n` after it.
    pub wholes: u64,
    pub scales: u64,
    pub scientific: bool,
    /// Some number's whole part is too long for a double, or even for 64 bits.
    pub long: bool,
    pub huge: bool,
    /// A bit for each currency or percent sign.
    pub units: u8,
}

impl Numbers {
    fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.wholes |= other.wholes;
        self.scales |= other.scales;
        self.scientific |= other.scientific;
        self.long |= other.long;
        self.huge |= other.huge;
        self.units |= other.units;
    }

    fn add(&mut self, number: Number) {
        let (whole, scientific) = (number.whole_len(), number.is_scientific());
        // Programs print doubles of up to sixteen whole digits without an exponent.
        let long = whole > EXACT_DIGITS + usize::from(number.fraction.is_some()) && !scientific;
        self.merge(&Self {
            count: 1,
            wholes: bit(whole),
            scales: number.fraction.map_or(0, |digits| bit(digits.len())),
            scientific,
            long,
            huge: long && whole > 18 && number.to_integer().is_none(),
            units: number.unit,
        });
    }
}

fn bit(count: usize) -> u64 {
    1 << count.min(63)
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Tally {
    /// Everything but nulls of any spelling.
    pub values: u64,
    pub quoted: u64,
    pub booleans: u64,
    /// Values that are numbers, or dates, in any spelling.
    pub numeric: u64,
    pub dated: u64,
    /// Indexed by [`DecimalMark`].
    pub numbers: [Numbers; 2],
    /// Values that are nothing but digits, and a bit for each of their lengths.
    pub digit_strings: u64,
    pub digit_lengths: u64,
    /// Those of them that a leading zero keeps from being numbers.
    pub zero_padded: u64,
    /// Dates without and with an offset, under each [`Order`].
    pub dates: [[u64; 3]; 2],
    /// Dates that have a time of day, and times of day alone.
    pub clocks: u64,
    pub times: u64,
    pub patterned: u64,
    /// Some value, such as `1.234` or `03/04/2025`, can be read in two ways.
    pub two_numbers: bool,
    pub two_dates: bool,
    pub comma_in_number: bool,
    pub nanos: bool,
    /// Some date is beyond what 64 bits of nanoseconds reach.
    pub far: bool,
    /// Some value is a usual spelling of null.
    pub missing: bool,
    /// Some field would need rewriting for other programs to read it: as text, or as its type.
    pub odd_text: bool,
    pub odd_value: bool,
}

impl Tally {
    pub fn merge(&mut self, other: &Self) {
        self.values += other.values;
        self.quoted += other.quoted;
        self.booleans += other.booleans;
        self.numeric += other.numeric;
        self.dated += other.dated;
        self.digit_strings += other.digit_strings;
        self.digit_lengths |= other.digit_lengths;
        self.zero_padded += other.zero_padded;
        self.clocks += other.clocks;
        self.times += other.times;
        self.patterned += other.patterned;
        self.two_numbers |= other.two_numbers;
        self.two_dates |= other.two_dates;
        self.comma_in_number |= other.comma_in_number;
        self.nanos |= other.nanos;
        self.far |= other.far;
        self.missing |= other.missing;
        self.odd_text |= other.odd_text;
        self.odd_value |= other.odd_value;
        for (numbers, other) in self.numbers.iter_mut().zip(&other.numbers) {
            numbers.merge(other);
        }
        for (count, other) in
            self.dates.as_flattened_mut().iter_mut().zip(other.dates.as_flattened())
        {
            *count += other;
        }
    }

    pub fn of(cell: &Cell, nulls: &Nulls) -> Self {
        let mut tally = Self::default();
        tally.add(cell, nulls, &[]);
        tally
    }

    pub fn numbers(&self, mark: DecimalMark) -> &Numbers {
        &self.numbers[mark as usize]
    }

    pub fn dates(&self, order: Order) -> u64 {
        self.dates[0][order as usize] + self.dates[1][order as usize]
    }

    pub fn add_column(&mut self, piece: &Piece, field: usize, nulls: &Nulls, patterns: &[Pattern]) {
        let nothing_declared = nulls.0.is_empty() && patterns.is_empty();
        let (mut integers, mut negatives, mut fractions) = (Numbers::default(), 0, 0);
        for &row in &piece.rows {
            let span = piece.field(row, field);
            let mut plain = Plain::read(&piece.bytes, span.clone());
            if plain.is_none()
                && let Some(within) = piece.within_quotes(&span)
            {
                plain = Plain::read(&piece.bytes, within);
                self.quoted += u64::from(plain.is_some() && nothing_declared);
            }
            match plain.filter(|_| nothing_declared) {
                Some(Plain::Integer { digits, negative }) => {
                    integers.count += 1;
                    integers.wholes |= 1 << digits;
                    negatives += u64::from(negative);
                }
                Some(Plain::Fraction { mark, whole, scale, or_thousands }) => {
                    if or_thousands {
                        let other = &mut self.numbers[1 - mark as usize];
                        other.count += 1;
                        other.wholes |= 1 << (whole + scale);
                        self.two_numbers = true;
                    }
                    let numbers = &mut self.numbers[mark as usize];
                    numbers.count += 1;
                    numbers.wholes |= 1 << whole;
                    numbers.scales |= 1 << scale;
                    fractions += 1;
                    if mark == Comma {
                        (self.comma_in_number, self.odd_value) = (true, true);
                    }
                }
                None if span.is_empty() => {}
                None => self.add_field(piece, span, nulls, patterns),
            }
        }
        self.values += integers.count + fractions;
        self.numeric += integers.count + fractions;
        self.digit_strings += integers.count - negatives;
        self.digit_lengths |= integers.wholes;
        self.numbers.iter_mut().for_each(|numbers| numbers.merge(&integers));
    }

    #[inline(never)]
    fn add_field(
        &mut self,
        piece: &Piece,
        span: Range<usize>,
        nulls: &Nulls,
        patterns: &[Pattern],
    ) {
        let cell = piece.cell_at(span.clone());
        let is_padded = |text: &[u8]| text.len() != text.trim_ascii().len();
        self.odd_text |= is_padded(&piece.bytes[span]);
        self.odd_value |= self.odd_text || (cell.quoted && is_padded(&cell.text));
        self.add(&cell, nulls, patterns);
    }

    #[inline]
    fn add(&mut self, cell: &Cell, nulls: &Nulls, patterns: &[Pattern]) {
        let text = cell.text.trim_ascii();
        if text.is_empty() || nulls.in_any_column(text) {
            (self.odd_text, self.odd_value) = (true, true);
            return;
        }
        if nulls.among_typed_values(text) {
            (self.missing, self.odd_value) = (true, true);
            return;
        }
        self.values += 1;
        self.quoted += u64::from(cell.quoted);
        self.patterned += u64::from(patterns.iter().any(|pattern| pattern.read(text).is_some()));
        if text[0].is_ascii_alphabetic() {
            if read_boolean(text).is_some() {
                self.booleans += 1;
                return;
            }
            if !is_number_word(text) && (text.len() < 8 || Scanner(text).month().is_none()) {
                return;
            }
        }
        match Moment::read(text) {
            Some(moment) => self.add_moment(&moment),
            None => self.add_number(text),
        }
    }

    #[inline]
    fn add_moment(&mut self, moment: &Moment) {
        self.odd_value |= !moment.standard;
        self.nanos |= moment.clock.is_some_and(|nanos| nanos % 1000 != 0);
        let Some(first) = moment.dates.into_iter().flatten().next() else {
            self.times += 1;
            return;
        };
        self.dated += 1;
        self.clocks += u64::from(moment.clock.is_some());
        self.far |= !(1678..2262).contains(&first.year());
        let counts = &mut self.dates[usize::from(moment.offset.is_some())];
        for (count, date) in counts.iter_mut().zip(moment.dates) {
            *count += u64::from(date.is_some());
            self.two_dates |= date.is_some_and(|date| date != first);
        }
    }

    fn add_number(&mut self, text: &[u8]) {
        if text.iter().all(u8::is_ascii_digit) {
            self.digit_strings += 1;
            self.digit_lengths |= bit(text.len());
            self.zero_padded += u64::from(matches!(text, [b'0', _, ..]));
        }
        let readings = [Point, Comma].map(|mark| Number::read(text, mark).filter(|n| !n.is_code()));
        for (numbers, number) in self.numbers.iter_mut().zip(readings) {
            let Some(number) = number else { continue };
            numbers.add(number);
            self.comma_in_number |= text.contains(&b',');
            let usual = |byte: &u8| byte.is_ascii_digit() || b".eE+-".contains(byte);
            self.odd_value |= !text.iter().all(usual) || text.ends_with(b"-");
        }
        self.numeric += u64::from(readings.iter().any(Option::is_some));
        if let [Some(point), Some(comma)] = readings {
            self.two_numbers |= point.fraction != comma.fraction;
        }
    }
}

/// A number of the usual shape.
enum Plain {
    Integer { digits: usize, negative: bool },
    Fraction { mark: DecimalMark, whole: usize, scale: usize, or_thousands: bool },
}

impl Plain {
    /// `bytes` are padded, so that 32 can be loaded from the start of any field.
    #[inline(always)]
    fn read(bytes: &[u8], span: Range<usize>) -> Option<Self> {
        let negative = bytes[span.start] == b'-';
        let start = span.start + usize::from(negative);
        let len = span.end.wrapping_sub(start);
        let text = bytes[start..].first_chunk::<32>().filter(|_| (1..32).contains(&len))?;
        let is_digit = |lane: u8x16| {
            let value = lane - u8x16::splat(b'0');
            value.min(u8x16::splat(9)).simd_eq(value)
        };
        let others = !mask(text, is_digit) & ((1 << len) - 1);
        if others == 0 {
            let plain = len <= EXACT_DIGITS && (text[0] != b'0' || len == 1);
            return plain.then_some(Self::Integer { digits: len, negative });
        }
        let whole = others.trailing_zeros() as usize;
        let scale = len - whole - 1;
        let mark = match text[whole] {
            b'.' => Point,
            b',' => Comma,
            _ => return None,
        };
        let or_thousands = scale == 3 && whole <= 3 && text[0] != b'0';
        let plain = others.is_power_of_two() && (1..=EXACT_DIGITS).contains(&whole) && scale > 0;
        plain.then_some(Self::Fraction { mark, whole, scale, or_thousands })
    }
}
