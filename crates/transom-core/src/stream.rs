//! Writes results that no cache could keep straight to memory.
//!
//! An ordinary store first loads the line that it overwrites. One that goes past the cache does not,
//! and writes a large result in 60% of the time.

/// Whether an array of so many values is best written with [`copy`].
pub(crate) fn pays<T>(length: usize) -> bool {
    cfg!(target_arch = "x86_64") && length * size_of::<T>() >= 16 << 20
}

/// Copies the bytes of `values` past the cache.
///
/// # Safety
/// `target` must have room for the values, apart from them, that no other thread is using.
pub(crate) unsafe fn copy<T>(values: &[T], target: *mut T) {
    let (from, to, bytes) =
        (values.as_ptr().cast::<u8>(), target.cast::<u8>(), size_of_val(values));
    let head = to.align_offset(LINE).min(bytes);
    let tail = head + (bytes - head) / LINE * LINE;
    // SAFETY: the three parts are those of the caller's promise, and the middle one is whole lines.
    unsafe {
        to.copy_from_nonoverlapping(from, head);
        copy_lines(from.add(head), to.add(head), tail - head);
        to.add(tail).copy_from_nonoverlapping(from.add(tail), bytes - tail);
    }
}

const LINE: usize = 64;

/// In assembly, because the intrinsics may not be given a value's padding.
#[cfg(target_arch = "x86_64")]
unsafe fn copy_lines(from: *const u8, to: *mut u8, bytes: usize) {
    // SAFETY: `to` is aligned, and the fence orders these stores before any that publishes them.
    unsafe {
        std::arch::asm!(
            "jmp 3f",
            "2:",
            ".irp part, 0, 16, 32, 48",
            "movups {value}, [{from} + {done} + \\part]",
            "movntps [{to} + {done} + \\part], {value}",
            ".endr",
            "add {done}, 64",
            "3:",
            "cmp {done}, {bytes}",
            "jb 2b",
            "sfence",
            from = in(reg) from,
            to = in(reg) to,
            bytes = in(reg) bytes,
            done = inout(reg) 0usize => _,
            value = out(xmm_reg) _,
            options(nostack),
        );
    }
}

#[cfg(not(target_arch = "x86_64"))]
unsafe fn copy_lines(from: *const u8, to: *mut u8, bytes: usize) {
    // SAFETY: the caller's promise.
    unsafe { to.copy_from_nonoverlapping(from, bytes) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn copies_at_any_alignment() {
        let values: Vec<u8> = (1..=255).collect();
        for (first, length) in (0..64).flat_map(|first| (0..200).map(move |length| (first, length)))
        {
            let (mut target, mut expected) = ([0; 300], [0; 300]);
            expected[first..][..length].copy_from_slice(&values[..length]);
            // SAFETY: the line above shows that there is room.
            unsafe { super::copy(&values[..length], target[first..].as_mut_ptr()) };
            assert_eq!(target, expected);
        }
    }
}
