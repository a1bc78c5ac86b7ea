//! Splits rows on disk into ranges of their keys, and so sorts them (a distribution sort).
//!
//! The splitters are quantiles of a sample. Rows that equal a splitter form a part of their own:
//! one partition, or one set of peers. So any skew ends in parts that fit or need no more splitting.

use arrow::array::ArrayRef;

use super::page::{join, pick};
use super::{Page, Room, Shuffle};
use crate::column::{Column, Reader};
use crate::group::Groups;
use crate::keys::sort_words;
use crate::order::{Layout, Sortedness};
use crate::parallel::blocks;
use crate::{Context, Result, SortKey};

const MOST_SPLITTERS: usize = 256;
const SAMPLED_PAGES: usize = 128;
const SAMPLE: usize = 8192;

pub(super) struct Part {
    pub pages: Vec<Page>,
    /// Whether all its rows have the same keys.
    pub is_equal: bool,
}

/// The parts come in the order of their keys, and each keeps the order of its rows.
pub(super) fn split(pages: &[Page], keys: &[SortKey], room: Room) -> Result<(Shuffle, Vec<Part>)> {
    let splitters = splitters(pages, keys, room)?;
    let count = splitters[0].len();
    let (shuffle, parts) = Shuffle::new(pages, room, |columns| {
        // Words compare only among rows that were given theirs together.
        let keyed = keys.iter().zip(&splitters).map(|(key, splitters)| {
            let chunks = [splitters].into_iter().chain(columns[key.column].chunks());
            (Column::new(splitters.data_type().clone(), chunks.cloned()), *key)
        });
        let words = sort_words(&keyed.collect::<Vec<_>>(), room.context)?;
        let mut hands = vec![Vec::new(); 2 * count + 1];
        for (row, part) in (0..).zip(route(&words, count, columns[0].len(), room.context)?) {
            hands[usize::from(part)].push(row);
        }
        Ok(hands)
    })?;
    let parts = parts.into_iter().enumerate();
    Ok((shuffle, parts.map(|(part, pages)| Part { pages, is_equal: part % 2 == 1 }).collect()))
}

/// For each key, its values in some rows that divide the others evenly.
fn splitters(pages: &[Page], keys: &[SortKey], room: Room) -> Result<Vec<ArrayRef>> {
    let columns: Vec<_> = keys.iter().map(|key| key.column).collect();
    let sampled = pages.iter().step_by(pages.len().div_ceil(SAMPLED_PAGES));
    let cost = room.cost_of(pages);
    let rows: usize = sampled.clone().map(Page::rows).sum();
    let step = rows.div_ceil(SAMPLE).max(room.cost_of(sampled.clone()).div_ceil(room.bytes));
    let sample = join(&room.context.map(sampled, |page| {
        let rows: Vec<_> = (0..page.rows as u32).step_by(step).collect();
        pick(&page.project(&columns).read_all()?, &rows)
    })?);
    let keys: Vec<_> = sample.iter().cloned().zip(keys.iter().copied()).collect();
    let order = order(&keys, room.context)?;
    let count = (2 * cost.div_ceil(room.usable())).min(MOST_SPLITTERS).min(order.len());
    let chosen: Vec<_> =
        (1..=count).map(|index| order[index * order.len() / (count + 1)]).collect();
    sample.iter().map(|column| column.take(chosen.clone(), None)).collect()
}

/// Each row's part. The words are those of `count` splitters in order, and then of the rows.
fn route(words: &[Reader<u64>], count: usize, rows: usize, context: &Context) -> Result<Vec<u16>> {
    let splitters: Vec<_> = words.iter().map(|words| words.read(0..count)).collect();
    let blocks = blocks(count..count + rows).map(|block| (block.len(), block));
    context.fill(blocks, |block, parts| {
        let words: Vec<_> = words.iter().map(|words| words.read(block.clone())).collect();
        for (row, part) in parts.iter_mut().enumerate() {
            let mut equal = 0..count;
            for (splitters, words) in splitters.iter().zip(&words) {
                let (splitters, word) = (&splitters[equal.clone()], words[row]);
                let below = splitters.partition_point(|&splitter| splitter < word);
                let same = splitters[below..].iter().take_while(|&&splitter| splitter == word);
                equal = equal.start + below..equal.start + below + same.count();
            }
            *part = (2 * equal.start + usize::from(!equal.is_empty())) as u16;
        }
        Ok(())
    })
}

/// The rows in the order of their keys.
fn order(keys: &[(Column, SortKey)], context: &Context) -> Result<Vec<u32>> {
    let (all, words) = (Groups::single(keys[0].0.len()), sort_words(keys, context)?);
    let layout = Layout::new(&all, &words, Sortedness::of(&all, &words, context)?, context)?;
    layout.gather(Reader::row_numbers(), context)?.to_vec(all.rows, context)
}

/// The way back from sorted pages to the original ones.
pub(super) enum Unsort {
    /// So many pages were left as they were.
    Kept(usize),
    Shuffled(Shuffle, Vec<Unsort>),
}

/// Appends the rows to `sorted`, in the order of their keys. Rows that tie keep their order.
pub(super) fn sort(
    Part { pages, is_equal }: Part,
    keys: &[SortKey],
    room: Room,
    sorted: &mut Vec<Page>,
) -> Result<Unsort> {
    if is_equal || pages.is_empty() {
        let kept = Unsort::Kept(pages.len());
        sorted.extend(pages);
        return Ok(kept);
    }
    let (shuffle, parts) = if room.runs(&pages, 1).len() == 1 {
        let (shuffle, parts) = Shuffle::new(&pages, room, |columns| {
            let keys: Vec<_> = keys.iter().map(|key| (columns[key.column].clone(), *key)).collect();
            Ok(vec![order(&keys, room.context)?])
        })?;
        (shuffle, parts.into_iter().map(|pages| Part { pages, is_equal: true }).collect())
    } else {
        split(&pages, keys, room)?
    };
    drop(pages);
    let parts = parts.into_iter().map(|part| sort(part, keys, room, sorted));
    Ok(Unsort::Shuffled(shuffle, parts.collect::<Result<_>>()?))
}

impl Unsort {
    /// Takes a page of results for each sorted page, and gives one for each original page.
    pub(super) fn apply(
        self,
        results: &mut std::vec::IntoIter<Page>,
        room: Room,
    ) -> Result<Vec<Page>> {
        match self {
            Self::Kept(count) => Ok(results.take(count).collect()),
            Self::Shuffled(shuffle, parts) => {
                let parts = parts.into_iter().map(|part| part.apply(results, room));
                shuffle.undo(parts.collect::<Result<_>>()?, room)
            }
        }
    }
}
