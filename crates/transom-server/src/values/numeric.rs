//! The binary format of `numeric`: four 16-bit words, then digits in base 10,000.
//!
//! ```text
//! -12345.6    count 3, weight 1, sign 0x4000, scale 1, digits 1 2345 6000
//! ```
//!
//! The weight is the power of 10,000 of the first digit.

use bytes::BufMut;

const NEGATIVE: u16 = 0x4000;

/// `text` is plain decimal digits, with perhaps a sign and a point.
pub fn to_binary(text: &str) -> Vec<u8> {
    let unsigned = text.trim_start_matches('-');
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let (before, after) = (whole.len().next_multiple_of(4), fraction.len().next_multiple_of(4));
    let padded = format!("{whole:0>before$}{fraction:0<after$}");
    let digit = |four: &[u8]| four.iter().fold(0, |sum, byte| sum * 10 + u16::from(byte - b'0'));
    let digits: Vec<u16> = padded.as_bytes().chunks(4).map(digit).collect();
    let end = digits.iter().rposition(|digit| *digit != 0).map_or(0, |last| last + 1);
    let start = digits[..end].iter().take_while(|digit| **digit == 0).count();

    let mut bytes = Vec::new();
    bytes.put_u16((end - start) as u16);
    bytes.put_i16(if end == 0 { 0 } else { (before / 4) as i16 - 1 - start as i16 });
    bytes.put_u16(if text.starts_with('-') { NEGATIVE } else { 0 });
    bytes.put_u16(fraction.len() as u16);
    digits[start..end].iter().for_each(|digit| bytes.put_u16(*digit));
    bytes
}

pub fn to_text(bytes: &[u8]) -> Option<String> {
    let (words, []) = bytes.as_chunks() else { return None };
    let words: Vec<u16> = words.iter().copied().map(u16::from_be_bytes).collect();
    let [count, weight, sign, scale, ref digits @ ..] = words[..] else { return None };
    if digits.len() != usize::from(count) || digits.iter().any(|digit| *digit > 9999) {
        return None;
    }
    let sign = match sign {
        0 => "",
        NEGATIVE => "-",
        0xc000 => return Some("NaN".into()),
        0xd000 => return Some("Infinity".into()),
        0xf000 => return Some("-Infinity".into()),
        _ => return None,
    };
    let weight = i32::from(weight as i16);
    let digit = |power: i32| {
        let digit = usize::try_from(weight - power).ok().and_then(|index| digits.get(index));
        format!("{:04}", digit.unwrap_or(&0))
    };
    let whole: String = (0..=weight).rev().map(digit).collect();
    let fraction: String = (1..=i32::from(scale.div_ceil(4))).map(|place| digit(-place)).collect();
    let (whole, point) = (whole.trim_start_matches('0'), if scale > 0 { "." } else { "" });
    Some(format!("{sign}{whole:0>1}{point}{}", &fraction[..scale.into()]))
}
