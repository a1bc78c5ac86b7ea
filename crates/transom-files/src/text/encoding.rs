//! Brings text to UTF-8.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::error::refuse;
use crate::input::{Input, Spool};
use crate::{Context, Result};

/// Converts text whose byte-order mark, or else `declared`, names an encoding other than UTF-8.
pub(crate) fn to_utf8(
    input: Input,
    declared: Option<&'static Encoding>,
    spool: &mut Spool,
    context: &Context,
) -> Result<Input> {
    let marked = Encoding::for_bom(&input.bytes(0, 3)?).map(|(encoding, _)| encoding);
    match marked.or(declared) {
        Some(encoding) if encoding != UTF_8 => {
            let mut builder = DecodeReaderBytesBuilder::new();
            builder.encoding(Some(encoding)).bom_override(true);
            spool.copy(&input.name, builder.build(input.buffered()), context)
        }
        _ => Ok(input),
    }
}

/// The likeliest encoding of text that stops being UTF-8 at `offset`.
pub(crate) fn detect(input: &Input, offset: u64, declared: bool) -> Result<&'static Encoding> {
    let start = offset.saturating_sub(256 << 10);
    let sample = input.bytes(start, 512 << 10)?;
    // Any other encoding would garble UTF-8 that has merely been damaged.
    let (mut valid, mut invalid) = (0, 0);
    for chunk in sample.utf8_chunks() {
        valid += chunk.valid().chars().filter(|letter| !letter.is_ascii()).count();
        invalid += chunk.invalid().len();
    }
    if declared || valid > 2 * invalid || input.bytes(0, 3)? == "\u{feff}".as_bytes() {
        let before = String::from_utf8_lossy(&sample[..(offset - start) as usize]);
        let before: String = before.chars().rev().take(30).take_while(|&c| c != '\n').collect();
        refuse!(
            "{} is UTF-8 except at byte {offset}, after {:?}; correct it, or use --encoding",
            input.name,
            before.chars().rev().collect::<String>()
        );
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&sample, start + sample.len() as u64 == input.len);
    Ok(detector.guess(None, Utf8Detection::Deny))
}
