//! The first of a sort's two steps: rows are spread over buckets that fit in the cache.
//!
//! A bucket holds one group, several small ones, or a range of keys from a huge one. There are few
//! enough buckets that writing to all of them at once stays in the cache too.

use std::ops::Range;

use crate::column::Reader;
use crate::group::{Bucket, Groups, Places, Tally};
use crate::parallel::BLOCK;
use crate::{Context, Result};

const USUAL_BUCKETS: usize = 1024;

pub(super) struct Buckets {
    pub places: Places,
    pub buckets: Vec<Bucket>,
    /// The group of each place, if any bucket holds more than one.
    pub ids: Option<Reader<u32>>,
}

/// A group's first bucket, and how many it has.
#[derive(Clone, Copy, Default)]
struct Route {
    first: u16,
    parts: u16,
}

impl Buckets {
    /// Huge groups are split by `words`, if rows are to be sorted.
    pub(super) fn new(
        groups: &Groups,
        words: Option<&Reader<u64>>,
        context: &Context,
    ) -> Result<Self> {
        let fits =
            |bucket: &Bucket| words.is_none() || bucket.places.len() <= 8 * usual_rows(groups.rows);
        if let Some(split) = groups.split.as_ref().filter(|split| split.buckets.iter().all(fits)) {
            let (places, buckets) = (split.places.clone(), split.buckets.clone());
            return Ok(Self { places, buckets, ids: Some(split.ids.clone()) });
        }
        let tally = Tally::new(groups, context)?;
        let group_edges = tally.edges();
        let (routes, members) = route(&group_edges, words.is_some());
        let buckets = |edges: &[u32]| {
            let buckets = edges.windows(2).zip(members.iter().cloned());
            let bucket = |(edges, groups): (&[u32], _)| Bucket {
                places: edges[0] as usize..edges[1] as usize,
                groups,
            };
            buckets.map(bucket).filter(|bucket| !bucket.places.is_empty()).collect()
        };
        if members.iter().enumerate().all(|(bucket, ids)| *ids == (bucket..bucket + 1)) {
            let places = tally.places(groups, &group_edges, context)?;
            return Ok(Self { places, buckets: buckets(&group_edges), ids: None });
        }
        drop(tally);
        let any_split = routes.iter().any(|route| route.parts > 1);
        let routes = groups.ids.clone().look_up(Reader::new(routes));
        let ids = match words.filter(|_| any_split) {
            Some(words) => routes.zip(quantiles(words, groups.rows), |route, quantile| {
                u32::from(route.first) + ((u32::from(route.parts) * u32::from(quantile)) >> 16)
            }),
            None => routes.map(|route| u32::from(route.first)),
        };
        let ids = ids.map(|id| id as u16).stored(groups.rows, context)?.map(u32::from);
        let (places, edges) =
            Places::new(&Groups::of_ids(ids, members.len(), groups.rows), context)?;
        let any_shared = members.iter().any(|ids| ids.len() > 1);
        let ids = any_shared.then(|| places.spread(groups.ids.clone(), context)).transpose()?;
        Ok(Self { places, buckets: buckets(&edges), ids })
    }
}

fn usual_rows(rows: usize) -> usize {
    (rows / USUAL_BUCKETS).max(4 * BLOCK)
}

/// Gives groups their buckets, in order of id. Returns also the ids in each bucket.
fn route(group_edges: &[u32], may_split: bool) -> (Vec<Route>, Vec<Range<usize>>) {
    let count = group_edges.len() - 1;
    let usual = usual_rows(group_edges[count] as usize);
    let may_share = count > 2 * USUAL_BUCKETS;
    let (mut members, mut room): (Vec<Range<usize>>, usize) = (Vec::new(), 0);
    let routes = group_edges.windows(2).enumerate().map(|(id, edges)| {
        let size = (edges[1] - edges[0]) as usize;
        let parts = if may_split { (size / usual).max(1) } else { 1 };
        match members.last_mut() {
            Some(shared) if may_share && size < room => (shared.end, room) = (id + 1, room - size),
            _ => {
                members.extend(std::iter::repeat_n(id..id + 1, parts));
                room = usual.saturating_sub(size);
            }
        }
        Route { first: (members.len() - parts) as u16, parts: parts as u16 }
    });
    (routes.collect(), members)
}

/// Roughly the share of all rows, out of 2^16, that have a smaller word. Never falls as words rise.
fn quantiles(words: &Reader<u64>, rows: usize) -> Reader<u16> {
    let mut sample = words.sample(rows, (rows / 512).min(1024));
    sample.sort_unstable();
    // A few outliers must not squeeze all other words into one cell.
    let trimmed = sample.len() / 1024;
    let (low, high): (u64, u64) = (sample[trimmed], sample[sample.len() - 1 - trimmed]);
    let cell_bits = (rows.ilog2() - 5).min(16);
    let shift = (u64::BITS - (high - low).leading_zeros()).saturating_sub(cell_bits);
    let cell = move |word: u64| ((word.clamp(low, high) - low) >> shift) as u32;
    let mut below = 0;
    let table = (0..=cell(high)).map(|this| {
        below += sample[below..].iter().take_while(|&&word| cell(word) < this).count();
        ((below << 16) / sample.len()) as u16
    });
    words.clone().map(cell).look_up(Reader::new(table.collect::<Vec<_>>()))
}
