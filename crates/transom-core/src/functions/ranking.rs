//! Functions of a row's place among the others.

use arrow::datatypes::DataType::{Float64, Int64};

use super::Kind::Ranking;
use super::{Function, counts, is_number};
use crate::column::{Block, Column, Lane, Output, Reader};
use crate::error::refuse;
use crate::excerpt::Summary;
use crate::fold::Scan;
use crate::frame::whole_numbers;
use crate::job::Job;
use crate::order::{Bounds, Slice, Sortedness};
use crate::simd::collect;
use crate::sorted::{PlaceSet, Sorted};
use crate::{Bound, Frame, FrameUnit, Result};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new(
        Ranking,
        "row_number",
        &[],
        "The row's position in its partition, from 1",
        |_| Ok(Int64),
        row_number,
    ),
    Function::new(
        Ranking,
        "rank",
        &[],
        "The position of the row's first peer, so that ties leave a gap",
        |_| Ok(Int64),
        rank,
    ),
    Function::new(
        Ranking,
        "dense_rank",
        &[],
        "The number of the row's set of peers, so that ties leave no gap",
        |_| Ok(Int64),
        dense_rank,
    )
    .or(&["rank_dense"])
    .summarised(Summary::Counter(|_| Ok(Some(Vec::new()))))
    .checked(|call, _| match call.order_by.is_empty() {
        true => Ok(()),
        false => refuse!("dense_rank takes no ORDER BY inside its parentheses"),
    }),
    Function::new(
        Ranking,
        "percent_rank",
        &[],
        "(rank - 1) / (rows - 1), and 0 for a lone row",
        |_| Ok(Float64),
        percent_rank,
    ),
    Function::new(
        Ranking,
        "cume_dist",
        &[],
        "The share of rows that come before the row or tie with it",
        |_| Ok(Float64),
        cume_dist,
    ),
    Function::new(
        Ranking,
        "ntile",
        &["buckets"],
        "The row's bucket, from 1, among nearly equal buckets of which the larger come first",
        |types| if is_number(&types[0]) { Ok(Int64) } else { Err("a whole number") },
        ntile,
    ),
];

/// Which rows count as being ahead of the current one.
#[derive(Clone, Copy, PartialEq)]
enum Ahead {
    Earlier,
    EarlierButNotPeers,
    EarlierAndPeers,
}

/// Calls `rank` with the rows ahead of each row, and the rows in all.
fn standings<T: Lane>(
    job: &Job,
    ahead: Ahead,
    rank: impl Fn(&Slice, &[i64], &[i64]) -> Result<Block<T>> + Sync,
) -> Result<Output<T>> {
    if !job.call.order_by.is_empty() {
        return standings_in_frame(job, ahead, rank);
    }
    let peers = (ahead != Ahead::Earlier).then(|| job.peers()).transpose()?;
    job.evaluate(|slice| {
        let positions = match &peers {
            Some(peers) => peers.edges(slice, ahead == Ahead::EarlierAndPeers),
            None => collect(slice.positions()),
        };
        if let Some(excerpt) = job.excerpt() {
            let ahead = collect(positions.iter().map(|&row| excerpt.positions[row as usize]));
            return rank(slice, &ahead, &vec![excerpt.size(); slice.len()]);
        }
        let Bounds { starts, ends } = slice.partitions();
        let from_start =
            |all: &[u32]| collect(all.iter().zip(&starts).map(|(at, start)| i64::from(at - start)));
        rank(slice, &from_start(&positions), &from_start(&ends))
    })
}

/// With an ORDER BY of its own, a function ranks the row among those of its frame.
fn standings_in_frame<T: Lane>(
    job: &Job,
    ahead: Ahead,
    rank: impl Fn(&Slice, &[i64], &[i64]) -> Result<Block<T>> + Sync,
) -> Result<Output<T>> {
    Sorted::by_call(job, None)?.evaluate(|sweep| {
        let (mut counts, mut sizes) = (Vec::new(), Vec::new());
        sweep.run(
            &mut PlaceSet::default(),
            #[inline(always)]
            |members, visit| {
                let (place, leaders) = (visit.span.place(visit.row), &visit.span.leaders);
                let limit = match ahead {
                    Ahead::Earlier => place,
                    Ahead::EarlierButNotPeers => leaders[place] as usize,
                    Ahead::EarlierAndPeers if leaders.get(place + 1) != Some(&leaders[place]) => {
                        place + 1
                    }
                    Ahead::EarlierAndPeers => {
                        leaders.partition_point(|&other| other <= leaders[place])
                    }
                };
                counts.push(members.count_before(limit) as i64);
                sizes.push(visit.size as i64);
                Ok(())
            },
        )?;
        rank(sweep.slice, &counts, &sizes)
    })
}

fn by_formula<T: Lane>(
    job: &Job,
    ahead: Ahead,
    formula: impl Fn(i64, i64) -> T + Sync,
) -> Result<Output<T>> {
    standings(job, ahead, |_, ahead, sizes| {
        Ok(Block::dense(collect(
            ahead.iter().zip(sizes).map(|(&ahead, &size)| formula(ahead, size)),
        )))
    })
}

fn one_more_than(job: &Job, ahead: Ahead) -> Result<Column> {
    by_formula(job, ahead, |ahead, _| ahead + 1)?.into_column(&Int64)
}

fn row_number(job: &Job) -> Result<Column> {
    let frame = &Frame::new(FrameUnit::Rows, Bound::Unbounded, Bound::CurrentRow);
    let running = Job { frame, ..*job };
    if job.call.order_by.is_empty() && Scan::of(&running, true)?.is_some() {
        return counts::count_rows(&running, None);
    }
    one_more_than(job, Ahead::Earlier)
}

fn rank(job: &Job) -> Result<Column> {
    if job.call.order_by.is_empty() && job.sortedness()? == Sortedness::Strict {
        return row_number(job);
    }
    one_more_than(job, Ahead::EarlierButNotPeers)
}

fn dense_rank(job: &Job) -> Result<Column> {
    if job.sortedness()? == Sortedness::Strict {
        return row_number(job);
    }
    let peers = job.peers()?;
    let ranks = job.evaluate(|slice| {
        let firsts = peers.numbers(slice.partition_edges(false).into_iter());
        let numbers = peers.numbers(slice.positions());
        Ok(Block::dense(collect(
            numbers.iter().zip(&firsts).map(|(own, first)| i64::from(own - first) + 1),
        )))
    });
    ranks?.into_column(&Int64)
}

fn percent_rank(job: &Job) -> Result<Column> {
    let share = |ahead, size| if size > 1 { ahead as f64 / (size - 1) as f64 } else { 0.0 };
    by_formula(job, Ahead::EarlierButNotPeers, share)?.into_column(&Float64)
}

fn cume_dist(job: &Job) -> Result<Column> {
    let share = |ahead, size: i64| ahead as f64 / size.max(1) as f64;
    by_formula(job, Ahead::EarlierAndPeers, share)?.into_column(&Float64)
}

/// The number of buckets is read on the partition's first row, as in PostgreSQL.
fn ntile(job: &Job) -> Result<Column> {
    let buckets = job.gather_argument(&job.call.arguments[0], |buckets| {
        let counts = whole_numbers(buckets, "the argument of ntile", job.context)?;
        Ok(counts.zip(buckets.present().unwrap_or(Reader::constant(true)), |count, is| {
            is.then_some(count)
        }))
    })?;
    let tiles = standings(job, Ahead::Earlier, |slice, ahead, sizes| {
        let buckets = buckets.fetch(&slice.partition_edges(false));
        if let Some(count) = buckets.iter().flatten().find(|&&count| count < 1) {
            refuse!("the argument of ntile must be greater than zero, not {count}");
        }
        let rows = buckets.iter().zip(ahead.iter().zip(sizes));
        Ok(Block::collect(
            rows.map(|(buckets, (&ahead, &size))| Some(bucket(ahead, size, (*buckets)?))),
        ))
    });
    tiles?.into_column(&Int64)
}

/// In doubles, which are exact at this size and divide in vectors.
#[inline(always)]
fn bucket(ahead: i64, size: i64, buckets: i64) -> i64 {
    // A row outside its own frame may come after all that are in it.
    let (ahead, size) = (ahead as f64, size.max(ahead + 1) as f64);
    let buckets = (buckets as f64).min(size);
    let small = (size / buckets).floor();
    let large_buckets = size - small * buckets;
    let in_large = (ahead / (small + 1.0)).floor();
    let bucket =
        if in_large < large_buckets { in_large } else { ((ahead - large_buckets) / small).floor() };
    bucket as i64 + 1
}
