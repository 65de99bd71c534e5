//! Which pairs go in the graph.

use super::graph::{Graph, Pair};
use super::knob;
use super::matching::Matching;
use super::problem::{GROUP, Problem};
use crate::cloud::{Cloud, dot};
use crate::search::{Best, Index};
use crate::{Result, batch};

/// Rows that would rather have another target, and the pairs that they should be offered.
pub(super) struct Faults {
    pub rows: usize,
    pub pairs: Vec<Pair>,
}

/// What a search found for each query: its best point and value, and all (query, point) pairs.
struct Found {
    best: Vec<u32>,
    values: Vec<f64>,
    pairs: Vec<Pair>,
}

fn best_few(
    index: &Index,
    queries: &Cloud,
    count: impl Fn(usize) -> usize + Sync,
) -> Result<Found> {
    let rows = batch::rows_per_piece(index.nanoseconds_per_query() + 300.0).next_multiple_of(4);
    let pieces: Vec<&[f64]> = queries.values.chunks(rows * queries.dimension).collect();
    let parts = batch::map(pieces.len(), |piece| {
        let first = piece * rows;
        let pairs = Vec::with_capacity(rows * count(first));
        let mut part = Found { best: vec![], values: vec![], pairs };
        let start = |row, _: &[f64], best: &mut Best| best.start(count(first + row));
        index.search(pieces[piece], Best::default(), start, |row, _, best| {
            let (slot, value) = best.found().next().unwrap_or_default();
            part.best.push(slot);
            part.values.push(value);
            part.pairs.extend(best.found().map(|(slot, _)| ((first + row) as u32, slot)));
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

pub(super) fn all_pairs(problem: &Problem) -> Matching {
    let (rows, targets) = (problem.rows.len() as u32, problem.len() as u32);
    let pairs: Vec<Pair> = (0..rows).flat_map(|row| (0..targets).map(move |t| (row, t))).collect();
    let mut graph = Graph::new(vec![0; rows as usize]);
    graph.add(problem, &pairs).unwrap();
    Matching::new(problem, graph, &vec![0.0; problem.len()])
}

/// Carries the solution of the coarser problem down, as a graph and starting prices.
pub(super) fn refine(problem: &Problem, coarse: &Problem, solved: &Matching) -> Result<Matching> {
    let frame = problem.frame;
    let held = solved.held();
    let held_target = |row: usize| coarse.targets.row(held[row] as usize);
    let profit = |(row, point)| dot(point, held_target(row)) - solved.price(held[row] as usize);
    let profits: Vec<f64> = coarse.rows.rows().enumerate().map(profit).collect();
    // A target's price is the most that any coarse row would pay for it.
    let bids =
        best_few(&Index::new(&coarse.rows, &profits, held_target, frame), &problem.targets, |_| 1)?;

    let bidder = |target: usize| coarse.rows.row(bids.best[target] as usize);
    let index = Index::new(&problem.targets, &bids.values, bidder, frame);
    let (kr, kc) = (knob("KR", 10.0) as usize, knob("KC", 6.0) as usize);
    let by_row = best_few(&index, &problem.rows, |_| kr)?;

    let favourite = |row: usize| problem.targets.row(by_row.best[row] as usize);
    let index = Index::new(&problem.rows, &by_row.values, favourite, frame);
    let by_target = best_few(&index, &problem.targets, |_| kc)?;

    let mut pairs = by_row.pairs;
    pairs.extend(by_target.pairs.into_iter().map(|(target, row)| (row, target)));
    pairs.extend(inherited(problem, coarse, solved));
    let mut graph = Graph::new(by_row.best);
    graph.add(problem, &pairs)?;
    Ok(Matching::new(problem, graph, &by_target.values))
}

/// A complete matching that follows the coarse one, so that the graph is sure to hold one.
fn inherited(problem: &Problem, coarse: &Problem, solved: &Matching) -> Vec<Pair> {
    let members = |group: usize| group * GROUP..problem.len().min((group + 1) * GROUP);
    let (mut pairs, mut spare_slots, mut spare_targets) = (vec![], vec![], vec![]);
    for (coarse_target, &coarse_slot) in coarse.slots_of(solved.owners()).iter().enumerate() {
        let (slots, targets) = (members(coarse_slot as usize), members(coarse_target));
        pairs.extend(slots.clone().zip(targets.clone()));
        spare_slots.extend(slots.clone().skip(targets.len()));
        spare_targets.extend(targets.skip(slots.len()));
    }
    pairs.extend(spare_slots.into_iter().zip(spare_targets));
    pairs.into_iter().map(|(slot, target)| (problem.row_of_slot[slot], target as u32)).collect()
}

/// The best few targets of each of `rows`.
pub(super) fn offers(problem: &Problem, index: &Index, rows: &[u32]) -> Result<Vec<Pair>> {
    let k = knob("KF", 8.0) as usize;
    let count = |row: usize| k + 2 * (problem.supplies[rows[row] as usize] as usize - 1);
    let mut pairs = best_few(index, &problem.rows.select(rows), count)?.pairs;
    pairs.iter_mut().for_each(|(row, _)| *row = rows[*row as usize]);
    Ok(pairs)
}

/// The rows that some target outside the graph would serve better, at the matching's own prices.
pub(super) fn improving(problem: &Problem, matching: &Matching) -> Result<Faults> {
    let values = matching.prices();
    let errors = values.iter().map(|price| price.abs() * 1e-12).collect();
    super::certificate::faults(problem, matching, &super::Offsets { values, errors })
}
