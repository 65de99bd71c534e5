//! The vector loops of a blend.

use std::f64::consts::LN_2;

use fearless_simd::f64x8;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::{BLOCK, Blend, LANES, Panel, Row, VECTORS};

/// Taylor coefficients of `2^x`, exact to rounding for `x` within a half.
const EXP2: [f64; 13] = {
    let (mut terms, mut order) = ([1.0; 13], 1);
    while order < terms.len() {
        terms[order] = terms[order - 1] * LN_2 / order as f64;
        order += 1;
    }
    terms
};

type Vectors<S> = [f64x8<S>; VECTORS];

#[inline(always)]
fn load<S: Simd>(simd: S, row: &Row) -> Vectors<S> {
    let [a, b, c, d] = &row.0;
    [
        f64x8::from_slice(simd, a),
        f64x8::from_slice(simd, b),
        f64x8::from_slice(simd, c),
        f64x8::from_slice(simd, d),
    ]
}

#[inline(always)]
fn store<S: Simd>([a, b, c, d]: Vectors<S>) -> Row {
    Row([a.to_array(), b.to_array(), c.to_array(), d.to_array()])
}

#[inline(always)]
fn add_products<S: Simd>(sums: &mut Vectors<S>, left: Vectors<S>, right: Vectors<S>) {
    for part in 0..VECTORS {
        sums[part] = left[part].mul_add(right[part], sums[part]);
    }
}

#[inline(always)]
fn largest<S: Simd>([a, b, c, d]: Vectors<S>) -> f64x8<S> {
    a.max(b).max(c.max(d))
}

#[inline(always)]
fn sum<S: Simd>([a, b, c, d]: Vectors<S>) -> f64x8<S> {
    (a + b) + (c + d)
}

/// Writes each piece's value, and returns the largest.
#[simd]
pub(super) fn values<S: Simd>(simd: S, panel: &Panel, query: &[f64], values: &mut Vec<Row>) -> f64 {
    values.resize(panel.count.div_ceil(BLOCK), Row::default());
    let mut best = f64x8::splat(simd, f64::NEG_INFINITY);
    for (block, out) in panel.rows.chunks_exact(panel.dimension + 1).zip(values) {
        let mut sums = load(simd, &block[0]);
        for (row, &coordinate) in block[1..].iter().zip(query) {
            add_products(&mut sums, load(simd, row), [f64x8::splat(simd, coordinate); VECTORS]);
        }
        best = best.max(largest(sums));
        *out = store(sums);
    }
    best.reduce_max()
}

#[simd]
pub(super) fn list_above<S: Simd>(
    simd: S,
    values: &[Row],
    floor: f64,
    found: &mut Vec<(usize, f64)>,
) {
    found.clear();
    for (block, row) in values.iter().enumerate() {
        let mut slots = 0;
        for (part, vector) in load(simd, row).into_iter().enumerate() {
            slots |= vector.simd_ge(floor).to_bitmask() << (part * LANES);
        }
        while slots != 0 {
            let slot = slots.trailing_zeros() as usize;
            found.push((block * BLOCK + slot, row.0.as_flattened()[slot]));
            slots &= slots - 1;
        }
    }
}

/// Turns each value into `2^(rate * (value - best))`, or zero if that exponent is below `floor`.
#[simd]
pub(super) fn exponentiate<S: Simd>(simd: S, blend: &mut Blend, rate: f64, floor: f64) {
    // Adding this rounds to a whole number, and leaves that number's biased exponent in the low bits.
    const ROUNDER: f64 = (3_u64 << 51) as f64 + 1023.0;
    let (zero, best) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, blend.best));
    let mut total = zero;
    blend.live.clear();
    for (index, row) in blend.weights.iter_mut().enumerate() {
        let mut parts = load(simd, row);
        if !((largest(parts) - best) * rate).simd_ge(floor).any_true() {
            *row = Row::default();
            continue;
        }
        for part in &mut parts {
            let exponent = (*part - best) * rate;
            let kept = exponent.simd_ge(floor);
            let exponent = exponent.max(floor);
            let rounded = exponent + ROUNDER;
            let fraction = exponent - (rounded - ROUNDER);
            let mut power = f64x8::splat(simd, EXP2[12]);
            for order in (0..12).rev() {
                power = power.mul_add(fraction, EXP2[order]);
            }
            *part = kept.select(power * f64x8::from_bits(rounded.to_bits() << 52), zero);
        }
        total += sum(parts);
        *row = store(parts);
        blend.live.push(index);
    }
    blend.total = total.reduce_sum();
}

#[simd]
pub(super) fn mean<S: Simd>(simd: S, panel: &Panel, blend: &mut Blend) {
    let height = panel.dimension + 1;
    for (column, mean) in blend.mean.iter_mut().enumerate() {
        let mut sums = [f64x8::splat(simd, 0.0); VECTORS];
        for &block in &blend.live {
            let slopes = load(simd, &panel.rows[block * height + 1 + column]);
            add_products(&mut sums, load(simd, &blend.weights[block]), slopes);
        }
        *mean = sum(sums).reduce_sum() / blend.total;
    }
}

/// Sums products about the mean, so that a narrow blend keeps its digits.
#[simd]
pub(super) fn covariance<S: Simd>(simd: S, panel: &Panel, blend: &mut Blend) {
    let (dimension, zero) = (panel.dimension, f64x8::splat(simd, 0.0));
    // A tile of centred slopes stays in the nearest cache while every pair of columns is summed.
    let tile = (64 / dimension).clamp(2, 16).min(blend.live.len().max(1));
    blend.centred.resize((dimension + 1) * tile, Row::default());
    let (weighted, centred) = blend.centred.split_at_mut(tile);
    blend.products.clear();
    blend.products.resize(dimension * (dimension + 1) / 2, [0.0; LANES]);
    for blocks in blend.live.chunks(tile) {
        let mut products = blend.products.iter_mut();
        for (column, &mean) in blend.mean.iter().enumerate() {
            let (earlier, own) = centred.split_at_mut(column * tile);
            let mut squares = [zero; VECTORS];
            for ((&block, own), weighted) in blocks.iter().zip(own).zip(&mut *weighted) {
                let mut offsets = load(simd, &panel.rows[block * (dimension + 1) + 1 + column]);
                let mut scaled = load(simd, &blend.weights[block]);
                for part in 0..VECTORS {
                    offsets[part] -= mean;
                    scaled[part] *= offsets[part];
                }
                add_products(&mut squares, offsets, scaled);
                (*own, *weighted) = (store(offsets), store(scaled));
            }
            for (other, product) in earlier.chunks_exact(tile).zip(&mut products) {
                let mut sums = [zero; VECTORS];
                for (left, right) in weighted[..blocks.len()].iter().zip(other) {
                    add_products(&mut sums, load(simd, left), load(simd, right));
                }
                *product = (f64x8::from_slice(simd, product) + sum(sums)).to_array();
            }
            if let Some(product) = products.next() {
                *product = (f64x8::from_slice(simd, product) + sum(squares)).to_array();
            }
        }
    }
    blend.covariance.resize(dimension * dimension, 0.0);
    let pairs = (0..dimension).flat_map(|row| (0..=row).map(move |column| (row, column)));
    for ((row, column), product) in pairs.zip(&blend.products) {
        let entry = f64x8::from_slice(simd, product).reduce_sum() / blend.total;
        blend.covariance[row * dimension + column] = entry;
        blend.covariance[column * dimension + row] = entry;
    }
}
