//! The cheapest chain of moves that frees each target, and the offsets that those chains give.

use super::NONE;
use super::frontier::{Frontier, Step};
use super::graph::Pair;
use super::matching::Matching;
use super::problem::Problem;
use crate::cloud::Cloud;
use crate::{Error, Result};

/// Error bounds are this many times the rounding of the sums alone, because the choice between
/// chains of nearly equal cost is rounded too.
const ERROR_FACTOR: f64 = 16.0;

/// An assignment, and a tree on its targets. To free a target, its occupant moves to the parent,
/// whose occupant moves on in turn, up to the root.
#[derive(Clone, Debug)]
pub(crate) struct Chains {
    /// The source at each target.
    pub occupants: Vec<u32>,
    /// `NONE` at the root.
    pub parents: Vec<u32>,
    /// Rounding that every offset is allowed beyond its own; nearly always none.
    pub slack: f64,
}

/// What freeing each target loses in total `<source, target>`, with a bound on its rounding.
pub(crate) struct Offsets {
    pub values: Vec<f64>,
    pub errors: Vec<f64>,
}

impl Chains {
    /// One pass of Dijkstra's method over the graph, backwards from the target of `root_slot`.
    pub(super) fn shortest(
        problem: &Problem,
        matching: &Matching,
        root_slot: usize,
    ) -> Result<Self> {
        let occupants = problem.slots_of(&matching.owners());
        let root = occupants.iter().position(|&slot| slot as usize == root_slot).unwrap_or(0);
        let mut frontier = Frontier::new(problem.rows.len());
        // Any row can move straight to the root, whether or not the graph has that pair.
        let move_to_root = |row: u32, frontier: &mut Frontier| {
            let pivot = matching.graph.pivots[row as usize] as usize;
            let gain = problem.targets.gain(problem.rows.row(row as usize), pivot, root);
            let label = matching.price(root) - gain;
            let step = Step { gain, from: row, target: root as u32 };
            frontier.reach(row, label, label + matching.profits[row as usize], step);
        };
        move_to_root(matching.owner(root), &mut frontier);
        matching.search_backwards(&mut frontier, |_, _| false)?;
        frontier.distance = 0.0;
        for row in 0..matching.free() {
            if frontier.labels[row as usize] == f64::INFINITY {
                move_to_root(row, &mut frontier);
            }
        }
        matching.search_backwards(&mut frontier, |_, _| false)?;
        let mut parents: Vec<u32> = matching
            .claims
            .iter()
            .map(|claim| frontier.steps[claim.owner as usize].target)
            .collect();
        parents[root] = NONE;
        Ok(Self { occupants, parents, slack: 0.0 })
    }

    /// The moves straight to the root that the matching's graph lacks.
    pub(super) fn moves_outside(&self, matching: &Matching) -> Vec<Pair> {
        let is_root = |target: u32| self.parents.get(target as usize) == Some(&NONE);
        let moves = self.parents.iter().enumerate().filter(|&(_, &parent)| is_root(parent));
        let pairs = moves.map(|(target, &root)| (matching.owner(target), root));
        pairs.filter(|&pair| !matching.graph.contains(pair)).collect()
    }

    /// The same chains with slots and targets renamed by the orders they were taken in.
    pub(super) fn renumbered(&self, sources: &[u32], targets: &[u32]) -> Self {
        let mut renamed = self.clone();
        for (target, &name) in targets.iter().enumerate() {
            renamed.occupants[name as usize] = sources[self.occupants[target] as usize];
            renamed.parents[name as usize] =
                *targets.get(self.parents[target] as usize).unwrap_or(&NONE);
        }
        renamed
    }

    /// The targets from `target` up to the root.
    pub fn path(&self, target: usize) -> impl Iterator<Item = usize> {
        let parent = |&target: &usize| Some(self.parents[target]).filter(|&parent| parent != NONE);
        std::iter::successors(Some(target), move |target| {
            parent(target).map(|parent| parent as usize)
        })
    }

    /// Sums the moves of every chain, or fails if one never reaches the root.
    pub fn offsets<'a>(
        &self,
        source: impl Fn(usize) -> &'a [f64],
        targets: &Cloud,
    ) -> Result<Offsets> {
        let len = self.parents.len();
        // Each sum carries its lost low part, so that error does not grow with a chain's length.
        let (mut values, mut lows, mut errors) = (vec![0.0; len], vec![0.0; len], vec![0.0; len]);
        let mut known: Vec<bool> = self.parents.iter().map(|&parent| parent == NONE).collect();
        let mut pending = Vec::new();
        for start in 0..len {
            pending.extend(self.path(start).take_while(|&target| !known[target]).take(len));
            if pending.len() == len {
                return Err(Error::NotCertified { row: self.occupants[start] as usize });
            }
            while let Some(target) = pending.pop() {
                let (parent, point) =
                    (self.parents[target] as usize, source(self.occupants[target] as usize));
                let step = targets.gain(point, parent, target) + lows[parent];
                let sum = values[parent] + step;
                let absorbed = sum - values[parent];
                lows[target] = (values[parent] - (sum - absorbed)) + (step - absorbed);
                values[target] = sum;
                errors[target] = errors[parent] + targets.gain_error(point, parent, target);
                known[target] = true;
            }
        }
        for (error, value) in errors.iter_mut().zip(&values) {
            *error = ERROR_FACTOR * (*error + f64::EPSILON * value.abs() + self.slack);
        }
        Ok(Offsets { values, errors })
    }
}
