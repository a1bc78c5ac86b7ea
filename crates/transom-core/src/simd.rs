//! Loops that are compiled for several instruction sets, one of which is chosen at run time.
//! NEON is part of every 64-bit Arm, so it needs no version of its own.

use std::mem::MaybeUninit;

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

/// `Vec::extend`, vectorised. The standard one is not reliably inlined into [`dispatch`].
#[inline]
pub(crate) fn extend<T>(target: &mut Vec<T>, items: impl ExactSizeIterator<Item = T>) {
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
    let slots = target.spare_capacity_mut();
    let written = dispatch(
        items,
        #[inline(always)]
        |items| write(slots, items),
    );
    // SAFETY: that many slots past the old length were just written.
    unsafe { target.set_len(target.len() + written) };
}

#[inline]
pub(crate) fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Vec<T> {
    let mut collected = Vec::with_capacity(items.len());
    extend(&mut collected, items);
    collected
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
    let pack = |flags: &[bool]| {
        flags.iter().enumerate().fold(0, |word, (bit, &flag)| word | u64::from(flag) << bit)
    };
    let (whole, rest) = flags.as_chunks::<64>();
    vectorized!(for (word, flags) in words.iter_mut().zip(whole) {
        *word = pack(flags);
    });
    if !rest.is_empty() {
        words[whole.len()] = pack(rest);
    }
}

pub(crate) fn unpack_bits(bits: &BooleanBuffer, flags: &mut Vec<bool>) {
    let length = flags.len() + bits.len();
    vectorized!(for word in bits.bit_chunks().iter_padded() {
        flags.extend_from_slice(&std::array::from_fn::<_, 64, _>(|bit| word >> bit & 1 == 1));
    });
    flags.truncate(length);
}
