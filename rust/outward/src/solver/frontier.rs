//! The bookkeeping of Dijkstra's method, which paths in both directions share.

use super::graph::Edge;
use super::lists::Lists;
use super::queue::Queue;
use crate::{Result, batch};

/// Edges relaxed between checks for an interrupt.
const WORK_BETWEEN_CHECKS: usize = 100_000;

/// How a row was reached: along an edge of row `from` or to `target`, with that edge's gain.
#[derive(Clone, Copy, Default)]
pub(super) struct Step {
    pub gain: f64,
    pub from: u32,
    pub target: u32,
}

/// A row's label is its distance plus a constant of its own, so that most edges are refused
/// without reading that constant.
pub(super) struct Frontier {
    /// Infinite until a row is reached, and minus infinity once it is settled.
    pub labels: Vec<f64>,
    pub steps: Vec<Step>,
    /// Rows and their final labels.
    pub settled: Vec<(u32, f64)>,
    /// The distance of the row settled last.
    pub distance: f64,
    queue: Queue,
    /// Rows at `distance`, within rounding. Earlier searches leave many, and they need no queue.
    ties: Vec<u32>,
    work: usize,
}

impl Frontier {
    pub fn new(rows: usize) -> Self {
        Self {
            labels: vec![f64::INFINITY; rows],
            steps: vec![Step::default(); rows],
            settled: Vec::new(),
            distance: 0.0,
            queue: Queue::default(),
            ties: Vec::new(),
            work: 0,
        }
    }

    #[inline(always)]
    pub fn reach(&mut self, row: u32, label: f64, distance: f64, step: Step) {
        (self.labels[row as usize], self.steps[row as usize]) = (label, step);
        if distance <= self.distance + 2.0 * f64::EPSILON * label.abs() {
            self.ties.push(row);
        } else {
            self.queue.push(distance, row);
        }
    }

    /// Settles the nearest row, if it is nearer than `limit`, and returns it with its label.
    #[inline(always)]
    pub fn settle(&mut self, limit: f64) -> Option<(u32, f64)> {
        loop {
            let row = match self.ties.pop() {
                Some(row) => row,
                None => {
                    let open = |row: u32| self.labels[row as usize] != f64::NEG_INFINITY;
                    let (distance, row) = self.queue.pop(open)?;
                    self.distance = distance;
                    row
                }
            };
            if self.distance >= limit {
                self.ties.push(row);
                return None;
            }
            let label = std::mem::replace(&mut self.labels[row as usize], f64::NEG_INFINITY);
            if label != f64::NEG_INFINITY {
                self.settled.push((row, label));
                return Some((row, label));
            }
        }
    }

    /// Calls `reach(self, edge, row, label)` for each edge in the list `key` that lowers a label.
    #[inline(always)]
    pub fn relax(
        &mut self,
        (lists, key): (&Lists<Edge>, usize),
        follow: impl Fn(&Edge) -> (u32, f64),
        mut reach: impl FnMut(&mut Self, &Edge, u32, f64),
    ) -> Result<()> {
        let edges = lists.of(key);
        for edges in edges.chunks(64) {
            // Marking first, with no branch, lets all the loads overlap.
            let mut lowering = 0u64;
            for (place, edge) in edges.iter().enumerate() {
                let (row, label) = follow(edge);
                lowering |= u64::from(label < self.labels[row as usize]) << place;
            }
            while lowering != 0 {
                let edge = &edges[lowering.trailing_zeros() as usize];
                let (row, label) = follow(edge);
                if label < self.labels[row as usize] {
                    reach(self, edge, row, label);
                }
                lowering &= lowering - 1;
            }
        }
        self.work += edges.len();
        if self.work > WORK_BETWEEN_CHECKS {
            self.work = 0;
            batch::checkpoint()?;
        }
        Ok(())
    }

    /// Forgets every label, in time proportional to the search just made.
    pub fn clear(&mut self) {
        let queued = self.queue.drain();
        let settled = self.settled.drain(..).map(|(row, _)| row);
        for row in queued.chain(self.ties.drain(..)).chain(settled) {
            self.labels[row as usize] = f64::INFINITY;
        }
        self.distance = 0.0;
    }
}
