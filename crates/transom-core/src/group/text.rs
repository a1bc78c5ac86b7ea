//! Groups text. Short text is its own word. Long text is grouped by a hash, and then each row is
//! compared with an example of its group, so that two texts are never taken for one.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{Groups, hash};
use crate::column::{Reader, Texts};
use crate::simd::{LOOKAHEAD, prefetch, vectorized};
use crate::{Context, Result};

/// The groups, and a row of each. The rows are left out if all texts are short.
pub(crate) fn group_texts(
    texts: &Arc<Texts>,
    rows: usize,
    context: &Context,
) -> Result<(Groups, Vec<u32>)> {
    loop {
        let any_long = Arc::new(AtomicBool::new(false));
        let groups = Groups::of_words(words(texts.clone(), any_long.clone()), rows, context)?;
        if !any_long.load(Relaxed) {
            return Ok((groups, Vec::new()));
        }
        let example_rows = groups.examples(context)?;
        let examples: Vec<_> = example_rows.iter().map(|&row| texts.get(row as usize)).collect();
        let are_far = groups.outgrows_cache(128);
        let exact = context.all_blocks(rows, |block| {
            let ids = groups.ids.read(block.clone());
            let expected: Vec<_> = ids.iter().map(|&id| examples[id as usize]).collect();
            let mut is_exact = true;
            texts.each(
                block,
                #[inline(always)]
                |index, text| {
                    if let Some(ahead) = expected.get(index + LOOKAHEAD).filter(|_| are_far) {
                        prefetch(ahead.as_ptr(), 0);
                        prefetch(ahead.as_ptr(), ahead.len().saturating_sub(1));
                    }
                    is_exact &= hash::is_same(text, expected[index]);
                },
            );
            is_exact
        })?;
        // Otherwise two hashes collided, and the next round hashes with another seed.
        if exact {
            return Ok((groups, example_rows));
        }
    }
}

fn words(texts: Arc<Texts>, any_long: Arc<AtomicBool>) -> Reader<u64> {
    let seeds = [hash::random_seed(), hash::random_seed()];
    Reader::computed(move |rows| {
        let mut words = texts.short_words(rows.clone());
        if Texts::is_long(vectorized!(words.iter().fold(0, |all, word| all | word))) {
            any_long.store(true, Relaxed);
            texts.each(
                rows,
                #[inline(always)]
                |index, text| {
                    if text.len() >= 8 {
                        words[index] = hash::of_text(text, seeds) | 8;
                    }
                },
            );
        }
        words
    })
}
