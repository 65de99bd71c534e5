//! The multilinear interpolant within one cell: its value, and its inversion on many draws at once.

use std::borrow::Cow;

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use ndarray::ArrayView2;
use outward_runtime::{Error, Result, batch, check};

const WIDE: usize = 32;
/// Past this, the corners of a wide block would fall out of the cache.
const MAX_WIDE_DIMENSION: usize = 9;

/// The interpolant at `fraction(axis)` of the way across a cell. Overwrites `corners`.
#[inline]
pub(super) fn interpolate(mut corners: &mut [f64], fraction: impl Fn(usize) -> f64) -> f64 {
    for axis in 0..corners.len().ilog2() as usize {
        let (low, high) = corners.split_at_mut(corners.len() / 2);
        let z = fraction(axis);
        low.iter_mut().zip(high).for_each(|(low, high)| *low = between(*low, *high, z));
        corners = low;
    }
    corners[0]
}

#[inline(always)]
fn between(low: f64, high: f64, fraction: f64) -> f64 {
    low * (1.0 - fraction) + high * fraction
}

/// The quantile at `u` of the density on [0, 1] that runs straight from `low` to `high`.
///
/// ```
/// assert_eq!(outward_sampling::interpolant::linear_quantile(0.0, 1e200, 0.25), 0.5);
/// ```
#[inline(always)]
pub fn linear_quantile(low: f64, high: f64, u: f64) -> f64 {
    // Dividing by the larger keeps the squares in range; two zeros count as a flat density.
    let (smaller, larger) = if low < high { (low, high) } else { (high, low) };
    let ratio = if larger > 0.0 { smaller / larger } else { 1.0 };
    let (low, high) = if low < high { (ratio, 1.0) } else { (1.0, ratio) };
    // Unlike the textbook root, this form does not cancel when the two nearly agree.
    let denominator = low + between(low * low, high * high, u).sqrt();
    let z = if denominator > 0.0 { u * (low + high) / denominator } else { 0.0 };
    if z < 1.0 { z } else { 1.0 }
}

#[inline(always)]
pub(super) fn across(lower: f64, upper: f64, fraction: f64) -> f64 {
    let x = lower + fraction * (upper - lower);
    if x < upper { x } else { upper }
}

#[derive(Clone)]
pub(super) struct Side<const LANES: usize> {
    pub ends: [(f64, f64); LANES],
    /// A uniform on the way in, a coordinate on the way out.
    value: [f64; LANES],
}

/// The cells of `LANES` draws, a lane each, laid out for vector instructions.
pub(super) struct Block<const LANES: usize> {
    pub sides: Vec<Side<LANES>>,
    pub corners: Vec<[f64; LANES]>,
}

impl<const LANES: usize> Block<LANES> {
    #[inline(always)]
    pub fn set_side(&mut self, lane: usize, axis: usize, lower: f64, upper: f64) {
        self.sides[axis].ends[lane] = (lower, upper);
    }

    #[inline(always)]
    pub fn set_corners(&mut self, lane: usize, values: impl Iterator<Item = f64>) {
        self.corners.iter_mut().zip(values).for_each(|(corner, value)| corner[lane] = value);
    }
}

#[inline(always)]
fn invert<const LANES: usize>(block: &mut Block<LANES>) {
    let mut corners = &mut block.corners[..];
    for side in &mut block.sides {
        let (low, high) = corners.split_at_mut(corners.len() / 2);
        let (mut low_sum, mut high_sum, mut z) = ([0.0; LANES], [0.0; LANES], [0.0; LANES]);
        for (&low, &high) in low.iter().zip(&*high) {
            for lane in 0..LANES {
                low_sum[lane] += low[lane];
                high_sum[lane] += high[lane];
            }
        }
        for lane in 0..LANES {
            z[lane] = linear_quantile(low_sum[lane], high_sum[lane], side.value[lane]);
            side.value[lane] = across(side.ends[lane].0, side.ends[lane].1, z[lane]);
        }
        for (low, &high) in low.iter_mut().zip(&*high) {
            for lane in 0..LANES {
                low[lane] = between(low[lane], high[lane], z[lane]);
            }
        }
        corners = low;
    }
}

/// Where draws get their cells.
pub(super) trait CellSource: Sync {
    /// Fills `block` with the cells of the draws from `first_row` on, which `uniforms` choose.
    fn load<const LANES: usize>(
        &self,
        first_row: usize,
        uniforms: &[f64; LANES],
        block: &mut Block<LANES>,
    );
}

/// Refuses values outside [0, 1]; `uniforms` start at row `first` and have `width` to a row.
#[inline(always)]
pub(super) fn check_uniforms(uniforms: &[f64], first: usize, width: usize) -> Result<()> {
    // A count has no early exit, so the usual case is vectorised.
    if uniforms.iter().filter(|u| (0.0..=1.0).contains(*u)).count() == uniforms.len() {
        return Ok(());
    }
    let index = uniforms.iter().position(|u| !(0.0..=1.0).contains(u)).unwrap_or(0);
    let (row, u) = (first + index / width, uniforms[index]);
    Err(Error::invalid("u", format!("must lie in [0, 1], but has {u:?} in row {row}")))
}

/// Rows of `dimension + 1` uniforms as one slice. Their values are checked later, in parallel.
pub(super) fn flat<'a>(uniforms: &ArrayView2<'a, f64>, dimension: usize) -> Result<Cow<'a, [f64]>> {
    match uniforms.to_slice() {
        Some(flat) if uniforms.ncols() == dimension + 1 => Ok(Cow::Borrowed(flat)),
        _ => check::points("u", uniforms, dimension + 1),
    }
}

/// Turns rows of `dimension + 1` uniforms into rows of `points`.
pub(super) fn transform(
    source: &impl CellSource,
    dimension: usize,
    uniforms: &[f64],
    points: &mut [f64],
) -> Result<()> {
    let width = dimension + 1;
    crate::check_length("the output", points.len(), uniforms.len() / width * dimension)?;
    let wide = dimension <= MAX_WIDE_DIMENSION;
    let nanoseconds = (4 * dimension + (1 << dimension) / 2) as f64;
    let rows = batch::rows_per_piece(nanoseconds).next_multiple_of(if wide { WIDE } else { 1 });
    let pieces = uniforms.chunks(rows * width).zip(points.chunks_mut(rows * dimension));
    batch::for_each(pieces.enumerate(), |(piece, (uniforms, points))| {
        let first = piece * rows;
        let whole = if wide { uniforms.len() / width / WIDE * WIDE } else { 0 };
        let (uniforms, points) =
            (uniforms.split_at(whole * width), points.split_at_mut(whole * dimension));
        dispatch!(Level::new(), simd => transform_wide(simd, source, dimension, first, uniforms.0, points.0))?;
        transform_blocks::<1>(source, dimension, first + whole, uniforms.1, points.1)
    })
}

#[simd]
fn transform_wide<S: Simd, C: CellSource>(
    _: S,
    source: &C,
    dimension: usize,
    first: usize,
    uniforms: &[f64],
    points: &mut [f64],
) -> Result<()> {
    transform_blocks::<WIDE>(source, dimension, first, uniforms, points)
}

#[inline(always)]
fn transform_blocks<const LANES: usize>(
    source: &impl CellSource,
    dimension: usize,
    first: usize,
    uniforms: &[f64],
    points: &mut [f64],
) -> Result<()> {
    if points.is_empty() {
        return Ok(());
    }
    let (width, zeros) = (dimension + 1, [0.0; LANES]);
    check_uniforms(uniforms, first, width)?;
    let sides = vec![Side { ends: [(0.0, 0.0); LANES], value: zeros }; dimension];
    let mut block = Block { sides, corners: vec![zeros; 1 << dimension] };
    let blocks = uniforms.chunks(LANES * width).zip(points.chunks_mut(LANES * dimension));
    for (first, (uniforms, points)) in (first..).step_by(LANES).zip(blocks) {
        source.load(first, &column(uniforms, width, dimension), &mut block);
        for (axis, side) in block.sides.iter_mut().enumerate() {
            side.value = column(uniforms, width, axis);
        }
        invert(&mut block);
        for (axis, side) in block.sides.iter().enumerate() {
            for (point, &x) in points.chunks_exact_mut(dimension).zip(&side.value) {
                point[axis] = x;
            }
        }
    }
    Ok(())
}

#[inline(always)]
fn column<const LANES: usize>(rows: &[f64], width: usize, index: usize) -> [f64; LANES] {
    let mut column = [0.0; LANES];
    for (value, row) in column.iter_mut().zip(rows.chunks_exact(width)) {
        *value = row[index];
    }
    column
}
