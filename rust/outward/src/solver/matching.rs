//! The best matching on a sparse graph, by shortest augmenting paths.
//!
//! Each row has a profit, and each target a price; no edge gains more than their sum, and a matched
//! edge gains exactly that. A matched target's price follows from its owner's profit, so paths are
//! searched over rows alone, and a row with many targets is visited once.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::graph::{Graph, Pair};
use super::problem::Problem;
use crate::{Error, Result, batch};

/// Rows by distance, the nearest first.
#[derive(Default)]
pub(super) struct Queue(BinaryHeap<Reverse<u128>>);

impl Queue {
    /// Rounding can leave a distance just below zero; the bits of the others sort as they do.
    #[inline]
    pub fn push(&mut self, distance: f64, row: u32) {
        let bits = (distance.to_bits() as i64).max(0) as u128;
        self.0.push(Reverse(bits << 64 | u128::from(row)));
    }

    #[inline]
    pub fn pop(&mut self) -> Option<(f64, usize)> {
        self.0.pop().map(|Reverse(key)| (f64::from_bits((key >> 64) as u64), key as u32 as usize))
    }
}

#[derive(Clone, Copy)]
struct Claim {
    /// The gain of the matched edge, or the price of a free target.
    gain: f64,
    /// For a free target, the extra row whose profit is always zero.
    owner: u32,
}

/// How a path search reached a row: `from` takes the row's `target`, and gains `gain`.
#[derive(Clone, Copy, Default)]
struct Step {
    gain: f64,
    from: u32,
    target: u32,
}

#[derive(Default)]
struct PathSearch {
    /// Distance plus profit: infinite until a row is reached, and minus infinity once settled.
    labels: Vec<f64>,
    steps: Vec<Step>,
    queue: Queue,
    settled: Vec<(usize, f64)>,
    work: usize,
    total: usize,
}

pub(super) struct Matching {
    pub graph: Graph,
    profits: Vec<f64>,
    claims: Vec<Claim>,
    /// Targets that each row still lacks.
    lacking: Vec<u32>,
}

impl Matching {
    /// Starts from prices that are about right. The graph must hold a complete matching.
    pub fn new(problem: &Problem, graph: Graph, prices: &[f64]) -> Self {
        let mut matching = Self { graph, profits: vec![], claims: vec![], lacking: vec![] };
        matching.restart(problem, prices);
        matching
    }

    fn restart(&mut self, problem: &Problem, prices: &[f64]) {
        let free = self.free();
        let best = |edges: &Vec<super::graph::Edge>| {
            edges
                .iter()
                .map(|edge| edge.gain - prices[edge.target as usize])
                .fold(f64::MIN, f64::max)
        };
        self.profits = self.graph.edges.iter().map(best).chain([0.0]).collect();
        self.lacking = problem.supplies.clone();
        // Each price falls until some row wants that target.
        let mut offers = vec![(f64::MIN, Claim { gain: 0.0, owner: free }); prices.len()];
        for (row, edges) in self.graph.edges.iter().enumerate() {
            for edge in edges {
                let (price, offer) =
                    (edge.gain - self.profits[row], &mut offers[edge.target as usize]);
                if price > offer.0 {
                    *offer = (price, Claim { gain: edge.gain, owner: row as u32 });
                }
            }
        }
        let settle = |(price, claim): (f64, Claim)| {
            let lacking = &mut self.lacking[claim.owner as usize];
            if *lacking == 0 {
                return Claim { gain: price, owner: free };
            }
            *lacking -= 1;
            claim
        };
        self.claims = offers.into_iter().map(settle).collect();
    }

    fn free(&self) -> u32 {
        self.graph.edges.len() as u32
    }

    #[inline]
    pub fn owner(&self, target: usize) -> u32 {
        self.claims[target].owner
    }

    pub fn owners(&self) -> impl Iterator<Item = u32> {
        self.claims.iter().map(|claim| claim.owner)
    }

    /// One target of each row of a complete matching.
    pub fn held(&self) -> Vec<u32> {
        let mut held = vec![0; self.lacking.len()];
        self.owners().enumerate().for_each(|(target, row)| held[row as usize] = target as u32);
        held
    }

    #[inline]
    pub fn price(&self, target: usize) -> f64 {
        self.claims[target].gain - self.profits[self.claims[target].owner as usize]
    }

    pub fn prices(&self) -> Vec<f64> {
        (0..self.claims.len()).map(|target| self.price(target)).collect()
    }

    #[inline]
    pub fn profit(&self, row: usize) -> f64 {
        self.profits[row]
    }

    /// Adds pairs to the graph, and undoes the matches they beat. Returns whether any was new.
    pub fn extend(&mut self, problem: &Problem, pairs: &[Pair]) -> Result<bool> {
        let grown = self.graph.add(problem, pairs)?;
        grown.iter().for_each(|&row| self.repair(problem, row as usize));
        Ok(!grown.is_empty())
    }

    /// Takes new prices, under which the present, complete matching is tight.
    pub fn reprice(&mut self, problem: &Problem, prices: &[f64]) -> Result<()> {
        for (row, held) in self.held().into_iter().enumerate() {
            self.graph.set_pivot(problem, row, held);
            self.profits[row] = -prices[held as usize];
            for edge in &self.graph.edges[row] {
                let claim = &mut self.claims[edge.target as usize];
                if claim.owner as usize == row {
                    claim.gain = edge.gain;
                }
            }
        }
        batch::checkpoint()?;
        (0..self.lacking.len()).for_each(|row| self.repair(problem, row));
        Ok(())
    }

    fn release(&mut self, target: usize, price: f64) {
        let free = Claim { gain: price, owner: self.free() };
        let owner = std::mem::replace(&mut self.claims[target], free).owner;
        if let Some(lacking) = self.lacking.get_mut(owner as usize) {
            *lacking += 1;
        }
    }

    /// Restores the bound on a row's edges, undoing as few matches as it can.
    fn repair(&mut self, problem: &Problem, row: usize) {
        let edges = std::mem::take(&mut self.graph.edges[row]);
        let profit = self.profits[row];
        let (own, others) = (|m: &Self, t: u32| m.owner(t as usize) as usize == row, edges.iter());
        let better: Vec<_> = others
            .filter(|edge| !own(self, edge.target))
            .map(|edge| (edge, edge.gain - self.price(edge.target as usize)))
            .filter(|&(_, value)| value > profit)
            .collect();
        if better.len() >= problem.supplies[row] as usize {
            for edge in &edges {
                if own(self, edge.target) {
                    self.release(edge.target as usize, edge.gain - profit);
                }
            }
            self.profits[row] = better.iter().fold(profit, |best, &(_, value)| best.max(value));
        } else {
            better
                .iter()
                .for_each(|(edge, _)| self.release(edge.target as usize, edge.gain - profit));
        }
        self.graph.edges[row] = edges;
    }

    /// Gives every row all its targets.
    pub fn complete(&mut self) -> Result<()> {
        let t = std::time::Instant::now();
        let nodes = self.profits.len();
        let mut search = PathSearch {
            labels: vec![f64::INFINITY; nodes],
            steps: vec![Step::default(); nodes],
            ..PathSearch::default()
        };
        let mut waiting: Vec<u32> =
            (0..self.free()).filter(|&row| self.lacking[row as usize] > 0).collect();
        let count: u32 = self.lacking.iter().sum();
        // In spatial order the unmatched would be swept into one corner, far from what is free.
        waiting.sort_unstable_by_key(|row| row.reverse_bits());
        while !waiting.is_empty() {
            for &row in &waiting {
                self.augment(row as usize, &mut search)?;
            }
            waiting.retain(|&row| self.lacking[row as usize] > 0);
        }
        if super::knob("TRACE", 0.0) > 0.0 {
            eprintln!(
                "    complete {count} lacking, {:.1} scans/row, {:.1} edges/row {:?}",
                search.total as f64 / nodes as f64,
                self.graph.edges.iter().map(Vec::len).sum::<usize>() as f64 / nodes as f64,
                t.elapsed()
            );
        }
        Ok(())
    }

    /// Gives `start` one more target, along the cheapest chain of moves to a free one.
    fn augment(&mut self, start: usize, search: &mut PathSearch) -> Result<()> {
        let free = self.free() as usize;
        let PathSearch { labels, steps, queue, settled, work, total } = search;
        labels[start] = self.profits[start];
        queue.push(0.0, start as u32);
        let mut unsettled = None;
        while let Some((distance, row)) = queue.pop() {
            if distance >= labels[free] {
                unsettled = Some(row);
                break;
            }
            let label = std::mem::replace(&mut labels[row], f64::NEG_INFINITY);
            if label == f64::NEG_INFINITY {
                continue;
            }
            settled.push((row, label));
            for edge in &self.graph.edges[row] {
                let claim = self.claims[edge.target as usize];
                let (next, reached) = (claim.owner as usize, label + (claim.gain - edge.gain));
                if reached < labels[next] {
                    let distance = reached - self.profits[next];
                    if distance < labels[free] {
                        labels[next] = reached;
                        steps[next] =
                            Step { gain: edge.gain, from: row as u32, target: edge.target };
                        queue.push(distance, claim.owner);
                    }
                }
            }
            *work += self.graph.edges[row].len();
            if *work > 100_000 {
                *work = 0;
                batch::checkpoint()?;
            }
        }
        let length = labels[free];
        if !length.is_finite() {
            return Err(Error::Numerical("the costs overflow; rescale the points".into()));
        }
        *total += settled.len();
        for (row, label) in settled.drain(..) {
            self.profits[row] = label - length;
            labels[row] = f64::INFINITY;
        }
        let queued = queue.0.drain().map(|Reverse(key)| key as u32 as usize);
        queued.chain(unsettled).chain([free]).for_each(|row| labels[row] = f64::INFINITY);
        let mut row = free;
        while row != start {
            let step = steps[row];
            self.claims[step.target as usize] = Claim { gain: step.gain, owner: step.from };
            row = step.from as usize;
        }
        self.lacking[start] -= 1;
        Ok(())
    }
}
