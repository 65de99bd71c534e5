//! The vector loops of a search.

use std::num::NonZero;

use fearless_simd::{f64x8, prelude::*, u64x8};
use fearless_simd_macros::simd;

use super::bounds::{Level, MARGIN, MAX_DEPTH, Tree};
use super::{BLOCK, Finds, Index, LEAF, MAX_TREE_DIMENSION};
use crate::lanes::{LANES, Lanes, load};

/// The values of half a leaf for `Q` queries at once.
#[inline(always)]
fn half_values<S: Simd, const Q: usize>(
    simd: S,
    leaf: &[[Lanes; 2]],
    half: usize,
    queries: [&[f64]; Q],
) -> [f64x8<S>; Q] {
    let dimension = leaf.len() - 1;
    let mut values = [-load(simd, &leaf[dimension][half]); Q];
    for (axis, pair) in leaf[..dimension].iter().enumerate() {
        let column = load(simd, &pair[half]);
        for query in 0..Q {
            values[query] += column * queries[query][axis];
        }
    }
    values
}

#[inline(always)]
fn reaching<S: Simd, const N: usize>(values: &[f64x8<S>; N], floor: f64) -> u64 {
    let mut lanes = 0;
    for (half, values) in values.iter().enumerate() {
        lanes |= values.simd_ge(floor).to_bitmask() << (half * LANES);
    }
    lanes
}

/// Offers the slots from `first` on. The best goes first, so that the floor rises at once and spares
/// most of the rest.
#[inline(always)]
fn offer<S: Simd, const N: usize>(first: usize, values: [f64x8<S>; N], finds: &mut Finds) {
    let larger = if N == 1 { values[0] } else { values[0].max(values[N - 1]) };
    if !larger.simd_ge(finds.floor).any_true() {
        return;
    }
    let largest = larger.reduce_max();
    // Only a query that is not finite has no largest lane.
    let Some(best) = NonZero::new(reaching(&values, largest)) else { return };
    finds.offer_best(first as u32 + best.trailing_zeros(), largest);
    let mut lanes = reaching(&values, finds.floor) & !(1 << best.trailing_zeros());
    while lanes != 0 {
        let lane = lanes.trailing_zeros() as usize % (N * LANES);
        finds.offer((first + lane) as u32, values[lane / LANES].as_array()[lane % LANES]);
        lanes &= lanes - 1;
    }
}

#[inline(always)]
fn offer_leaf<S: Simd>(simd: S, index: &Index, number: usize, query: &[f64], finds: &mut Finds) {
    let leaf = &index.leaves[number * (query.len() + 1)..][..query.len() + 1];
    let ([left], [right]) =
        (half_values(simd, leaf, 0, [query]), half_values(simd, leaf, 1, [query]));
    offer(number * LEAF, [left, right], finds);
}

#[simd]
pub(super) fn scan<S: Simd>(simd: S, index: &Index, queries: &[f64], block: &mut [Finds; BLOCK]) {
    let dimension = index.dimension;
    let leaves = index.leaves.chunks_exact(dimension + 1);
    if queries.len() < BLOCK * dimension {
        for (query, finds) in queries.chunks_exact(dimension).zip(block) {
            for number in 0..leaves.len() {
                offer_leaf(simd, index, number, query, finds);
            }
        }
        return;
    }
    let queries: [&[f64]; BLOCK] = std::array::from_fn(|q| &queries[q * dimension..][..dimension]);
    for (number, leaf) in leaves.enumerate() {
        // Half a leaf at a time, so that the sums fit in sixteen registers of four lanes.
        for half in 0..2 {
            let slot = number * LEAF + half * LANES;
            let [first, second, third, fourth] = half_values(simd, leaf, half, queries);
            offer(slot, [first], &mut block[0]);
            offer(slot, [second], &mut block[1]);
            offer(slot, [third], &mut block[2]);
            offer(slot, [fourth], &mut block[3]);
        }
    }
}

/// Each bound has its lane in its last bits, which the margin covers, so the largest names its child.
#[inline(always)]
fn child_bounds<S: Simd>(
    simd: S,
    level: &Level,
    node: usize,
    query: &[f64],
    margin: f64,
) -> f64x8<S> {
    let mut bounds = f64x8::splat(simd, margin) - load(simd, &level.bases[node]);
    for (axis, &coordinate) in level.axes[node * query.len()..][..query.len()].iter().zip(query) {
        let pull = f64x8::splat(simd, coordinate) - load(simd, &axis.slope);
        let peak = (pull * load(simd, &axis.stretch))
            .max(load(simd, &axis.low))
            .min(load(simd, &axis.high));
        bounds += peak * (pull - load(simd, &axis.bend) * peak);
    }
    let lanes = u64x8::from_slice(simd, &[0, 1, 2, 3, 4, 5, 6, 7]);
    let tagged = f64x8::from_bits(bounds.min(f64::MAX).to_bits() & !(LANES as u64 - 1) | lanes);
    bounds.simd_ge(f64::MIN).select(tagged, f64x8::splat(simd, f64::NEG_INFINITY))
}

/// The lane of the largest bound, which is then struck out; none if it is below `floor`.
#[inline(always)]
fn take_largest<S: Simd>(simd: S, bounds: &mut f64x8<S>, floor: f64) -> Option<usize> {
    if !bounds.simd_ge(floor).any_true() {
        return None;
    }
    let largest = bounds.reduce_max();
    *bounds = bounds.simd_eq(largest).select(f64x8::splat(simd, f64::NEG_INFINITY), *bounds);
    Some(largest.to_bits() as usize % LANES)
}

/// One query's place in the tree.
#[derive(Clone, Copy)]
struct Walk<S: Simd> {
    rotated: [f64; MAX_TREE_DIMENSION],
    margin: f64,
    child: usize,
    /// At each level, the bounds of the children not yet visited.
    trail: [f64x8<S>; MAX_DEPTH],
}

/// Depth first, the most promising child first. `D` is the dimension, or 0 to read it at run time.
#[simd]
pub(super) fn descend<S: Simd, const D: usize>(
    simd: S,
    index: &Index,
    tree: &Tree,
    queries: &[f64],
    block: &mut [Finds; BLOCK],
) {
    let dimension = if D == 0 { index.dimension } else { D };

    let queries = queries.chunks_exact(dimension);
    let mut walks = [Walk {
        rotated: [0.0; MAX_TREE_DIMENSION],
        margin: 0.0,
        child: 0,
        trail: [f64x8::splat(simd, 0.0); MAX_DEPTH],
    }; BLOCK];
    let walks = &mut walks[..queries.len()];
    for (walk, query) in walks.iter_mut().zip(queries.clone()) {
        tree.frame.rotate(query, &mut walk.rotated[..dimension]);
        walk.margin = MARGIN * index.size(query) + f64::MIN_POSITIVE;
    }
    // The first way down has no choice to mispredict, so the queries take it side by side.
    for (depth, level) in tree.levels.iter().enumerate().rev() {
        for walk in walks.iter_mut() {
            let mut bounds =
                child_bounds(simd, level, walk.child, &walk.rotated[..dimension], walk.margin);
            let lane = take_largest(simd, &mut bounds, f64::MIN).unwrap_or(0);
            (walk.trail[depth], walk.child) = (bounds, walk.child * LANES + lane);
        }
    }
    for ((walk, query), finds) in walks.iter().zip(queries.clone()).zip(block.iter_mut()) {
        offer_leaf(simd, index, walk.child, query, finds);
    }
    for ((walk, query), finds) in walks.iter_mut().zip(queries).zip(block) {
        let (mut depth, mut node, mut bounds) = (0, walk.child / LANES, walk.trail[0]);
        loop {
            match take_largest(simd, &mut bounds, finds.floor) {
                None if depth + 1 == tree.levels.len() => break,
                None => (depth, node, bounds) = (depth + 1, node / LANES, walk.trail[depth + 1]),
                Some(lane) if depth == 0 => {
                    offer_leaf(simd, index, node * LANES + lane, query, finds);
                }
                Some(lane) => {
                    walk.trail[depth] = bounds;
                    (depth, node) = (depth - 1, node * LANES + lane);
                    let rotated = &walk.rotated[..dimension];
                    bounds = child_bounds(simd, &tree.levels[depth], node, rotated, walk.margin);
                }
            }
        }
    }
}
