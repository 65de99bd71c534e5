//! The sparse graph of pairs that a matching may use.

use super::problem::Problem;
use crate::{Result, batch};

/// A row and a target.
pub(super) type Pair = (u32, u32);

/// Items bucketed by a key, each bucket in its original order.
#[derive(Default)]
pub(super) struct Buckets<T> {
    starts: Vec<usize>,
    pub items: Vec<T>,
}

impl<T: Copy + Default> Buckets<T> {
    pub fn new(keys: usize, entries: impl Iterator<Item = (u32, T)> + Clone) -> Self {
        let mut starts = vec![0; keys + 2];
        entries.clone().for_each(|(key, _)| starts[key as usize + 2] += 1);
        for key in 2..starts.len() {
            starts[key] += starts[key - 1];
        }
        let mut items = vec![T::default(); starts[keys + 1]];
        entries.for_each(|(key, item)| {
            items[starts[key as usize + 1]] = item;
            starts[key as usize + 1] += 1;
        });
        Self { starts, items }
    }

    #[inline]
    pub fn of(&self, key: usize) -> &[T] {
        &self.items[self.starts[key]..self.starts[key + 1]]
    }
}

#[derive(Clone, Copy, Default)]
#[repr(C, packed(4))]
pub(super) struct Edge {
    /// `<row, target - pivot>`, for the row's own pivot.
    pub gain: f64,
    pub target: u32,
}

/// Gains are relative to a pivot near the row's best target, so that a huge row keeps its digits.
pub(super) struct Graph {
    pub pivots: Vec<u32>,
    pub edges: Vec<Vec<Edge>>,
}

impl Graph {
    pub fn new(pivots: Vec<u32>) -> Self {
        Self { edges: vec![Vec::new(); pivots.len()], pivots }
    }

    /// Adds the pairs that are new, and returns the rows that got any.
    pub fn add(&mut self, problem: &Problem, pairs: &[Pair]) -> Result<Vec<u32>> {
        let by_row = Buckets::new(self.edges.len(), pairs.iter().copied());
        let mut seen_by = vec![super::NONE; problem.len()];
        let mut grown = Vec::new();
        for (row, edges) in self.edges.iter_mut().enumerate() {
            if row % 4096 == 4095 {
                batch::checkpoint()?;
            }
            if by_row.of(row).is_empty() {
                continue;
            }
            let (point, pivot) = (problem.rows.row(row), self.pivots[row] as usize);
            let before = edges.len();
            edges.iter().for_each(|edge| seen_by[edge.target as usize] = row as u32);
            edges.reserve_exact(by_row.of(row).len());
            for &target in by_row.of(row) {
                if std::mem::replace(&mut seen_by[target as usize], row as u32) != row as u32 {
                    let gain = problem.targets.gain(point, pivot, target as usize);
                    edges.push(Edge { gain, target });
                }
            }
            if edges.len() > before {
                grown.push(row as u32);
            }
        }
        Ok(grown)
    }

    pub fn set_pivot(&mut self, problem: &Problem, row: usize, pivot: u32) {
        self.pivots[row] = pivot;
        let point = problem.rows.row(row);
        for edge in &mut self.edges[row] {
            edge.gain = problem.targets.gain(point, pivot as usize, edge.target as usize);
        }
    }
}
