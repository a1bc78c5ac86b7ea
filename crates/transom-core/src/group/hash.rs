//! Hashes of words and of long texts, cheap enough to be inlined in the loops that need them.

use std::hash::{BuildHasher, RandomState};

pub(super) fn random_seed() -> u64 {
    RandomState::new().hash_one(0)
}

/// A hash of 32 bits. It multiplies only halves of words, which vectors can do.
#[inline(always)]
pub(super) fn of_word(word: u64, seed: u64) -> u32 {
    let times = |a: u64, b: u64| u64::from(a as u32) * u64::from(b as u32);
    let sum = times(word, seed | 1).wrapping_add(times(word >> 32, seed >> 32 | 1));
    let mixed = times(sum ^ sum >> 32, 0x9E37_79B9);
    mixed as u32
}

/// The one of `count` places that a hash belongs in.
#[inline(always)]
pub(super) fn home(hash: u32, count: usize) -> u32 {
    ((u64::from(hash) * u64::from(count as u32)) >> 32) as u32
}

/// For a text of at least 8 bytes.
#[inline(always)]
pub(super) fn of_text(text: &[u8], [first, step]: [u64; 2]) -> u64 {
    // Each piece has a key of its own, so that no product waits for another.
    let mut key = first.wrapping_add(step.wrapping_mul(text.len() as u64));
    let mut mix = |piece: u128| {
        key = key.wrapping_add(first);
        let product = u128::from(piece as u64 ^ key) * u128::from((piece >> 64) as u64 ^ step);
        (product >> 64) as u64 ^ product as u64
    };
    let (pieces, last) = pieces(text);
    let hash = mix(last);
    pieces.fold(hash, |hash, piece| hash.wrapping_add(mix(piece)))
}

/// Whether two texts are equal, given that short ones of one length are. A call to `memcmp` would
/// take longer than the comparison.
#[inline(always)]
pub(super) fn is_same(a: &[u8], b: &[u8]) -> bool {
    if a.len() != b.len() {
        return false;
    }
    let ((a, a_last), (b, b_last)) = (pieces(a), pieces(b));
    a_last == b_last && a.zip(b).all(|(a, b)| a == b)
}

/// Pieces of 16 bytes that cover a text, and the last of them, which may overlap the one before.
#[inline(always)]
fn pieces(text: &[u8]) -> (impl Iterator<Item = u128>, u128) {
    let half = |bytes: Option<&[u8; 8]>| u128::from(bytes.map_or(0, |it| u64::from_le_bytes(*it)));
    let last = match text.last_chunk() {
        Some(bytes) => u128::from_le_bytes(*bytes),
        None => half(text.first_chunk()) | half(text.last_chunk()) << 64,
    };
    let (others, _) = text[..text.len().saturating_sub(1)].as_chunks();
    (others.iter().map(|bytes| u128::from_le_bytes(*bytes)), last)
}

#[cfg(test)]
mod tests {
    use super::{is_same, of_text, random_seed};

    #[test]
    fn every_byte_of_a_long_text_counts() {
        let seeds = [random_seed(), random_seed()];
        for text in (8..70).map(|length| vec![7; length]) {
            assert!(is_same(&text, &text.clone()));
            let changed = (0..text.len()).map(|at| [&text[..at], &[9], &text[at + 1..]].concat());
            for other in changed.chain([vec![7; text.len() + 1]]) {
                assert!(!is_same(&text, &other));
                assert_ne!(of_text(&text, seeds), of_text(&other, seeds));
            }
        }
    }
}
