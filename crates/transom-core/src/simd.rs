//! Loops that are compiled for several instruction sets, one of which is chosen at run time.
//! NEON is part of every 64-bit Arm, so it needs no version of its own.

use std::mem::MaybeUninit;
use std::sync::LazyLock;

use arrow::buffer::BooleanBuffer;
use multiversion::multiversion;

/// Calls `body`, which gains only from what is inlined into it: use [`vectorized!`].
#[multiversion(targets(
    "x86_64+avx512f+avx512bw+avx512dq+avx512vl+avx2+bmi1+bmi2+lzcnt+popcnt",
    "x86_64+avx2+bmi1+bmi2+lzcnt+popcnt",
))]
pub(crate) fn dispatch<A, R>(argument: A, body: impl FnOnce(A) -> R) -> R {
    body(argument)
}

/// Evaluates an expression with the best instructions of this processor.
macro_rules! vectorized {
    ($body:expr) => {
        $crate::simd::dispatch(
            (),
            #[inline(always)]
            |()| $body,
        )
    };
}
pub(crate) use vectorized;

/// `Vec::extend`, vectorised.
#[inline]
pub(crate) fn extend<T>(target: &mut Vec<T>, items: impl ExactSizeIterator<Item = T>) {
    dispatch(
        items,
        #[inline(always)]
        |items| append(target, items),
    );
}

/// `Vec::extend` for code that is [`vectorized!`], into which the standard one is not reliably inlined.
#[inline(always)]
pub(crate) fn append<T>(target: &mut Vec<T>, items: impl ExactSizeIterator<Item = T>) {
    #[inline(always)]
    fn write<T>(slots: &mut [MaybeUninit<T>], items: impl Iterator<Item = T>) -> usize {
        let mut written = 0;
        for (slot, item) in slots.iter_mut().zip(items) {
            slot.write(item);
            written += 1;
        }
        written
    }
    target.reserve(items.len());
    let written = write(target.spare_capacity_mut(), items);
    // SAFETY: that many slots past the old length were just written.
    unsafe { target.set_len(target.len() + written) };
}

#[inline]
pub(crate) fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Vec<T> {
    let mut collected = Vec::with_capacity(items.len());
    extend(&mut collected, items);
    collected
}

/// `Iterator::all` without the early exit that keeps it from being vectorised.
#[inline]
pub(crate) fn all(flags: impl Iterator<Item = bool>) -> bool {
    dispatch(
        flags,
        #[inline(always)]
        |flags| {
            let mut failures = 0u32;
            for flag in flags {
                failures |= u32::from(!flag);
            }
            failures == 0
        },
    )
}

pub(crate) fn count_true(flags: &[bool]) -> usize {
    vectorized!(flags.iter().map(|&flag| u32::from(flag)).sum::<u32>() as usize)
}

/// The least and the greatest word, or `(u64::MAX, 0)` if there is none.
pub(crate) fn extent(words: &[u64]) -> (u64, u64) {
    vectorized!(words.iter().fold((u64::MAX, 0), |(low, high), &w| (low.min(w), high.max(w))))
}

/// Starts to load `items[index]` into the first-level cache. The index may be out of range.
#[inline(always)]
pub(crate) fn prefetch<T>(items: *const T, index: usize) {
    hint::<3>(items.wrapping_add(index).cast());
}

/// Like [`prefetch`], for what is needed much later: it loads into the second-level cache.
#[inline(always)]
pub(crate) fn prefetch_far<T>(items: *const T, index: usize) {
    hint::<2>(items.wrapping_add(index).cast());
}

#[inline(always)]
fn hint<const LOCALITY: i32>(address: *const i8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint, which neither reads the address nor faults on it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<LOCALITY>(address);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// A sorted bucket is read in no order, so it is prefetched, in order, this many rows before.
pub(crate) const NEXT_BUCKET: usize = 24 << 10;

/// How many rows ahead a loop over a large table prefetches.
pub(crate) const LOOKAHEAD: usize = 24;

/// Packs flags into words, the first flag in the lowest bit.
pub(crate) fn pack_bits(flags: &[bool], words: &mut [u64]) {
    let pack = |flags: &[bool; 64]| {
        // The product has the low bits of all eight bytes in its highest.
        let byte = |flags: [bool; 8]| {
            (u64::from_le_bytes(flags.map(u8::from)).wrapping_mul(0x0102_0408_1020_4080) >> 56)
                as u8
        };
        u64::from_le_bytes(std::array::from_fn(|index| byte(flags.as_chunks().0[index])))
    };
    let (whole, rest) = flags.as_chunks::<64>();
    for (word, flags) in words.iter_mut().zip(whole) {
        *word = pack(flags);
    }
    if !rest.is_empty() {
        words[whole.len()] = pack(&std::array::from_fn(|bit| rest.get(bit) == Some(&true)));
    }
}

pub(crate) fn unpack_bits(bits: &BooleanBuffer, flags: &mut Vec<bool>) {
    static BYTES: LazyLock<[[bool; 8]; 256]> = LazyLock::new(|| {
        std::array::from_fn(|byte| std::array::from_fn(|bit| byte >> bit & 1 == 1))
    });
    let (bytes, length) = (&*BYTES, flags.len() + bits.len());
    for word in bits.bit_chunks().iter_padded() {
        flags.extend_from_slice(
            word.to_le_bytes().map(|byte| bytes[usize::from(byte)]).as_flattened(),
        );
    }
    flags.truncate(length);
}

/// Finds a word's set bits by their rank.
#[derive(Clone, Copy)]
pub(crate) struct BitFinder {
    can_deposit: bool,
}

impl BitFinder {
    pub(crate) fn new() -> Self {
        let can_deposit = cfg_select! {
            // AMD's processors, which alone have SSE4a, were slow at it until they also had VAES.
            target_arch = "x86_64" => {
                is_x86_feature_detected!("bmi2")
                    && (is_x86_feature_detected!("vaes") || !is_x86_feature_detected!("sse4a"))
            }
            _ => false,
        };
        Self { can_deposit }
    }

    /// The index of the set bit that has `before` set bits below it.
    #[inline(always)]
    pub(crate) fn nth(self, word: u64, mut before: u32) -> usize {
        if self.can_deposit {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the processor has BMI2.
            return unsafe { std::arch::x86_64::_pdep_u64(1 << before, word) }.trailing_zeros()
                as usize;
        }
        let mut index = 0;
        for width in [32, 16, 8, 4, 2, 1] {
            let count = (word >> index & ((1 << width) - 1)).count_ones();
            let is_above = u32::from(before >= count).wrapping_neg();
            before -= count & is_above;
            index += width & is_above;
        }
        index as usize
    }
}

#[cfg(test)]
mod tests {
    use super::BitFinder;

    #[test]
    fn both_ways_find_every_bit() {
        let mut rng = fastrand::Rng::with_seed(0);
        for word in std::iter::repeat_with(|| rng.u64(..)).take(100).chain([1 << 63, !0]) {
            for (before, bit) in (0..).zip((0..64).filter(|bit| word >> bit & 1 == 1)) {
                assert_eq!(BitFinder::new().nth(word, before), bit);
                assert_eq!(BitFinder { can_deposit: false }.nth(word, before), bit);
            }
        }
    }
}
