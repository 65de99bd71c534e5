//! The vector loops of a search.

use fearless_simd::{f64x8, prelude::*};
use fearless_simd_macros::simd;

use super::bounds::{MARGIN, MAX_DEPTH, Tree};
use super::{BLOCK, Index, LANES, LEAF, Lanes, MAX_TREE_DIMENSION, Visitor};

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
fn reaching<S: Simd>(values: [f64x8<S>; 2], floor: f64) -> u64 {
    values[0].simd_ge(floor).to_bitmask() | values[1].simd_ge(floor).to_bitmask() << LANES
}

#[inline(always)]
fn offer_leaf<S: Simd, V: Visitor>(leaf: usize, values: [f64x8<S>; 2], visitor: &mut V) {
    let larger = values[0].max(values[1]);
    if !larger.simd_ge(visitor.floor()).any_true() {
        return;
    }
    let stored = [values[0].to_array(), values[1].to_array()];
    let mut waiting = u64::MAX;
    let mut next =
        reaching(values, if V::BEST_FIRST { larger.reduce_max() } else { visitor.floor() });
    while next != 0 {
        let lane = next.trailing_zeros() as usize % LEAF;
        visitor.offer((leaf * LEAF + lane) as u32, stored.as_flattened()[lane]);
        waiting &= !(1 << lane);
        next = reaching(values, visitor.floor()) & waiting;
    }
}

#[simd]
pub(super) fn scan<S: Simd, V: Visitor>(
    simd: S,
    index: &Index,
    queries: &[f64],
    visitors: &mut [V; BLOCK],
) {
    let dimension = index.dimension;
    let leaves = index.leaves.chunks_exact(dimension + 1).enumerate();
    if queries.len() < BLOCK * dimension {
        for (query, visitor) in queries.chunks_exact(dimension).zip(visitors) {
            for (number, leaf) in leaves.clone() {
                offer_leaf(number, leaf_values(simd, leaf, [query])[0], visitor);
            }
        }
        return;
    }
    let queries: [&[f64]; BLOCK] = std::array::from_fn(|q| &queries[q * dimension..][..dimension]);
    for (number, leaf) in leaves {
        let [first, second, third, fourth] = leaf_values(simd, leaf, queries);
        offer_leaf(number, first, &mut visitors[0]);
        offer_leaf(number, second, &mut visitors[1]);
        offer_leaf(number, third, &mut visitors[2]);
        offer_leaf(number, fourth, &mut visitors[3]);
    }
}

#[inline(always)]
fn child_bounds<S: Simd>(simd: S, node: &[Lanes], query: &[f64], margin: f64) -> f64x8<S> {
    let mut bounds = f64x8::splat(simd, margin) - load(simd, &node[3 * query.len()]);
    for (fields, &coordinate) in node.as_chunks::<3>().0.iter().zip(query) {
        let distance = (load(simd, &fields[2]) - coordinate).abs();
        bounds += load(simd, &fields[0]) * coordinate + distance * load(simd, &fields[1]);
    }
    bounds
}

/// Depth first, the most promising child first. `D` is the dimension, or 0 to read it at run time.
#[simd]
pub(super) fn descend<S: Simd, V: Visitor, const D: usize>(
    simd: S,
    index: &Index,
    tree: &Tree,
    queries: &[f64],
    visitors: &mut [V; BLOCK],
) {
    let dimension = if D == 0 { index.dimension } else { D };
    let stride = 3 * dimension + 1;
    let top = tree.levels.len() - 1;
    let mut trail = [(f64x8::splat(simd, 0.0), 0); MAX_DEPTH];
    let spent = f64x8::splat(simd, f64::NEG_INFINITY);
    for (query, visitor) in queries.chunks_exact(dimension).zip(visitors) {
        let mut rotated = [0.0; MAX_TREE_DIMENSION];
        let rotated = &mut rotated[..dimension];
        tree.frame.rotate(query, rotated);
        let margin = MARGIN * index.size(query);
        let (mut level, mut node) = (top, 0);
        let mut bounds = child_bounds(simd, &tree.levels[top], rotated, margin);
        loop {
            if !bounds.simd_ge(visitor.floor()).any_true() {
                if level == top {
                    break;
                }
                level += 1;
                (bounds, node) = trail[level];
                continue;
            }
            let lane = bounds.simd_ge(bounds.reduce_max()).to_bitmask().trailing_zeros() as usize;
            if lane >= LANES {
                break; // Only a query that is not finite has no largest bound.
            }
            bounds = fearless_simd::mask64x8::from_bitmask(simd, 1 << lane).select(spent, bounds);
            let child = node * LANES + lane;
            if level == 0 {
                let leaf = &index.leaves[child * (dimension + 1)..][..dimension + 1];
                offer_leaf(child, leaf_values(simd, leaf, [query])[0], visitor);
            } else {
                trail[level] = (bounds, node);
                (level, node) = (level - 1, child);
                let fields = &tree.levels[level][node * stride..][..stride];
                bounds = child_bounds(simd, fields, rotated, margin);
            }
        }
    }
}
