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
    let top = tree.levels.len() - 1;
    let mut trail = [([f64x8::splat(simd, 0.0)], 0); MAX_DEPTH];
    for (query, finds) in queries.chunks_exact(dimension).zip(block) {
        let mut rotated = [0.0; MAX_TREE_DIMENSION];
        let rotated = &mut rotated[..dimension];
        tree.frame.rotate(query, rotated);
        let margin = MARGIN * index.size(query);
        let (mut level, mut node) = (top, 0);
        let mut bounds = child_bounds(simd, &tree.levels[top], 0, rotated, margin);
        loop {
            match take_largest(simd, &mut bounds, finds.floor) {
                None if level == top => break,
                None => {
                    level += 1;
                    (bounds, node) = trail[level];
                }
                Some((lane, _)) if level == 0 => {
                    let child = node * LANES + lane;
                    let leaf = &index.leaves[child * (dimension + 1)..][..dimension + 1];
                    offer_leaf(simd, child, leaf_values(simd, leaf, [query])[0], finds);
                }
                Some((lane, _)) => {
                    trail[level] = (bounds, node);
                    (level, node) = (level - 1, node * LANES + lane);
                    bounds = child_bounds(simd, &tree.levels[level], node, rotated, margin);
                }
            }
        }
    }
}
