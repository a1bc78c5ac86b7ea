//! PostgreSQL's `numeric`, where a decimal of fixed scale cannot hold it.
//!
//! A quotient or a mean has no fixed scale, so it is held in a double and good to 15 digits.
//! [`settle`] and [`to_scale`] remove the binary noise below those digits, so that `110 / 100.0 - 1`
//! equals `0.1` and a tie rounds as it would in decimal.

use arrow::datatypes::{Decimal128Type, DecimalType};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Rounding {
    /// How a `numeric` rounds.
    #[default]
    HalfAway,
    /// How a float rounds.
    HalfEven,
    Floor,
    Ceiling,
    TowardZero,
}

impl Rounding {
    #[inline]
    fn divide(self, value: i128, divisor: i128) -> i128 {
        let quotient = match (i64::try_from(value), i64::try_from(divisor)) {
            // Many times quicker than dividing 128 bits.
            (Ok(value), Ok(divisor)) => (value / divisor).into(),
            _ => value / divisor,
        };
        let rest = (value - quotient * divisor).abs();
        let away = match self {
            Self::HalfAway => rest >= divisor - rest,
            Self::HalfEven => rest + (quotient & 1) > divisor - rest,
            Self::Floor => rest > 0 && value < 0,
            Self::Ceiling => rest > 0 && value > 0,
            Self::TowardZero => false,
        };
        quotient + if away { value.signum() } else { 0 }
    }

    /// Multiplies by a power of ten, which may be negative. `None` is an overflow.
    pub fn shift(self, value: i128, places: i32) -> Option<i128> {
        let power = Decimal128Type::MAX_FOR_EACH_PRECISION.get(places.unsigned_abs() as usize);
        let power = power.map(|nines| nines + 1);
        match places {
            0 => Some(value),
            1.. => value.checked_mul(power.or((value == 0).then_some(0))?),
            _ => Some(self.divide(value, power.unwrap_or(i128::MAX))),
        }
    }
}

/// The powers of ten that a double holds exactly.
const POWERS: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
    1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
];

/// `value * 10^places`, rounded once where the power is exact.
#[inline]
pub fn shift(value: f64, places: i32) -> f64 {
    match POWERS.get(places.unsigned_abs() as usize) {
        Some(power) if places < 0 => value / power,
        Some(power) => value * power,
        None => value * 10_f64.powi(places / 2) * 10_f64.powi(places - places / 2),
    }
}

/// Moves a result to the short decimal beside it, if only the rounding of operands of this `size`
/// can lie between them.
#[inline]
pub fn settle(value: f64, size: f64) -> f64 {
    // The places that leave 14 digits, or 15 just above a power of ten: log10(2) is 1233 / 4096.
    let exponent = (size.to_bits() >> 52 & 0x7ff) as i32 - 1023;
    let Some(power) = POWERS.get((13 - ((exponent * 1233) >> 12)) as usize) else {
        return value + 0.0;
    };
    // Adding this rounds to a whole number. It also turns -0, which a numeric does not have, into 0.
    const WHOLE: f64 = (3_u64 << 51) as f64;
    let short = (value * power + WHOLE - WHOLE) / power;
    if (short - value).abs() <= 4.0 * f64::EPSILON * size.abs() { short } else { value }
}

/// The 15 digits that PostgreSQL keeps of a float when it makes it a `numeric`, as a decimal with
/// the given scale.
#[inline]
pub fn to_scale(value: f64, scale: i8, rounding: Rounding) -> Option<i128> {
    if !value.is_normal() {
        return value.is_finite().then_some(0);
    }
    // Far from a whole or a half, the last digits cannot matter.
    let halves = shift(value, scale.into()) * 2.0;
    let whole = halves as i64;
    let (past, noise) = ((halves - whole as f64).abs(), halves.abs() * 1e-14);
    if noise < past && past < 1.0 - noise {
        return Some(rounding.divide((whole * 2 + if value < 0.0 { -1 } else { 1 }).into(), 4));
    }
    let places = 14 - value.abs().log10().floor() as i32;
    rounding.shift((shift(value, places).round() as i64).into(), i32::from(scale) - places)
}

/// The nearest double to a decimal.
#[inline]
pub fn to_double(unscaled: i128, scale: i8) -> f64 {
    if unscaled.unsigned_abs() < 1 << 53 && usize::from(scale.unsigned_abs()) < POWERS.len() {
        shift(unscaled as i64 as f64, -i32::from(scale))
    } else {
        long_to_double(unscaled, scale)
    }
}

#[cold]
fn long_to_double(unscaled: i128, scale: i8) -> f64 {
    format!("{unscaled}e{}", -i32::from(scale)).parse().unwrap_or(f64::NAN)
}
