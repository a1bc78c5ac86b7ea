//! Chooses each column's type and spelling from its tally.

use super::column::Reading;
use super::moment::Order;
use super::pattern::Pattern;
use super::split::{Dialect, Origin};
use super::tally::{Nulls, Numbers, Tally};
use crate::DecimalMark::{self, Comma, Point};
use crate::names::Declared;
use crate::{ColumnType, ReadOptions};

/// What was decided of one column.
#[derive(Clone, Debug)]
pub(crate) struct Verdict {
    pub reading: Reading,
    /// Whether values may break the type, so that rows have to be checked.
    pub strict: bool,
    pub doubt: Option<Doubt>,
    /// Whether the fields can be copied to another CSV file as they are.
    pub copyable: bool,
}

/// Something that a user may have to be told, along with a value that shows it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Doubt {
    MostlyNumbers(DecimalMark),
    MostlyDates {
        order: Order,
        zoned: bool,
    },
    /// Too few are numbers for the rest to be dropped, though the column was meant to hold them.
    PartlyNumbers(DecimalMark),
    WhichMark,
    WhichOrder,
    FormatFitsNothing,
}

impl Doubt {
    /// Whether a value with this tally is the one to show.
    pub fn is_shown_by(self, value: &Tally) -> bool {
        match self {
            Self::MostlyNumbers(mark) | Self::PartlyNumbers(mark) => value.numbers(mark).count == 0,
            Self::MostlyDates { order, zoned } => {
                value.dates[usize::from(zoned)][order as usize] == 0
            }
            Self::WhichMark => value.two_numbers,
            Self::WhichOrder => value.two_dates,
            Self::FormatFitsNothing => true,
        }
    }
}

/// What holds for a whole table, by declaration or because its other columns show it.
pub(crate) struct Customs {
    dialect: Dialect,
    nulls: Nulls,
    declared_mark: Option<DecimalMark>,
    shown_mark: Option<DecimalMark>,
    shown_order: Option<Order>,
}

/// The one value that all items have, if there is one.
fn unanimous<T: PartialEq>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|first| items.all(|item| item == *first))
}

/// The choices with the highest count.
fn leaders<T: Copy>(choices: &[T], count: impl Fn(T) -> u64) -> Vec<T> {
    let most = choices.iter().map(|&choice| count(choice)).max();
    choices.iter().copied().filter(|&choice| Some(count(choice)) == most).collect()
}

fn nine_tenths(count: u64, tally: &Tally) -> bool {
    count > 0 && count * 10 >= tally.values * 9
}

impl Customs {
    pub fn new(tallies: &[Tally], dialect: Dialect, options: &ReadOptions) -> Self {
        fn shown<T: Copy + PartialEq>(
            tallies: &[Tally],
            choices: &[T],
            count: impl Fn(&Tally, T) -> u64,
        ) -> Option<T> {
            unanimous(tallies.iter().filter_map(|tally| {
                let leader = unanimous(leaders(choices, |choice| count(tally, choice)).into_iter());
                leader.filter(|&choice| nine_tenths(count(tally, choice), tally))
            }))
        }
        Self {
            dialect,
            nulls: Nulls(options.nulls.clone()),
            declared_mark: options.decimal,
            shown_mark: shown(tallies, &[Point, Comma], |tally, mark| tally.numbers(mark).count),
            shown_order: shown(tallies, &Order::ALL, Tally::dates),
        }
    }

    /// A column's decimal mark, or `None` if it could be either.
    fn mark(&self, tally: &Tally) -> Option<DecimalMark> {
        let has_comma = tally.comma_in_number;
        let is_typed = match self.dialect.origin {
            Origin::Delimited => true,
            Origin::Workbook => {
                tally.quoted > 0 && tally.quoted + tally.digit_strings >= tally.values
            }
            Origin::Json => false,
        };
        if !is_typed && !has_comma {
            return Some(Point);
        }
        let leaders = leaders(&[Point, Comma], |mark| tally.numbers(mark).count);
        if self.declared_mark.is_some() || leaders.len() == 1 || !tally.two_numbers {
            return Some(self.declared_mark.unwrap_or(leaders[0]));
        }
        // Programs that separate fields with commas write a decimal point.
        match (self.dialect.separator, self.shown_mark, has_comma) {
            (b',', Some(Comma), false) => None,
            (_, Some(mark), _) => Some(mark),
            (b',', None, _) | (b'\t' | b'|' | b'\n', None, false) => Some(Point),
            _ => None,
        }
    }

    /// The order of a column's dates, or `None` if it could be several.
    fn order(&self, tally: &Tally) -> Option<Order> {
        let leaders = leaders(&Order::ALL, |order| tally.dates(order));
        if leaders.len() == 1 || !tally.two_dates {
            return Some(leaders[0]);
        }
        self.shown_order.filter(|order| leaders.contains(order))
    }

    /// `patterns` are the column's own date formats, or else those given for any column.
    pub fn judge(&self, tally: &Tally, declared: &Declared, patterns: &[Pattern]) -> Verdict {
        let (mark, order) = (self.mark(tally), self.order(tally));
        let mut reading = Reading {
            mark: mark.unwrap_or(Point),
            order: order.unwrap_or_else(|| leaders(&Order::ALL, |order| tally.dates(order))[0]),
            empty_strings: self.dialect.origin == Origin::Json,
            ..Reading::new(ColumnType::Text, self.nulls.clone())
        };
        let may_be_dates = declared.kind.is_none_or(ColumnType::is_temporal);
        let patterned = may_be_dates
            && (!declared.date_formats.is_empty()
                || tally.patterned * 2 > tally.values
                || (tally.patterned > 0 && declared.kind.is_some()));
        let (mut strict, mut doubt) = (true, None);
        if patterned {
            reading.kind = declared.kind.unwrap_or(Pattern::kind(patterns));
            reading.patterns = patterns.to_vec();
            doubt = (tally.patterned == 0 && tally.values > 0).then_some(Doubt::FormatFitsNothing);
        } else if let Some(kind) = declared.kind {
            reading.kind = kind;
            strict = kind != ColumnType::Text;
        } else {
            let (kind, mixed) = self.infer(tally, reading.mark, reading.order);
            // Where spellings clash, coercion would drop more than a tenth of the rows.
            let fitting = tally.numbers(reading.mark).count.max(tally.dates(reading.order));
            strict = mixed.is_some() && declared.coerce && nine_tenths(fitting, tally);
            // It would also make 7 of 007.
            strict &= tally.zero_padded == 0 || !kind.is_numeric();
            doubt = mixed.filter(|_| !strict);
            reading.kind = match kind {
                _ if tally.values == 0 && declared.coerce => ColumnType::Double,
                _ if doubt.is_some() => ColumnType::Text,
                kind => kind,
            };
            let partly =
                kind == ColumnType::Text && declared.coerce && tally.numeric * 2 > tally.values;
            if partly && tally.digit_strings < tally.values {
                doubt = Some(Doubt::PartlyNumbers(reading.mark));
            }
        }
        if reading.kind.is_numeric() && mark.is_none() {
            doubt = Some(Doubt::WhichMark);
        } else if reading.kind.is_temporal() && order.is_none() && !patterned {
            doubt = Some(Doubt::WhichOrder);
        }
        let copyable = !strict
            && match reading.kind {
                ColumnType::Text => !tally.odd_text,
                _ if tally.odd_value => false,
                ColumnType::Timestamp { .. } => tally.clocks == tally.values,
                kind => !kind.is_numeric() || reading.mark == Point,
            };
        Verdict { reading, strict, doubt, copyable }
    }

    /// The type that the values suggest, with a doubt if not all of them fit it.
    fn infer(&self, tally: &Tally, mark: DecimalMark, order: Order) -> (ColumnType, Option<Doubt>) {
        let all = |count: u64| count == tally.values;
        let strings = self.dialect.origin == Origin::Json && all(tally.quoted);
        let numbers = tally.numbers(mark);
        // Codes of one length sort as text just as they would as numbers.
        let codes = all(tally.digit_strings) && tally.digit_lengths.is_power_of_two();
        if tally.values == 0 || (codes && (strings || numbers.huge || !all(numbers.count))) {
            (ColumnType::Text, None)
        } else if all(tally.booleans) && !strings {
            (ColumnType::Boolean, None)
        } else if all(tally.times) && !tally.nanos {
            (ColumnType::Time, None)
        } else if nine_tenths(tally.numeric + tally.zero_padded, tally) {
            let kind = number_type(numbers);
            let sure = kind.is_some() && all(numbers.count) && numbers.units.count_ones() <= 1;
            let doubt = (!sure || strings).then_some(Doubt::MostlyNumbers(mark));
            (kind.unwrap_or(ColumnType::Double), doubt)
        } else if nine_tenths(tally.dated, tally) {
            let [local, offset] = tally.dates.map(|counts| counts[order as usize]);
            let (zoned, nanos) = (offset > local, tally.nanos && !tally.far);
            let kind = match tally.clocks {
                0 => ColumnType::Date,
                _ => ColumnType::Timestamp { zoned, nanos },
            };
            (kind, (!all(local.max(offset))).then_some(Doubt::MostlyDates { order, zoned }))
        } else {
            (ColumnType::Text, None)
        }
    }
}

/// The simplest type that keeps the digits of every whole number, if there is one.
fn number_type(numbers: &Numbers) -> Option<ColumnType> {
    let longest = |lengths: u64| lengths.checked_ilog2().unwrap_or(0) as u8;
    let (whole, scale) = (longest(numbers.wholes), longest(numbers.scales));
    if numbers.scientific || (scale > 0 && (!numbers.long || whole + scale > 38)) {
        Some(ColumnType::Double)
    } else if scale == 0 && !numbers.huge {
        Some(ColumnType::Integer)
    } else {
        (whole <= 38).then_some(ColumnType::Decimal { precision: 38, scale })
    }
}
