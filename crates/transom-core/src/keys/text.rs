//! Order words for text. Short text is its own word. Otherwise the distinct texts are sorted once,
//! and a text's word is its place among them.

use std::sync::Arc;

use crate::column::{Column, Reader, Texts, first_bytes};
use crate::group::{Groups, group_texts};
use crate::order::{Layout, Sortedness};
use crate::parallel::{blocks, split_mut};
use crate::{Context, Result};

pub(super) fn order_words(column: &Column, context: &Context) -> Result<Reader<u64>> {
    let (texts, rows) = (Arc::new(Texts::new(column, context)?), column.len());
    let all_short = |block| !texts.short_words(block).into_iter().any(Texts::is_long);
    if context.all_blocks(rows, all_short)? {
        return Ok(Reader::computed(move |rows| texts.short_words(rows)));
    }
    let (groups, examples) = group_texts(&texts, rows, context)?;
    let distinct: Vec<_> = examples.iter().map(|&row| texts.get(row as usize)).collect();
    let mut places = vec![0u32; distinct.len()];
    for (place, text) in (0..).zip(sort(&distinct, context)?) {
        places[text as usize] = place;
    }
    let places = groups.ids.look_up(Reader::new(places)).stored(rows, context)?;
    Ok(places.map(u64::from))
}

/// The indices of distinct texts, in order. A radix sort on the 16 bytes after the prefix that all
/// share leaves few texts to be compared.
fn sort(texts: &[&[u8]], context: &Context) -> Result<Vec<u32>> {
    let shared = context.map(blocks(0..texts.len()), |block| {
        let shared = |length: usize, text: &&[u8]| {
            texts[0][..length].iter().zip(*text).take_while(|(a, b)| a == b).count()
        };
        Ok(texts[block].iter().fold(texts[0].len(), shared))
    })?;
    let shared = shared.into_iter().min().unwrap_or(0);
    let words_at = |start: usize| {
        let words = context.fill_blocks(texts.len(), |block, words| {
            for (word, text) in words.iter_mut().zip(&texts[block]) {
                *word = first_bytes(text.get(start..).unwrap_or_default());
            }
        });
        words.map(Reader::new)
    };
    let words = [words_at(shared)?, words_at(shared + 8)?];
    let layout = Layout::new(&Groups::single(texts.len()), &words, Sortedness::Unsorted, context)?;
    let mut order = layout.gather(Reader::row_numbers(), context)?.to_vec(texts.len(), context)?;
    let peers = layout.peers(&words, context)?;
    let runs = split_mut(&mut order, peers.sizes()).filter(|run| run.len() > 1);
    context.map(runs, |run| {
        run.sort_unstable_by_key(|&index| &texts[index as usize][shared..]);
        Ok(())
    })?;
    Ok(order)
}
