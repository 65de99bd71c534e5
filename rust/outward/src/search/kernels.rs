//! The vector loops of a search.

use fearless_simd::{f64x8, mask64x8, prelude::*};
use fearless_simd_macros::simd;

use super::bounds::{Level, MARGIN, MAX_DEPTH, Tree};
use super::{BLOCK, Finds, Index, LANES, LEAF, Lanes, MAX_TREE_DIMENSION};

#[inline(always)]
fn load<S: Simd>(simd: S, lanes: &Lanes) -> f64x8<S> {
    f64x8::load_array_ref(simd, &lanes.0)
}

/// The values of one leaf for `Q` queries at once.
#[inline(always)]
fn leaf_values<S: Simd, const Q: usize>(
    simd: S,
    leaf: &[[Lanes; 2]],
    queries: [&[f64]; Q],
) -> [[f64x8<S>; 2]; Q] {
    let dimension = leaf.len() - 1;
    let mut values = [[-load(simd, &leaf[dimension][0]), -load(simd, &leaf[dimension][1])]; Q];
    for (axis, pair) in leaf[..dimension].iter().enumerate() {
        let (left, right) = (load(simd, &pair[0]), load(simd, &pair[1]));
        for query in 0..Q {
            let coordinate = f64x8::splat(simd, queries[query][axis]);
            values[query][0] += coordinate * left;
            values[query][1] += coordinate * right;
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

/// The lane of the largest value, which is then struck out; none if it is below `floor`.
#[inline(always)]
fn take_largest<S: Simd, const N: usize>(
    simd: S,
    values: &mut [f64x8<S>; N],
    floor: f64,
) -> Option<(usize, f64)> {
    let larger = values[0].max(values[N - 1]);
    if !larger.simd_ge(floor).any_true() {
        return None;
    }
    let largest = larger.reduce_max();
    let lanes = reaching(values, largest);
    let first = lanes & lanes.wrapping_neg();
    for (half, values) in values.iter_mut().enumerate() {
        let struck = mask64x8::from_bitmask(simd, first >> (half * LANES));
        *values = struck.select(f64x8::splat(simd, f64::NEG_INFINITY), *values);
    }
    // Only a query that is not finite has no largest lane.
    (lanes != 0).then_some((lanes.trailing_zeros() as usize, largest))
}

/// The best first, so that the floor rises at once and spares most of the rest.
#[inline(always)]
fn offer_leaf<S: Simd>(simd: S, leaf: usize, mut values: [f64x8<S>; 2], finds: &mut Finds) {
    let Some((lane, value)) = take_largest(simd, &mut values, finds.floor) else { return };
    finds.offer_best((leaf * LEAF + lane) as u32, value);
    let mut lanes = reaching(&values, finds.floor);
    while lanes != 0 {
        let lane = lanes.trailing_zeros() as usize % LEAF;
        finds.offer((leaf * LEAF + lane) as u32, values[lane / LANES].as_array()[lane % LANES]);
        lanes &= lanes - 1;
    }
}

#[simd]
pub(super) fn scan<S: Simd>(simd: S, index: &Index, queries: &[f64], block: &mut [Finds; BLOCK]) {
    let dimension = index.dimension;
    let leaves = index.leaves.chunks_exact(dimension + 1).enumerate();
    if queries.len() < BLOCK * dimension {
        for (query, finds) in queries.chunks_exact(dimension).zip(block) {
            for (number, leaf) in leaves.clone() {
                offer_leaf(simd, number, leaf_values(simd, leaf, [query])[0], finds);
            }
        }
        return;
    }
    let queries: [&[f64]; BLOCK] = std::array::from_fn(|q| &queries[q * dimension..][..dimension]);
    for (number, leaf) in leaves {
        let [first, second, third, fourth] = leaf_values(simd, leaf, queries);
        offer_leaf(simd, number, first, &mut block[0]);
        offer_leaf(simd, number, second, &mut block[1]);
        offer_leaf(simd, number, third, &mut block[2]);
        offer_leaf(simd, number, fourth, &mut block[3]);
    }
}

#[inline(always)]
fn child_bounds<S: Simd>(
    simd: S,
    level: &Level,
    node: usize,
    query: &[f64],
    margin: f64,
) -> [f64x8<S>; 1] {
    let mut bounds = f64x8::splat(simd, margin) - load(simd, &level.bases[node]);
    for (axis, &coordinate) in level.axes[node * query.len()..][..query.len()].iter().zip(query) {
        let pull = f64x8::splat(simd, coordinate) - load(simd, &axis.slope);
        let peak = (pull * load(simd, &axis.stretch))
            .max(load(simd, &axis.low))
            .min(load(simd, &axis.high));
        bounds += peak * (pull - load(simd, &axis.bend) * peak);
    }
    [bounds]
}

/// One query's place in the tree.
#[derive(Clone, Copy)]
struct Walk<S: Simd> {
    rotated: [f64; MAX_TREE_DIMENSION],
    margin: f64,
    child: usize,
    /// At each level, the bounds of the children not yet visited.
    trail: [[f64x8<S>; 1]; MAX_DEPTH],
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
    let leaf_at = |leaf: usize| &index.leaves[leaf * (dimension + 1)..][..dimension + 1];
    let queries = queries.chunks_exact(dimension);
    let mut walks = [Walk {
        rotated: [0.0; MAX_TREE_DIMENSION],
        margin: 0.0,
        child: 0,
        trail: [[f64x8::splat(simd, 0.0)]; MAX_DEPTH],
    }; BLOCK];
    let walks = &mut walks[..queries.len()];
    for (walk, query) in walks.iter_mut().zip(queries.clone()) {
        tree.frame.rotate(query, &mut walk.rotated[..dimension]);
        walk.margin = MARGIN * index.size(query);
    }
    // The first way down has no choice to mispredict, so the queries take it side by side.
    for (depth, level) in tree.levels.iter().enumerate().rev() {
        for walk in walks.iter_mut() {
            let mut bounds =
                child_bounds(simd, level, walk.child, &walk.rotated[..dimension], walk.margin);
            let lane = take_largest(simd, &mut bounds, f64::MIN).map_or(0, |(lane, _)| lane);
            (walk.trail[depth], walk.child) = (bounds, walk.child * LANES + lane);
        }
    }
    for ((walk, query), finds) in walks.iter().zip(queries.clone()).zip(block.iter_mut()) {
        offer_leaf(simd, walk.child, leaf_values(simd, leaf_at(walk.child), [query])[0], finds);
    }
    for ((walk, query), finds) in walks.iter_mut().zip(queries).zip(block) {
        let (mut depth, mut node, mut bounds) = (0, walk.child / LANES, walk.trail[0]);
        loop {
            match take_largest(simd, &mut bounds, finds.floor) {
                None if depth + 1 == tree.levels.len() => break,
                None => (depth, node, bounds) = (depth + 1, node / LANES, walk.trail[depth + 1]),
                Some((lane, _)) if depth == 0 => {
                    let leaf = node * LANES + lane;
                    offer_leaf(simd, leaf, leaf_values(simd, leaf_at(leaf), [query])[0], finds);
                }
                Some((lane, _)) => {
                    walk.trail[depth] = bounds;
                    (depth, node) = (depth - 1, node * LANES + lane);
                    let rotated = &walk.rotated[..dimension];
                    bounds = child_bounds(simd, &tree.levels[depth], node, rotated, walk.margin);
                }
            }
        }
    }
}
