//! The cheapest chain of moves that frees each target, and the offsets that those chains give.

use super::NONE;
use super::graph::Buckets;
use super::matching::{Matching, Queue};
use super::problem::Problem;
use crate::cloud::Cloud;
use crate::{Error, Result, batch};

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
        let occupants = problem.slots_of(matching.owners());
        let root = occupants.iter().position(|&slot| slot as usize == root_slot).unwrap_or(0);
        let graph = &matching.graph;
        let prices = matching.prices();
        let slack =
            |row: usize, target: usize, gain: f64| matching.profit(row) + prices[target] - gain;
        let moves = graph.edges.iter().enumerate().flat_map(|(row, edges)| {
            edges.iter().map(move |edge| {
                let target = edge.target as usize;
                (matching.owner(target), (row as u32, edge.target, slack(row, target, edge.gain)))
            })
        });
        let arrivals = Buckets::new(graph.edges.len(), moves);
        batch::checkpoint()?;

        // Any row can move straight to the root, in the graph or not.
        let straight = |(row, point): (usize, &[f64])| {
            slack(row, root, problem.targets.gain(point, graph.pivots[row] as usize, root))
        };
        let mut distances = vec![f64::INFINITY; graph.edges.len()];
        let mut destinations = vec![root as u32; graph.edges.len()];
        let mut queue = Queue::default();
        queue.push(0.0, matching.owner(root));
        let mut settled = 0;
        while settled < distances.len() {
            let Some((distance, row)) = queue.pop() else {
                let stranded =
                    problem.rows.rows().enumerate().filter(|(row, _)| distances[*row] > 0.0);
                for (row, distance) in
                    stranded.map(|entry| (entry.0, straight(entry))).collect::<Vec<_>>()
                {
                    distances[row] = distance.max(0.0);
                    queue.push(distance, row as u32);
                }
                continue;
            };
            if std::mem::replace(&mut distances[row], -1.0) < 0.0 {
                continue;
            }
            for &(mover, target, slack) in arrivals.of(row) {
                let reached = distance + slack.max(0.0);
                if reached < distances[mover as usize] {
                    (distances[mover as usize], destinations[mover as usize]) = (reached, target);
                    queue.push(reached, mover);
                }
            }
            settled += 1;
            if settled % 8192 == 0 {
                batch::checkpoint()?;
            }
        }
        let mut parents: Vec<u32> =
            matching.owners().map(|row| destinations[row as usize]).collect();
        parents[root] = NONE;
        Ok(Self { occupants, parents })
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
            *error = ERROR_FACTOR * (*error + f64::EPSILON * value.abs());
        }
        Ok(Offsets { values, errors })
    }
}
