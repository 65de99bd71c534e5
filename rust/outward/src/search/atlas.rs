//! A shortcut for many queries in two or three dimensions: boxes of queries, each with the few
//! points that can win in it.
//!
//! It answers only where one point wins by far more than rounding, and leaves the rest to a search.
//! So it changes how long an answer takes, and never the answer.

use std::collections::VecDeque;

use super::Frame;
use super::bounds::MARGIN;
use crate::cloud::{Cloud, absolute_sum, dot};

/// Queries that descend side by side, so that their loads overlap.
const ABREAST: usize = 8;

/// Queries past `split` go to `child + 1`, and the rest to `child`. A leaf is its own child.
#[derive(Clone, Copy, Debug)]
struct Node {
    split: f64,
    child: u32,
    axis: u8,
    /// A leaf's place among the lists.
    list: u32,
}

impl Node {
    fn leaf(place: usize) -> Self {
        Self { split: f64::INFINITY, child: place as u32, axis: 0, list: 0 }
    }
}

/// A box, with the points that may still win in it.
#[derive(Clone)]
struct Patch<const D: usize> {
    node: usize,
    centre: [f64; D],
    reach: [f64; D],
    rivals: Vec<u32>,
}

/// `D` is the dimension, and `K` the most points that a box may list.
#[derive(Debug)]
pub(super) struct Atlas<const D: usize, const K: usize> {
    frame: Frame,
    /// Each rotated point and its price, and last one that never wins, to fill lists.
    pieces: Vec<([f64; D], f64)>,
    nodes: Vec<Node>,
    /// The first is empty, for the boxes that were given up.
    lists: Vec<[u32; K]>,
    /// The largest absolute sum of a query that is covered.
    reach: f64,
    /// A clear win is by more than `width`, and `rounding` times the size of the query.
    width: f64,
    rounding: f64,
}

impl<const D: usize, const K: usize> Atlas<D, K> {
    /// Halves boxes, largest first, until each lists few points or `most_tests` points have been tried.
    pub fn new(
        points: &Cloud,
        prices: &[f64],
        width: f64,
        frame: &Frame,
        reach: f64,
        most_tests: usize,
    ) -> Self {
        let rotated = frame.rotated(points);
        let priced = rotated.values.as_chunks().0.iter().copied().zip(prices.iter().copied());
        let mut atlas = Self {
            frame: frame.clone(),
            pieces: priced.chain([([0.0; D], f64::INFINITY)]).collect(),
            nodes: vec![Node::leaf(0)],
            lists: vec![[points.len() as u32; K]],
            reach,
            width: width + f64::MIN_POSITIVE,
            rounding: MARGIN * D as f64 * points.reach(),
        };
        let rivals = (0..points.len() as u32).collect();
        let whole = Patch { node: 0, centre: [0.0; D], reach: [reach; D], rivals };
        let (mut waiting, mut tests) = (VecDeque::from([whole]), 0);
        while let Some(mut patch) = waiting.pop_front() {
            tests += patch.rivals.len();
            if tests > most_tests {
                break;
            }
            let axis = atlas.drop_losers(&mut patch);
            if patch.rivals.len() <= K {
                let mut list = atlas.lists[0];
                list[..patch.rivals.len()].copy_from_slice(&patch.rivals);
                atlas.nodes[patch.node].list = atlas.lists.len() as u32;
                atlas.lists.push(list);
            } else {
                waiting.extend(atlas.halve(patch, axis));
            }
        }
        atlas
    }

    /// Drops the points that the winner at the centre beats clearly all over the box. Returns the
    /// axis along which the values of the rest differ most.
    fn drop_losers(&self, patch: &mut Patch<D>) -> usize {
        let Patch { centre, reach, rivals, .. } = patch;
        let (winner, best, _) = self.best_two(centre, rivals);
        let leader = self.pieces[winner as usize].0;
        let floor = best - self.clear_gap(absolute_sum(centre) + absolute_sum(reach));
        let (mut kept, mut swings) = (0, [0.0; D]);
        for place in 0..rivals.len() {
            let (point, price) = &self.pieces[rivals[place] as usize];
            let swing: [f64; D] =
                std::array::from_fn(|axis| reach[axis] * (point[axis] - leader[axis]).abs());
            let loses = dot(centre, point) - price + swing.iter().sum::<f64>() < floor;
            rivals[kept] = rivals[place];
            kept += usize::from(!loses);
            for axis in 0..D {
                swings[axis] += swing[axis] * f64::from(!loses);
            }
        }
        rivals.truncate(kept);
        (0..D).fold(0, |widest, axis| if swings[axis] > swings[widest] { axis } else { widest })
    }

    fn halve(&mut self, mut patch: Patch<D>, axis: usize) -> [Patch<D>; 2] {
        let (child, split) = (self.nodes.len(), patch.centre[axis]);
        self.nodes[patch.node] = Node { split, child: child as u32, axis: axis as u8, list: 0 };
        self.nodes.extend([Node::leaf(child), Node::leaf(child + 1)]);
        patch.reach[axis] /= 2.0;
        let mut upper = patch.clone();
        (patch.node, patch.centre[axis]) = (child, split - patch.reach[axis]);
        (upper.node, upper.centre[axis]) = (child + 1, split + patch.reach[axis]);
        [patch, upper]
    }

    #[inline]
    fn clear_gap(&self, query_size: f64) -> f64 {
        self.width + self.rounding * query_size
    }

    /// The best of `rivals`, its value, and the next best value.
    #[inline(always)]
    fn best_two(&self, query: &[f64; D], rivals: &[u32]) -> (u32, f64, f64) {
        let (mut winner, mut best, mut second) = (rivals[0], f64::MIN, f64::MIN);
        for &rival in rivals {
            let (point, price) = &self.pieces[rival as usize];
            let value = dot(query, point) - price;
            let beaten = if value < best { value } else { best };
            second = if beaten > second { beaten } else { second };
            winner = std::hint::select_unpredictable(value > best, rival, winner);
            best = if value > best { value } else { best };
        }
        (winner, best, second)
    }

    /// For each row of `queries`, the point that wins clearly, if the atlas knows one.
    pub fn winners(&self, queries: &[f64]) -> Vec<Option<u32>> {
        let mut winners = Vec::with_capacity(queries.len() / D);
        for block in queries.as_chunks::<D>().0.chunks(ABREAST) {
            let mut rotated = [[0.0; D]; ABREAST];
            rotated.iter_mut().zip(block).for_each(|(to, query)| self.frame.rotate(query, to));
            let (mut places, mut moved) = ([0; ABREAST], true);
            while moved {
                moved = false;
                for (place, query) in places.iter_mut().zip(&rotated) {
                    let node = &self.nodes[*place as usize];
                    moved |= node.child != *place;
                    *place = node.child + u32::from(query[usize::from(node.axis)] > node.split);
                }
            }
            winners.extend(places.iter().zip(&rotated[..block.len()]).map(|(&place, query)| {
                let list = &self.lists[self.nodes[place as usize].list as usize];
                let ((winner, best, second), size) =
                    (self.best_two(query, list), absolute_sum(query));
                (size <= self.reach && best - second > self.clear_gap(size)).then_some(winner)
            }));
        }
        winners
    }
}
