//! Completing a matching along shortest augmenting paths.
//!
//! Costs differ in scale across the clouds, so a search from a dense part floods all of it before
//! it climbs to a free target in a sparse one. Searches therefore start from both ends, with a
//! budget that grows; one that runs out still moves the prices as far as it got.

use super::frontier::{Frontier, Step};
use super::graph::Edge;
use super::matching::{Claim, Matching, SHARED};
use crate::{Error, Result};

/// Rows that each of the first searches may visit.
const FIRST_BUDGET: usize = 16;

impl Matching {
    /// Gives every row all its targets.
    pub fn complete(&mut self) -> Result<()> {
        let mut frontier = Frontier::new(self.profits.len());
        let mut rows: Vec<u32> = (0..self.free()).collect();
        let mut targets: Vec<u32> = (0..self.claims.len() as u32).collect();
        let mut budget = FIRST_BUDGET;
        while !rows.is_empty() {
            for &row in &rows {
                while self.lacking[row as usize] > 0
                    && self.find_target(row, budget, &mut frontier)?
                {}
            }
            budget += budget / 2;
            targets.retain(|&target| self.owner(target as usize) == self.free());
            for &target in &targets {
                self.find_row(target, budget, &mut frontier)?;
            }
            budget += budget / 2;
            rows.retain(|&row| self.lacking[row as usize] > 0);
        }
        Ok(())
    }

    /// Tries to give `start` one more target, visiting at most `budget` rows.
    fn find_target(&mut self, start: u32, budget: usize, frontier: &mut Frontier) -> Result<bool> {
        let free = self.free() as usize;
        frontier.reach(start, self.profits[start as usize], 0.0, Step::default());
        let mut found = true;
        while let Some((row, label)) = frontier.settle(frontier.labels[free]) {
            if frontier.settled.len() > budget {
                found = false;
                break;
            }
            let follow = |edge: &Edge| {
                let claim = self.claims[edge.end as usize];
                (claim.owner, label + (claim.gain - edge.gain))
            };
            frontier.relax(
                (&self.graph.by_row, row as usize),
                follow,
                #[inline(always)]
                |frontier, edge, next, label| {
                    let distance = label - self.profits[next as usize];
                    if distance < frontier.labels[free] {
                        let step = Step { gain: edge.gain, from: row, target: edge.end };
                        if next as usize == free {
                            (frontier.labels[free], frontier.steps[free]) = (label, step);
                        } else {
                            self.graph.by_row.prefetch(next as usize);
                            frontier.reach(next, label, distance, step);
                        }
                    }
                },
            )?;
        }
        let to_free = std::mem::replace(&mut frontier.labels[free], f64::INFINITY);
        let length = if found { to_free } else { frontier.distance };
        if !length.is_finite() {
            return Err(Error::Numerical("the costs overflow; rescale the points".into()));
        }
        for &(row, label) in &frontier.settled {
            self.profits[row as usize] = label - length;
        }
        if found {
            let mut row = free as u32;
            while row != start {
                let step = frontier.steps[row as usize];
                self.take(step);
                row = step.from;
            }
            self.lacking[start as usize] -= 1;
        }
        frontier.clear();
        Ok(found)
    }

    /// Tries to find an owner for the free target `start`, visiting at most `budget` rows.
    fn find_row(&mut self, start: u32, budget: usize, frontier: &mut Frontier) -> Result<()> {
        self.invite(start, self.price(start as usize), frontier)?;
        let stop = |row: usize, visited: usize| self.lacking[row] > 0 || visited > budget;
        let last = self.search_backwards(frontier, stop)?;
        for &(row, label) in &frontier.settled {
            self.profits[row as usize] = frontier.distance - label;
        }
        self.claims[start as usize].gain -= frontier.distance;
        if let Some(mut row) = last.filter(|&row| self.lacking[row as usize] > 0) {
            self.lacking[row as usize] -= 1;
            while row != self.free() {
                row = self.take(frontier.steps[row as usize]);
            }
        }
        frontier.clear();
        Ok(())
    }

    /// Makes a step's move, and returns the row that it displaces.
    #[inline]
    fn take(&mut self, Step { gain, from, target }: Step) -> u32 {
        if self.sole_targets[from as usize] != SHARED {
            self.sole_targets[from as usize] = target;
        }
        std::mem::replace(&mut self.claims[target as usize], Claim { gain, owner: from }).owner
    }

    /// Settles rows by the cost of moving on to an invited target, and returns the first for which
    /// `stop(row, rows visited)`. A row's label is that cost less its profit.
    pub fn search_backwards(
        &self,
        frontier: &mut Frontier,
        stop: impl Fn(usize, usize) -> bool,
    ) -> Result<Option<u32>> {
        while let Some((row, label)) = frontier.settle(f64::INFINITY) {
            if stop(row as usize, frontier.settled.len()) {
                return Ok(Some(row));
            }
            match self.sole_targets[row as usize] {
                SHARED => {
                    for edge in self.graph.by_row.of(row as usize) {
                        if self.owner(edge.end as usize) == row {
                            self.invite(edge.end, label + edge.gain, frontier)?;
                        }
                    }
                }
                target => {
                    self.invite(target, label + self.claims[target as usize].gain, frontier)?
                }
            }
        }
        Ok(None)
    }

    /// Offers `target` at `price` to every row with an edge to it.
    #[inline(always)]
    fn invite(&self, target: u32, price: f64, frontier: &mut Frontier) -> Result<()> {
        let follow = |edge: &Edge| (edge.end, price - edge.gain);
        frontier.relax(
            (&self.graph.by_target, target as usize),
            follow,
            #[inline(always)]
            |frontier, edge, row, label| {
                self.graph.by_target.prefetch(self.sole_targets[row as usize] as usize);
                let step = Step { gain: edge.gain, from: row, target };
                frontier.reach(row, label, label + self.profits[row as usize], step);
            },
        )
    }
}
