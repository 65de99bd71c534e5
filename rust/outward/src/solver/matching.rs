//! A matching on the sparse graph, with the prices that prove it best there.
//!
//! Each row has a profit, and each target a price; no edge gains more than their sum, and a matched
//! edge gains exactly that. A matched target's price follows from its owner's profit, so paths are
//! searched over rows alone, and a row with many targets is visited once.

use super::graph::{Edge, Graph, Pair};
use super::problem::{Problem, Solved};
use crate::{Result, batch};

/// In place of a sole target, for a row that takes several.
pub(super) const SHARED: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub(super) struct Claim {
    /// The gain of the matched edge, or the price of a free target.
    pub gain: f64,
    /// For a free target, the extra row whose profit is always zero.
    pub owner: u32,
}

pub(super) struct Matching {
    pub graph: Graph,
    pub profits: Vec<f64>,
    pub claims: Vec<Claim>,
    /// Targets that each row still lacks.
    pub lacking: Vec<u32>,
    /// The target of each row that takes one, while it has it.
    pub sole_targets: Vec<u32>,
}

impl Matching {
    /// Starts from prices that are about right. The graph must hold a complete matching.
    pub fn new(problem: &Problem, graph: Graph, prices: &[f64]) -> Self {
        let free = problem.rows.len() as u32;
        let best = |row: usize| {
            let values =
                graph.by_row.of(row).iter().map(|edge| edge.gain - prices[edge.end as usize]);
            values.fold(f64::MIN, f64::max)
        };
        let profits: Vec<f64> = (0..problem.rows.len()).map(best).chain([0.0]).collect();
        let mut lacking = problem.supplies.clone();
        let mut sole_targets: Vec<u32> =
            lacking.iter().map(|&supply| if supply > 1 { SHARED } else { 0 }).collect();
        // Each price falls until some row wants that target, and takes it if it has room.
        let claim = |target: usize| {
            let bids = graph.by_target.of(target).iter();
            let bids = bids.map(|edge| (edge.gain - profits[edge.end as usize], *edge));
            let (price, edge) = bids.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
            if lacking[edge.end as usize] == 0 {
                return Claim { gain: price, owner: free };
            }
            lacking[edge.end as usize] -= 1;
            sole_targets[edge.end as usize] |= target as u32;
            Claim { gain: edge.gain, owner: edge.end }
        };
        let claims = (0..problem.len()).map(claim).collect();
        Self { graph, profits, claims, lacking, sole_targets }
    }

    /// The extra row that owns the free targets.
    pub fn free(&self) -> u32 {
        self.lacking.len() as u32
    }

    #[inline]
    pub fn owner(&self, target: usize) -> u32 {
        self.claims[target].owner
    }

    pub fn owners(&self) -> Vec<u32> {
        self.claims.iter().map(|claim| claim.owner).collect()
    }

    #[inline]
    pub fn price(&self, target: usize) -> f64 {
        self.claims[target].gain - self.profits[self.claims[target].owner as usize]
    }

    pub fn solved(&self) -> Solved {
        let prices = (0..self.claims.len()).map(|target| self.price(target)).collect();
        Solved { owners: self.owners(), prices }
    }

    /// Adds pairs to the graph, and undoes the matches they beat.
    pub fn extend(&mut self, problem: &Problem, pairs: &[Pair]) -> Result<()> {
        let grown = self.graph.add(problem, pairs)?;
        self.repair(problem, grown.iter().copied());
        Ok(())
    }

    /// Takes new prices, under which the present, complete matching is tight.
    pub fn reprice(&mut self, problem: &Problem, prices: &[f64]) -> Result<()> {
        let held = problem.held(&self.owners());
        for (target, claim) in self.claims.iter_mut().enumerate() {
            let row = claim.owner as usize;
            claim.gain = problem.targets.gain(problem.rows.row(row), held[row] as usize, target);
            self.profits[row] = -prices[held[row] as usize];
        }
        self.graph.set_pivots(problem, held);
        batch::checkpoint()?;
        self.repair(problem, 0..self.free());
        Ok(())
    }

    fn release(&mut self, target: usize, price: f64) {
        let free = Claim { gain: price, owner: self.free() };
        let owner = std::mem::replace(&mut self.claims[target], free).owner;
        if let Some(lacking) = self.lacking.get_mut(owner as usize) {
            *lacking += 1;
        }
    }

    fn excess(&self, row: usize, edge: Edge) -> Option<f64> {
        let (profit, target) = (self.profits[row], edge.end as usize);
        let excess = edge.gain - self.price(target) - profit;
        let rounding = 4.0 * f64::EPSILON * (profit.abs() + edge.gain.abs());
        (excess > rounding && self.owner(target) as usize != row).then_some(excess)
    }

    /// Restores the bound on the edges of `rows`, undoing few matches. Either a row lets go of its
    /// targets, or the target it prefers becomes dearer: whichever mends more edges for its cost.
    fn repair(&mut self, problem: &Problem, rows: impl Iterator<Item = u32>) {
        let mut broken: Vec<(usize, Edge)> = Vec::new();
        let mut suitors = vec![0usize; problem.len()];
        for row in rows.map(|row| row as usize) {
            for &edge in self.graph.by_row.of(row) {
                if self.excess(row, edge).is_some() {
                    broken.push((row, edge));
                    suitors[edge.end as usize] += 1;
                }
            }
        }
        for edges in broken.chunk_by(|a, b| a.0 == b.0) {
            let (row, profit) = (edges[0].0, self.profits[edges[0].0]);
            let mut rise = 0.0f64;
            for &(_, edge) in edges {
                let Some(excess) = self.excess(row, edge) else { continue };
                if suitors[edge.end as usize] * problem.supplies[row] as usize > edges.len() {
                    self.release(edge.end as usize, edge.gain - profit);
                } else {
                    rise = rise.max(excess);
                }
            }
            if rise > 0.0 {
                for edge in self.graph.by_row.of(row).to_vec() {
                    if self.owner(edge.end as usize) as usize == row {
                        self.release(edge.end as usize, edge.gain - profit);
                    }
                }
                self.profits[row] += rise;
            }
        }
    }
}
