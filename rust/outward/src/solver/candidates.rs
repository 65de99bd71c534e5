//! Which pairs go in the graph.

use std::cell::Cell;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::graph::{Graph, Pair};
use super::matching::Matching;
use super::problem::{GROUP, Problem, Solved};
use crate::cloud::{Cloud, dot};
use crate::search::{Finds, Index};
use crate::{Result, batch};

/// Pairs in a new graph, for each row and for each target.
const PER_ROW: usize = 12;
const PER_TARGET: usize = 8;
/// Pairs offered to a row in each later round.
const PER_OFFER: usize = 8;
/// A search looks this much farther than its neighbours needed to.
const HEADROOM: f64 = 1.3;
/// Random targets that a row tries, to find a few that it prefers to its own.
const TRIES: usize = 64;

/// What a search found for each query: its best point and value, and all (query, point) pairs.
struct Found {
    best: Vec<u32>,
    values: Vec<f64>,
    pairs: Vec<Pair>,
}

/// About the `count(query)` best points for each query, and surely the best.
///
/// Neighbouring queries see values fall away alike, so each search is told how far to look from
/// what the last ones found.
fn best_few(
    index: &Index,
    queries: &Cloud,
    count: impl Fn(usize) -> usize + Sync,
) -> Result<Found> {
    let rows = batch::rows_per_piece(index.nanoseconds_per_query()).max(64).next_multiple_of(4);
    let pieces: Vec<&[f64]> = queries.values.chunks(rows * queries.dimension).collect();
    let parts = batch::map(pieces.len(), |piece| {
        let first = piece * rows;
        let pairs = Vec::with_capacity(rows * count(first));
        let mut part =
            Found { best: Vec::with_capacity(rows), values: Vec::with_capacity(rows), pairs };
        // Records what was found, and returns the range of its values.
        let mut record = |row: usize, found: &[(u32, f64)]| {
            let best = found
                .iter()
                .fold((0, f64::MIN), |best, &next| if next.1 > best.1 { next } else { best });
            part.best.push(best.0);
            part.values.push(best.1);
            part.pairs.extend(found.iter().map(|&(slot, _)| (row as u32, slot)));
            found.iter().fold(0.0, |range: f64, &(_, value)| range.max(best.1 - value))
        };
        let gap = Cell::new(0.0);
        let ask =
            |row, _: &[f64], finds: &mut Finds| finds.want_best(gap.get(), count(first + row));
        index.search(pieces[piece], &[], ask, |row, query, found| {
            let (row, wanted) = (first + row, count(first + row));
            if 2 * found.len() < wanted {
                let ask = |_, _: &[f64], finds: &mut Finds| finds.want_best(f64::INFINITY, wanted);
                index.search(query, &[], ask, |_, _, found| gap.set(HEADROOM * record(row, found)));
            } else {
                let range = record(row, found) * wanted as f64 / found.len() as f64;
                gap.set(0.75 * gap.get() + 0.25 * HEADROOM * range);
            }
        });
        Ok(part)
    })?;
    let pairs = Vec::with_capacity(parts.iter().map(|part| part.pairs.len()).sum());
    Ok(parts.into_iter().fold(Found { best: vec![], values: vec![], pairs }, |mut all, part| {
        all.best.extend(part.best);
        all.values.extend(part.values);
        all.pairs.extend(part.pairs);
        all
    }))
}

/// Carries the solution of the coarser problem down, as a graph and starting prices.
pub(super) fn refine(
    problem: &Problem,
    coarse: &Problem,
    solved: &Solved,
    distant: Vec<Pair>,
) -> Result<Matching> {
    let frame = problem.frame;
    let held = coarse.held(&solved.owners);
    let held_target = |row: usize| coarse.targets.row(held[row] as usize);
    let profit = |(row, point)| dot(point, held_target(row)) - solved.prices[held[row] as usize];
    let profits: Vec<f64> = coarse.rows.rows().enumerate().map(profit).collect();
    // A target's price is the most that any coarse row would pay for it.
    let bids =
        best_few(&Index::new(&coarse.rows, &profits, held_target, frame), &problem.targets, |_| 1)?;

    let bidder = |target: usize| coarse.rows.row(bids.best[target] as usize);
    let index = Index::new(&problem.targets, &bids.values, bidder, frame);
    let by_row = best_few(&index, &problem.rows, |_| PER_ROW)?;

    let favourite = |row: usize| problem.targets.row(by_row.best[row] as usize);
    let index = Index::new(&problem.rows, &by_row.values, favourite, frame);
    let by_target = best_few(&index, &problem.targets, |_| PER_TARGET)?;

    let mut pairs = by_row.pairs;
    pairs.extend(by_target.pairs.into_iter().map(|(target, row)| (row, target)));
    pairs.extend(inherited(problem, coarse, solved));
    pairs.extend(distant);
    let mut graph = Graph::new(problem, by_row.best);
    graph.add(problem, &pairs)?;
    Ok(Matching::new(problem, graph, &by_target.values))
}

/// A complete matching that follows the coarse one, so that the graph is sure to hold one.
fn inherited(problem: &Problem, coarse: &Problem, solved: &Solved) -> Vec<Pair> {
    let members = |group: usize| group * GROUP..problem.len().min((group + 1) * GROUP);
    let (mut pairs, mut spare_slots, mut spare_targets) = (vec![], vec![], vec![]);
    for (coarse_target, &coarse_slot) in coarse.slots_of(&solved.owners).iter().enumerate() {
        let (slots, targets) = (members(coarse_slot as usize), members(coarse_target));
        pairs.extend(slots.clone().zip(targets.clone()));
        spare_slots.extend(slots.clone().skip(targets.len()));
        spare_targets.extend(targets.skip(slots.len()));
    }
    pairs.extend(spare_slots.into_iter().zip(spare_targets));
    pairs.into_iter().map(|(slot, target)| (problem.row_of_slot[slot], target as u32)).collect()
}

/// For each pair of the coarse graph, a random one of the pairs that it stands for.
///
/// Where sources lie along lines, a row's best few targets reach only a few places along its line.
/// Without longer pairs, prices bend far from the true ones to keep the matching within that reach.
pub(super) fn distant(problem: &Problem, coarse: &Problem, graph: &Graph) -> Vec<Pair> {
    let mut rng = Pcg64Mcg::seed_from_u64(0);
    let mut member =
        |group: usize| (group * GROUP + rng.random_range(0..GROUP)).min(problem.len() - 1);
    let mut pairs = Vec::new();
    for (slot, &row) in coarse.row_of_slot.iter().enumerate() {
        if coarse.supplies[row as usize] == 1 {
            for edge in graph.by_row.of(row as usize) {
                pairs.push((problem.row_of_slot[member(slot)], member(edge.end as usize) as u32));
            }
        }
    }
    pairs
}

/// The best few targets of each of `rows`.
pub(super) fn offers(problem: &Problem, index: &Index, rows: &[u32]) -> Result<Vec<Pair>> {
    let count = |row: usize| PER_OFFER + 2 * (problem.supplies[rows[row] as usize] as usize - 1);
    let mut pairs = best_few(index, &problem.rows.select(rows), count)?.pairs;
    pairs.iter_mut().for_each(|(row, _)| *row = rows[*row as usize]);
    Ok(pairs)
}

/// The best few targets of every row, at the matching's own prices.
pub(super) fn favourites(problem: &Problem, matching: &Matching) -> Result<Vec<Pair>> {
    let owner = |target: usize| problem.rows.row(matching.owner(target) as usize);
    let index = Index::new(&problem.targets, &matching.solved().prices, owner, problem.frame);
    offers(problem, &index, &(0..matching.free()).collect::<Vec<_>>())
}

/// For each row, a few random targets that it prefers to its own under `prices`.
///
/// Where many targets are nearly alike, all rows find the same few best, and a round mends only
/// those. A random share of the better pairs mends all their prices at once.
pub(super) fn scattered(
    problem: &Problem,
    matching: &Matching,
    prices: &[f64],
    round: usize,
) -> Result<Vec<Pair>> {
    let held = problem.held(&matching.owners());
    let (len, size) = (problem.len(), batch::rows_per_piece(1000.0));
    let parts = batch::map(held.len().div_ceil(size), |piece| {
        let mut rng = Pcg64Mcg::seed_from_u64((round as u64) << 32 | piece as u64);
        let mut pairs = Vec::new();
        for (row, &own) in held.iter().enumerate().skip(piece * size).take(size) {
            let (point, own) = (problem.rows.row(row), own as usize);
            // Like targets are near in the frame's order, so try every scale of nearness.
            let near = |_| {
                let span = 4usize << rng.random_range(0..len.ilog2());
                rng.random_range(own.saturating_sub(span)..len.min(own + span))
            };
            let better = |&target: &usize| {
                problem.targets.gain(point, own, target) > prices[target] - prices[own]
            };
            let found = (0..TRIES).map(near).filter(better).take(PER_OFFER);
            pairs.extend(found.map(|target| (row as u32, target as u32)));
        }
        Ok(pairs)
    })?;
    Ok(parts.concat())
}
