//! The sparse graph of pairs that a matching may use.

use super::NONE;
use super::lists::Lists;
use super::problem::Problem;
use crate::{Result, batch};

/// A row and a target.
pub(super) type Pair = (u32, u32);

#[derive(Clone, Copy, Default)]
#[repr(C, packed(4))]
pub(super) struct Edge {
    /// `<row, target - pivot>`, for the row's own pivot.
    pub gain: f64,
    /// The target in a row's list, and the row in a target's.
    pub end: u32,
}

/// Gains are relative to a pivot near the row's best target, so that a huge row keeps its digits.
pub(super) struct Graph {
    pub pivots: Vec<u32>,
    pub by_row: Lists<Edge>,
    pub by_target: Lists<Edge>,
}

impl Graph {
    pub fn new(problem: &Problem, pivots: Vec<u32>) -> Self {
        Self { by_row: Lists::empty(pivots.len()), by_target: Lists::empty(problem.len()), pivots }
    }

    pub fn contains(&self, (row, target): Pair) -> bool {
        self.by_row.of(row as usize).iter().any(|edge| edge.end == target)
    }

    /// Adds the pairs that are new, and returns the rows that got any.
    pub fn add(&mut self, problem: &Problem, pairs: &[Pair]) -> Result<Vec<u32>> {
        let offered = Lists::new(self.pivots.len(), pairs.iter().copied());
        let mut seen_by = vec![NONE; problem.len()];
        let mut new = Vec::with_capacity(pairs.len());
        for row in (0..offered.keys()).filter(|&row| !offered.of(row).is_empty()) {
            self.by_row.of(row).iter().for_each(|edge| seen_by[edge.end as usize] = row as u32);
            let (point, pivot) = (problem.rows.row(row), self.pivots[row] as usize);
            for &target in offered.of(row) {
                if std::mem::replace(&mut seen_by[target as usize], row as u32) != row as u32 {
                    let gain = problem.targets.gain(point, pivot, target as usize);
                    new.push((row as u32, Edge { gain, end: target }));
                }
            }
            if row % 4096 == 4095 {
                batch::checkpoint()?;
            }
        }
        drop(offered);
        let sides = [(&mut self.by_row, false), (&mut self.by_target, true)];
        batch::for_each(sides.into_iter(), |(lists, reversed)| {
            let reverse = |&(row, Edge { gain, end }): &(u32, Edge)| (end, Edge { gain, end: row });
            lists.extend(new.iter().map(|entry| if reversed { reverse(entry) } else { *entry }));
            Ok(())
        })?;
        Ok(new.chunk_by(|a, b| a.0 == b.0).map(|edges| edges[0].0).collect())
    }

    pub fn set_pivots(&mut self, problem: &Problem, pivots: Vec<u32>) {
        let gain = |row: usize, target: usize| {
            problem.targets.gain(problem.rows.row(row), pivots[row] as usize, target)
        };
        for row in 0..self.by_row.keys() {
            self.by_row
                .of_mut(row)
                .iter_mut()
                .for_each(|edge| edge.gain = gain(row, edge.end as usize));
        }
        for target in 0..self.by_target.keys() {
            let edges = self.by_target.of_mut(target).iter_mut();
            edges.for_each(|edge| edge.gain = gain(edge.end as usize, target));
        }
        self.pivots = pivots;
    }
}
