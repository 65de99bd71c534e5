//! One level of the assignment problem, with equal sources merged.

use crate::cloud::{Cloud, absolute_sum, quantile};
use crate::search::Frame;

/// Points that one point of the next coarser level stands for.
pub(super) const GROUP: usize = 4;
/// A row this many times the usual size would take most of the digits from coarse prices.
const HUGE: f64 = 1e7;

/// Sources ("slots") and targets are in the frame's order. Equal sources share a row, which takes
/// as many targets as it has slots: left apart, they would all chase the same few targets.
#[derive(Clone)]
pub(super) struct Problem<'a> {
    pub rows: Cloud,
    pub supplies: Vec<u32>,
    pub row_of_slot: Vec<u32>,
    pub targets: Cloud,
    pub frame: &'a Frame,
}

/// The row at each target, and prices under which that is about the best.
pub(super) struct Solved {
    pub owners: Vec<u32>,
    pub prices: Vec<f64>,
}

impl<'a> Problem<'a> {
    pub fn new(source: &Cloud, targets: Cloud, frame: &'a Frame) -> Self {
        let first_equal = source.first_equal();
        let (mut firsts, mut supplies, mut row_of_slot) = (vec![], vec![], vec![]);
        for (slot, &first) in first_equal.iter().enumerate() {
            if first as usize == slot {
                row_of_slot.push(firsts.len() as u32);
                firsts.push(first);
                supplies.push(1);
            } else {
                let row = row_of_slot[first as usize];
                row_of_slot.push(row);
                supplies[row as usize] += 1;
            }
        }
        Self { rows: source.select(&firsts), supplies, row_of_slot, targets, frame }
    }

    pub fn len(&self) -> usize {
        self.row_of_slot.len()
    }

    pub fn source(&self, slot: usize) -> &[f64] {
        self.rows.row(self.row_of_slot[slot] as usize)
    }

    /// A quantile of the rows' sizes. Equal sources count once, so that the noise around a
    /// repeated value sets no scale.
    pub fn size(&self, share: f64) -> f64 {
        quantile(self.rows.rows().map(absolute_sum), share)
    }

    pub fn largest_slot(&self) -> usize {
        let size = |slot: &usize| absolute_sum(self.source(*slot));
        (0..self.len()).max_by(|a, b| size(a).total_cmp(&size(b))).unwrap_or(0)
    }

    /// If any rows are huge, the problem with them pulled in, which has nearly the same solution.
    pub fn tamed(&self) -> Option<Self> {
        let most = HUGE * self.size(0.5);
        self.rows.rows().any(|row| absolute_sum(row) > most).then(|| {
            let mut tamed = self.clone();
            for row in tamed.rows.values.chunks_exact_mut(self.rows.dimension) {
                let size = absolute_sum(row);
                // A huge row's ordinary coordinates still choose among targets that tie on the rest.
                let huge = row.iter_mut().filter(|value| value.abs() > most / HUGE.sqrt());
                huge.filter(|_| size > most).for_each(|value| *value = *value / size * most);
            }
            tamed
        })
    }

    /// The problem on the centroids of consecutive groups.
    pub fn coarsened(&self) -> Self {
        let source = centroids(self.len(), |slot| self.source(slot));
        Self::new(&source, centroids(self.len(), |target| self.targets.row(target)), self.frame)
    }

    pub fn rows_of(&self, slots: &[u32]) -> Vec<u32> {
        slots.iter().map(|&slot| self.row_of_slot[slot as usize]).collect()
    }

    /// One target of each row, given the row at each target.
    pub fn held(&self, owners: &[u32]) -> Vec<u32> {
        let mut held = vec![0; self.rows.len()];
        (0..).zip(owners).for_each(|(target, &row)| held[row as usize] = target);
        held
    }

    /// The slot that each target gets, given the row that it gets.
    pub fn slots_of(&self, owners: &[u32]) -> Vec<u32> {
        let mut next: Vec<u32> = vec![super::NONE; self.len()];
        let mut heads = vec![super::NONE; self.rows.len()];
        for (slot, &row) in self.row_of_slot.iter().enumerate().rev() {
            next[slot] = std::mem::replace(&mut heads[row as usize], slot as u32);
        }
        let take = |&row: &u32| {
            let slot = heads[row as usize];
            heads[row as usize] = next[slot as usize];
            slot
        };
        owners.iter().map(take).collect()
    }
}

fn centroids<'a>(len: usize, point: impl Fn(usize) -> &'a [f64]) -> Cloud {
    let dimension = point(0).len();
    let mut values = Vec::with_capacity(len.div_ceil(GROUP) * dimension);
    for first in (0..len).step_by(GROUP) {
        let members = first..len.min(first + GROUP);
        // Averaging differences leaves the centroid of equal points equal to them.
        values.extend(point(first).iter().enumerate().map(|(axis, start)| {
            let steps = members.clone().map(|member| point(member)[axis] - start);
            start + steps.sum::<f64>() / members.len() as f64
        }));
    }
    Cloud { values, dimension }
}
