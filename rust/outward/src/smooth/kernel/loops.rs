//! The vector loops of a blend.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::{BLOCK, Blend, LANES, Panel, Row, VECTORS};

/// The polynomial that equals `2^x` at zero and at ten Chebyshev nodes of `[-1/2, 1/2]`. Its relative
/// error there is under 6e-16, less than rounding puts in a typical exponent.
const EXP2: [f64; 11] = [
    1.0,
    0.6931471805599462,
    0.24022650695910075,
    0.05550410866465167,
    0.009618129107618665,
    0.0013333558200794592,
    0.00015403530424776529,
    1.5252672924850737e-05,
    1.3215451633221434e-06,
    1.0205905413765595e-07,
    7.070977866508139e-09,
];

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

/// `2^x` for `x` within a half. Two short chains of products overlap, where one long one would wait.
#[inline(always)]
fn near_one<S: Simd>(simd: S, x: f64x8<S>) -> f64x8<S> {
    let square = x * x;
    let mut chains = [f64x8::splat(simd, EXP2[10]), f64x8::splat(simd, EXP2[9])];
    for order in (0..9).rev() {
        chains[order % 2] = chains[order % 2].mul_add(square, EXP2[order]);
    }
    chains[1].mul_add(x, chains[0])
}

/// Turns each value into `2^(rate * (value - best))`, or zero if that exponent is below `floor`, and
/// averages the first `columns` of the slopes with those weights.
#[simd]
pub(super) fn weigh<S: Simd>(
    simd: S,
    panel: &Panel,
    blend: &mut Blend,
    rate: f64,
    floor: f64,
    columns: usize,
) {
    // Adding this rounds to a whole number, and leaves that number's biased exponent in the low bits.
    const ROUNDER: f64 = (3_u64 << 51) as f64 + 1023.0;
    let (zero, best) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, blend.best));
    let mut total = zero;
    blend.live.clear();
    blend.sums.clear();
    blend.sums.resize(columns, [0.0; LANES]);
    for (index, row) in blend.weights.iter_mut().enumerate() {
        let mut parts = load(simd, row);
        if !((largest(parts) - best) * rate).simd_ge(floor).any_true() {
            *row = Row::default();
            continue;
        }
        for part in &mut parts {
            let exponent = (*part - best) * rate;
            let kept = exponent.simd_ge(floor);
            let rounded = exponent + ROUNDER;
            let power = near_one(simd, exponent - (rounded - ROUNDER));
            *part = kept.select(power * f64x8::from_bits(rounded.to_bits() << 52), zero);
        }
        total += sum(parts);
        for (slopes, sum) in panel.slopes(index).iter().zip(&mut blend.sums) {
            let [a, b, c, d] = load(simd, slopes);
            let (left, right) = (a.mul_add(parts[0], f64x8::from_slice(simd, sum)), b * parts[1]);
            *sum = (c.mul_add(parts[2], left) + d.mul_add(parts[3], right)).to_array();
        }
        *row = store(parts);
        blend.live.push(index);
    }
    blend.total = total.reduce_sum();
    for (mean, sum) in blend.mean.iter_mut().zip(&blend.sums) {
        *mean = f64x8::from_slice(simd, sum).reduce_sum() / blend.total;
    }
}

/// Adds to `G` sums the weighted products of one centred column with those from `first` on.
#[inline(always)]
fn add_column_products<S: Simd, const G: usize>(
    simd: S,
    (panel, weights, blocks): (&Panel, &[Row], &[usize]),
    mean: &[f64],
    (column, first): (usize, usize),
    products: &mut [[f64; LANES]],
) {
    let (products, means) = (&mut products[..G], &mean[first..][..G]);
    let mut sums = [f64x8::splat(simd, 0.0); G];
    for &block in blocks {
        let slopes = panel.slopes(block);
        let (own, others, weights) = (&slopes[column], &slopes[first..][..G], &weights[block]);
        for part in 0..VECTORS {
            let scaled = (f64x8::from_slice(simd, &own.0[part]) - mean[column])
                * f64x8::from_slice(simd, &weights.0[part]);
            for other in 0..G {
                let offset = f64x8::from_slice(simd, &others[other].0[part]) - means[other];
                sums[other] = offset.mul_add(scaled, sums[other]);
            }
        }
    }
    for (product, sum) in products.iter_mut().zip(sums) {
        *product = (f64x8::from_slice(simd, product) + sum).to_array();
    }
}

/// Sums products about the mean, so that a narrow blend keeps its digits.
#[simd]
pub(super) fn covariance<S: Simd>(simd: S, panel: &Panel, blend: &mut Blend) {
    let dimension = panel.dimension;
    blend.sums.clear();
    blend.sums.resize(dimension * (dimension + 1) / 2, [0.0; LANES]);
    // A tile of slopes stays in the nearest cache while every pair of columns is summed.
    for blocks in blend.live.chunks((96 / dimension).clamp(4, 24)) {
        let (tile, mean) = ((panel, &blend.weights[..], blocks), &blend.mean[..]);
        for column in 0..dimension {
            let row = &mut blend.sums[column * (column + 1) / 2..][..=column];
            for (first, products) in (0..).step_by(4).zip(row.chunks_mut(4)) {
                let at = (column, first);
                match products.len() {
                    1 => add_column_products::<S, 1>(simd, tile, mean, at, products),
                    2 => add_column_products::<S, 2>(simd, tile, mean, at, products),
                    3 => add_column_products::<S, 3>(simd, tile, mean, at, products),
                    _ => add_column_products::<S, 4>(simd, tile, mean, at, products),
                }
            }
        }
    }
    blend.covariance.resize(dimension * dimension, 0.0);
    let pairs = (0..dimension).flat_map(|row| (0..=row).map(move |column| (row, column)));
    for ((row, column), product) in pairs.zip(&blend.sums) {
        let entry = f64x8::from_slice(simd, product).reduce_sum() / blend.total;
        blend.covariance[row * dimension + column] = entry;
        blend.covariance[column * dimension + row] = entry;
    }
}
