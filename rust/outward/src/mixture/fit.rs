//! A robust fit of one component.

use nalgebra::{DMatrix, DVector};
use ndarray::{Array2, Array3, ArrayView2, aview1};
use outward_runtime::{batch, check};

use super::{Mixture, check_freedom};
use crate::{Error, Result};

/// Rounds of reweighting; each takes most of the remaining distance to the optimum.
const ROUNDS: usize = 8;
/// More rows than this add cost and no accuracy, so longer inputs are thinned evenly.
const ENOUGH_ROWS: usize = 8192;
/// A constant column's spread, as a share of its size.
const CONSTANT_SPREAD: f64 = 1e-6;
/// Keeps a column from collapsing on a value that most rows repeat, in typical deviations.
const LEAST_SPREAD: f64 = 0.25;
/// Keeps columns that are exact functions of others invertible.
const LEAST_EIGENVALUE: f64 = 1e-10;
/// Distances below this share of a column's wide ones are ties that arithmetic has blurred.
const ROUNDING: f64 = 1e-12;
/// Deviations are clipped here, where a row's influence has long stopped growing.
const FARTHEST: f64 = 1e50;

impl Mixture {
    /// Fits one component with the given degrees of freedom to one or more rows.
    ///
    /// Far rows have bounded influence, correlations are shrunk by their sampling noise, and
    /// the result follows a change of any column's unit or origin. A constant column gets a
    /// millionth of its size as its spread.
    pub fn fit(points: ArrayView2<f64>, freedom: u32) -> Result<Self> {
        let dimension = points.ncols();
        if points.is_empty() {
            return Err(Error::invalid("points", "must have at least one row and one column"));
        }
        check_freedom(freedom)?;
        check::limit("the dimension", dimension as u128, check::MAX_DIMENSION, "drop columns")?;
        check::points("points", &points, dimension)?;
        let (medians, units) = medians_and_units(points);
        let rows = points.nrows().min(ENOUGH_ROWS.max(8 * dimension));
        // One column a point.
        let standard = DMatrix::from_fn(dimension, rows, |axis, row| {
            let value = points[[row * points.nrows() / rows, axis]];
            ((value - medians[axis]) / units[axis]).clamp(-FARTHEST, FARTHEST)
        });
        let nu = f64::from(freedom);
        let mut center = DVector::zeros(dimension);
        let mut factor = DMatrix::identity(dimension, dimension);
        let mut deviations = standard.clone();
        for _ in 0..ROUNDS {
            batch::checkpoint()?;
            factor.solve_lower_triangular_mut(&mut deviations);
            let weights = deviations.column_iter().map(|white| 1.0 / (nu + white.norm_squared()));
            let mut weights = DVector::from_iterator(rows, weights);
            weights /= weights.sum();
            center = &standard * &weights;
            deviations.copy_from(&standard);
            deviations.column_iter_mut().for_each(|mut point| point -= &center);
            let mut weighted = deviations.transpose();
            weighted.column_iter_mut().for_each(|mut axis| axis.component_mul_assign(&weights));
            factor = shrunk_factor(&(&deviations * weighted), rows)?;
        }
        let centers =
            Array2::from_shape_fn((1, dimension), |(_, i)| medians[i] + units[i] * center[i]);
        let factors =
            Array3::from_shape_fn((1, dimension, dimension), |(_, i, j)| units[i] * factor[(i, j)]);
        Self::new(aview1(&[1.0]), centers.view(), factors.view(), freedom)
    }
}

/// Each column's median, and the median of its non-zero distances from that.
fn medians_and_units(points: ArrayView2<f64>) -> (Vec<f64>, Vec<f64>) {
    let middle = |values: &mut [f64], rank| *values.select_nth_unstable_by(rank, f64::total_cmp).1;
    let (medians, mut units): (Vec<f64>, Vec<f64>) = (points.columns().into_iter())
        .map(|column| {
            let mut values = column.to_vec();
            let median = middle(&mut values, column.len() / 2);
            values.retain(|&value| value != median);
            values.iter_mut().for_each(|value| *value = (*value - median).abs());
            if let Some(last) = values.len().checked_sub(1) {
                let rounding = ROUNDING * middle(&mut values, last * 9 / 10);
                values.retain(|&distance| distance >= rounding);
            }
            let unit = match values.len() {
                0 => CONSTANT_SPREAD * median.abs(),
                count => middle(&mut values, (count - 1) / 2),
            };
            (median, unit)
        })
        .unzip();
    let finest = units.iter().copied().filter(|&unit| unit > 0.0).reduce(f64::min).unwrap_or(1.0);
    units.iter_mut().filter(|unit| **unit == 0.0).for_each(|unit| *unit = CONSTANT_SPREAD * finest);
    (medians, units)
}

/// The Cholesky factor of `scatter` with its correlations shrunk.
///
/// The shrinkage is on the logarithms of the eigenvalues, so that a direction in which the rows
/// are truly thin stays thin. Only with few rows a column is the identity also mixed in.
fn shrunk_factor(scatter: &DMatrix<f64>, rows: usize) -> Result<DMatrix<f64>> {
    let dimension = scatter.nrows();
    let spreads = scatter.diagonal().map(|variance| variance.sqrt().max(LEAST_SPREAD));
    let (mut noise, mut signal) = (0.0, f64::MIN_POSITIVE);
    let correlation = DMatrix::from_fn(dimension, dimension, |i, j| {
        if i == j {
            return 1.0;
        }
        let r = scatter[(i, j)] / (spreads[i] * spreads[j]);
        noise += (1.0 - r * r).powi(2) / rows as f64;
        signal += r * r;
        r
    });
    let power = 1.0 - (noise / signal).min(1.0);
    let ridge = (dimension as f64 / rows as f64).min(1.0).powi(4).max(LEAST_EIGENVALUE);
    let mut eigen = correlation.symmetric_eigen();
    eigen
        .eigenvalues
        .apply(|value| *value = libm::pow((1.0 - ridge) * value.max(0.0) + ridge, power));
    let failed = || Error::Numerical("the points' scatter overflows; rescale them".into());
    let mut factor = eigen.recompose().cholesky().ok_or_else(failed)?.unpack();
    for (mut row, spread) in factor.row_iter_mut().zip(&spreads) {
        row *= spread / row.norm();
    }
    Ok(factor)
}
