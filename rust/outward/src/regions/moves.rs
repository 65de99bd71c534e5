//! The ranked rows' scores under every label that a candidate can take, in linear memory.
//!
//! When the candidate takes a label, the sources on the path from that label to the root of the
//! tree each move one step, and the rest stay. So a label's scores are the root's, changed by the
//! moves on its path.

use ndarray::Axis;

use super::sorted::Sorted;
use crate::{Result, Transport, batch};

const NONE: u32 = u32::MAX;

/// A ranked row's change of score, when it is on the candidate's path.
#[derive(Clone, Copy, Debug)]
struct Move {
    from: f64,
    to: f64,
    /// The next move towards the root.
    next: u32,
    /// The highest score in this move and all those nearer the root.
    ceiling: f64,
    run: Run,
}

/// Consecutive moves that can be skipped together. Their lengths are one less than powers of two,
/// as in a skew-binary list, so a few runs cover any stretch of a path.
#[derive(Clone, Copy, Debug)]
struct Run {
    low: f64,
    high: f64,
    length: u32,
    /// The first move after the run.
    end: u32,
}

impl Move {
    fn new(from: f64, to: f64, next: u32, moves: &[Self]) -> Self {
        let mut run = Run { low: from.min(to), high: from.max(to), length: 1, end: next };
        let above = moves.get(next as usize);
        let ceiling = above.map_or(run.high, |above| above.ceiling.max(run.high));
        let pair =
            above.and_then(|above| Some((above.run, moves.get(above.run.end as usize)?.run)));
        if let Some((near, far)) = pair.filter(|(near, far)| near.length == far.length) {
            let (low, high) =
                (run.low.min(near.low).min(far.low), run.high.max(near.high).max(far.high));
            run = Run { low, high, length: 2 * near.length + 1, end: far.end };
        }
        Self { from, to, next, ceiling, run }
    }
}

#[derive(Debug)]
pub(super) struct Moves {
    /// The scores when the candidate takes the root, ascending.
    sorted: Sorted,
    /// Depth first, so each comes after its `next`.
    moves: Vec<Move>,
    /// Each label's first move.
    first: Vec<u32>,
}

impl Moves {
    /// `base` has each source's base score, or `None` if it is not ranked. With no `penalties`,
    /// labels play no part.
    pub fn new(transport: &Transport, base: &[Option<f64>], penalties: &[f64]) -> Result<Self> {
        let (mut sorted, mut moves) = (Vec::new(), Vec::<Move>::new());
        let mut first = vec![NONE; penalties.len()];
        if penalties.is_empty() {
            sorted.extend(base.iter().flatten());
        } else {
            let (order, depths) = depth_first(transport);
            let worst = worst_penalties(transport, &depths, penalties)?;
            for label in order.into_iter().map(|label| label as usize) {
                let Some((row, parent)) = transport.occupant(label).zip(transport.parent(label))
                else {
                    continue;
                };
                let next = first[parent];
                first[label] = next;
                let Some(score) = base[row] else { continue };
                let [from, to] =
                    [label, parent].map(|at| score + worst[row].unwrap_or(penalties[at]));
                sorted.push(from);
                if from != to {
                    first[label] = moves.len() as u32;
                    moves.push(Move::new(from, to, next, &moves));
                }
            }
        }
        Ok(Self { sorted: Sorted::new(sorted), moves, first })
    }

    /// The scores when the candidate takes the root, ascending.
    pub fn sorted(&self) -> &[f64] {
        &self.sorted
    }

    /// How many of those are at least `score`.
    #[inline]
    pub fn count_at_root(&self, score: f64) -> usize {
        self.sorted.len() - self.sorted.below(score)
    }

    /// How many ranked rows score at least `score` when the candidate takes `label`. Only moves
    /// across `score` change the count, and the rest are skipped in runs.
    #[inline]
    pub fn count(&self, label: usize, score: f64) -> usize {
        let (mut count, mut at) = (self.count_at_root(score), self.first[label]);
        while let Some(step) = self.moves.get(at as usize).filter(|step| step.ceiling >= score) {
            count = (count + usize::from(step.to >= score)) - usize::from(step.from >= score);
            let crossed = (step.run.low < score) & (score <= step.run.high);
            at = if crossed { step.next } else { step.run.end };
        }
        count
    }

    /// For each label, the score of this `rank`, counted from one. A move shifts it by at most
    /// one place, so one walk of the tree finds them all.
    pub fn thresholds(&self, rank: usize) -> Vec<f64> {
        let mut values: Vec<f64> = self.moves.iter().map(|step| step.to).collect();
        values.extend(self.sorted());
        values.sort_unstable_by(f64::total_cmp);
        values.dedup();
        let place = |score: f64| values.partition_point(|&value| value < score);
        let mut tally = Tally { counts: vec![0; values.len()], at: 0, below: 0 };
        self.sorted.iter().for_each(|&score| tally.counts[place(score)] += 1);
        let at_root = values[tally.select(rank)];
        let mut path: Vec<(u32, usize, usize)> = Vec::new();
        let mut after = Vec::with_capacity(self.moves.len());
        for (index, step) in (0..).zip(&self.moves) {
            while let Some((_, from, to)) = path.pop_if(|(made, ..)| *made != step.next) {
                tally.shift(to, from);
            }
            let (from, to) = (place(step.from), place(step.to));
            tally.shift(from, to);
            path.push((index, from, to));
            after.push(values[tally.select(rank)]);
        }
        self.first.iter().map(|&step| *after.get(step as usize).unwrap_or(&at_root)).collect()
    }
}

/// Counts of rows at each distinct score, with a cursor that knows how many are below it.
struct Tally {
    counts: Vec<usize>,
    at: usize,
    below: usize,
}

impl Tally {
    fn shift(&mut self, from: usize, to: usize) {
        self.counts[from] -= 1;
        self.counts[to] += 1;
        self.below = self.below + usize::from(to < self.at) - usize::from(from < self.at);
    }

    fn select(&mut self, rank: usize) -> usize {
        while self.below >= rank {
            self.at -= 1;
            self.below -= self.counts[self.at];
        }
        while self.below + self.counts[self.at] < rank {
            self.below += self.counts[self.at];
            self.at += 1;
        }
        self.at
    }
}

/// The labels in depth-first order, and each label's depth.
fn depth_first(transport: &Transport) -> (Vec<u32>, Vec<u32>) {
    let count = transport.n() + 1;
    let (mut child, mut sibling) = (vec![NONE; count], vec![NONE; count]);
    for (label, sibling) in sibling.iter_mut().enumerate() {
        if let Some(parent) = transport.parent(label) {
            *sibling = std::mem::replace(&mut child[parent], label as u32);
        }
    }
    let (mut order, mut depths) = (Vec::with_capacity(count), vec![0; count]);
    let mut pending = vec![transport.free_label() as u32];
    while let Some(label) = pending.pop() {
        order.push(label);
        let label = label as usize;
        depths[label] = transport.parent(label).map_or(0, |parent| depths[parent] + 1);
        pending.extend([sibling[label], child[label]].into_iter().filter(|&next| next != NONE));
    }
    (order, depths)
}

/// For each source whose label is not forced by the candidate's, the highest penalty it can get.
///
/// Every optimal assignment gives a source one of the labels that are optimal at it. Without ties
/// those are the two ends of its edge in the tree. Any other closes a cycle, around which sources
/// can turn at no cost; scoring those at their worst keeps the guarantee however ties are broken.
fn worst_penalties(
    transport: &Transport,
    depths: &[u32],
    penalties: &[f64],
) -> Result<Vec<Option<f64>>> {
    let source = transport.source();
    let mut rows: Vec<usize> = (0..transport.n()).collect();
    let bits = |row: usize| source.row(row).into_iter().map(|x| x.to_bits());
    rows.sort_unstable_by(|&a, &b| bits(a).cmp(bits(b)));
    let groups: Vec<&[usize]> = rows.chunk_by(|&a, &b| bits(a).eq(bits(b))).collect();
    let mut worst = vec![None; transport.n()];
    // Points from each label towards the top of the cycles that it is on.
    let mut tops: Vec<usize> = (0..penalties.len()).collect();
    let piece = batch::rows_per_piece(transport.potential().nanoseconds_per_query()).max(64);
    for groups in groups.chunks(piece) {
        batch::checkpoint()?;
        let points =
            source.select(Axis(0), &groups.iter().map(|group| group[0]).collect::<Vec<_>>());
        let points: Vec<f64> = points.into_iter().collect();
        transport.potential().for_each_optimal(&points, |index, labels| {
            if labels.len() <= 2 {
                return;
            }
            let highest = labels.iter().map(|&label| penalties[label as usize]).fold(0.0, f64::max);
            groups[index].iter().for_each(|&row| worst[row] = Some(highest));
            for pair in labels.array_windows::<2>() {
                let mut ends = pair.map(|label| top(&mut tops, label as usize));
                while ends[0] != ends[1] {
                    let deeper = &mut ends[usize::from(depths[ends[1]] > depths[ends[0]])];
                    let edge = transport.occupant(*deeper).zip(transport.parent(*deeper));
                    let (row, parent) = edge.expect("only the root has no edge, and it is highest");
                    worst[row].get_or_insert(penalties[*deeper].max(penalties[parent]));
                    tops[*deeper] = parent;
                    *deeper = top(&mut tops, parent);
                }
            }
        });
    }
    Ok(worst)
}

fn top(tops: &mut [usize], mut label: usize) -> usize {
    while tops[label] != label {
        tops[label] = tops[tops[label]];
        label = tops[label];
    }
    label
}
