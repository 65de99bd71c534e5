//! The interpolant's exact mean and covariance.
//!
//! In a unit cell the interpolant is a mixture over the corners. Given the corner, coordinates
//! are independent and triangular, with variance 1/18 and mean 1/3 or 2/3.

use ndarray::Array2;
use outward_runtime::{Result, batch};

use super::Interpolant;

/// Moments.
///
/// ```
/// use outward_sampling::interpolant::Interpolant;
/// let ramp = Interpolant::on_grid(vec![vec![0.0, 0.2, 1.0]], |x: &[f64]| x[0])?;
/// assert!((ramp.mean()?[0] - 2.0 / 3.0).abs() < 1e-15);
/// assert!((ramp.covariance()?[[0, 0]] - 1.0 / 18.0).abs() < 1e-15);
/// # Ok::<(), outward_sampling::Error>(())
/// ```
impl Interpolant {
    /// The mean of the law.
    pub fn mean(&self) -> Result<Vec<f64>> {
        let (patch, cell) = self.choose_cell(0.5);
        let mut origin = vec![0.0; self.dimension()];
        patch.layout.place(cell, |axis, lower, _| origin[axis] = lower);
        let shifts = self.sum_over_corners(&origin, origin.len(), |weight, offsets, _, sums| {
            sums.iter_mut().zip(offsets).for_each(|(sum, offset)| *sum += weight * offset);
        })?;
        Ok(origin.iter().zip(shifts).map(|(origin, shift)| origin + shift).collect())
    }

    /// The covariance matrix of the law.
    pub fn covariance(&self) -> Result<Array2<f64>> {
        let dimension = self.dimension();
        let size = dimension * dimension;
        let sums =
            self.sum_over_corners(&self.mean()?, size, |weight, offsets, widths, sums| {
                for (axis, row) in sums.chunks_exact_mut(dimension).enumerate() {
                    let weighted = weight * offsets[axis];
                    row[..=axis]
                        .iter_mut()
                        .zip(offsets)
                        .for_each(|(sum, other)| *sum += weighted * other);
                    row[axis] += weight * widths[axis] * widths[axis] * (1.0 / 18.0);
                }
            })?;
        let lower_triangle = |(i, j): (usize, usize)| sums[i.max(j) * dimension + i.min(j)];
        Ok(Array2::from_shape_fn((dimension, dimension), lower_triangle))
    }

    /// Adds up `add(probability, mean - origin, cell widths, sums)` over every cell's corners.
    fn sum_over_corners(
        &self,
        origin: &[f64],
        size: usize,
        add: impl Fn(f64, &[f64], &[f64], &mut [f64]) + Sync,
    ) -> Result<Vec<f64>> {
        let dimension = origin.len();
        let mut totals = vec![0.0; size];
        for (patch, log_share) in self.patches.iter().zip(&self.log_shares) {
            let (cells, corners) = (patch.choice.len(), patch.corner_offsets.len());
            let rows = batch::rows_per_piece((corners * size) as f64);
            let parts = batch::map(cells.div_ceil(rows), |piece| {
                let mut sums = vec![0.0; size];
                let [mut starts, mut widths, mut offsets] = [(); 3].map(|()| vec![0.0; dimension]);
                for cell in piece * rows..cells.min((piece + 1) * rows) {
                    let mut volume = 1.0 / corners as f64;
                    let first = patch.layout.place(cell, |axis, lower, upper| {
                        (starts[axis], widths[axis]) = (lower - origin[axis], upper - lower);
                        volume *= widths[axis] / (patch.upper[axis] - patch.lower[axis]);
                    });
                    for (corner, value) in patch.corners(patch.values.relative(), first).enumerate()
                    {
                        for (axis, offset) in offsets.iter_mut().enumerate() {
                            let mean = [1.0 / 3.0, 2.0 / 3.0][corner >> (dimension - 1 - axis) & 1];
                            *offset = starts[axis] + widths[axis] * mean;
                        }
                        add(volume * value / patch.mean_value, &offsets, &widths, &mut sums);
                    }
                }
                Ok(sums)
            })?;
            let share = libm::exp(*log_share);
            for part in parts {
                totals.iter_mut().zip(part).for_each(|(total, sum)| *total += share * sum);
            }
        }
        Ok(totals)
    }
}
