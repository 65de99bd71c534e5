//! The interpolant's density, and in one dimension its CDF and quantiles.

use ndarray::ArrayView2;
use outward_runtime::{Error, Result, batch, check};

use super::Interpolant;
use super::kernel::{across, interpolate, linear_quantile};
use super::patch::Patch;

/// Below this, a relative value may have lost digits to underflow.
const FAINT: f64 = 1e-280;

/// Evaluation. Densities are normalised, and zero outside the cells.
///
/// ```
/// use outward_sampling::interpolant::Interpolant;
/// let ramp = Interpolant::on_grid(vec![vec![0.0, 1.0]], |x: &[f64]| 5.0 * x[0])?;
/// let points = ndarray::array![[0.5], [2.0]];
/// assert!((ramp.density(points.view())?[0] - 1.0).abs() < 1e-15);
/// assert_eq!(ramp.log_density(points.view())?[1], f64::NEG_INFINITY);
/// assert_eq!((ramp.cdf(&[0.5])?, ramp.ppf(&[0.25])?), (vec![0.25], vec![0.5]));
/// # Ok::<(), outward_sampling::Error>(())
/// ```
impl Interpolant {
    /// The density at each row of `points`.
    pub fn density(&self, points: ArrayView2<f64>) -> Result<Vec<f64>> {
        let factors: Vec<f64> = self.log_factors().map(libm::exp).collect();
        let log_factors: Vec<f64> = self.log_factors().collect();
        self.map_points(points, 0.0, |index, value, probe| match factors[index] {
            factor if value > FAINT && factor.is_normal() => value * factor,
            _ => libm::exp(probe.log_value(&self.patches[index]) + log_factors[index]),
        })
    }

    /// The log density at each row of `points`; finite even where the density underflows.
    pub fn log_density(&self, points: ArrayView2<f64>) -> Result<Vec<f64>> {
        let log_factors: Vec<f64> = self.log_factors().collect();
        self.map_points(points, f64::NEG_INFINITY, |index, value, probe| {
            let log = if value > FAINT {
                libm::log(value)
            } else {
                probe.log_value(&self.patches[index])
            };
            log + log_factors[index]
        })
    }

    /// For each patch, the log of the density that a relative value of one stands for.
    fn log_factors(&self) -> impl Iterator<Item = f64> {
        self.patches
            .iter()
            .zip(&self.log_shares)
            .map(|(patch, share)| share - patch.log_relative_mass)
    }

    /// Applies `finish(patch index, relative value, probe)` to each point that a patch holds.
    fn map_points(
        &self,
        points: ArrayView2<f64>,
        outside: f64,
        finish: impl Fn(usize, f64, &mut Probe) -> f64 + Sync,
    ) -> Result<Vec<f64>> {
        let dimension = self.dimension();
        let points = check::points("points", &points, dimension)?;
        let nanoseconds = (15 * dimension + (1 << dimension) + self.patches.len()) as f64;
        batch::map_rows(&points, dimension, 1, nanoseconds, |_, points, results| {
            let mut probe = Probe::new(dimension);
            for (point, result) in points.chunks_exact(dimension).zip(results) {
                let holder = self.patches.iter().position(|patch| patch.contains(point));
                *result = holder.map_or(outside, |index| {
                    finish(index, probe.value(&self.patches[index], point), &mut probe)
                });
            }
            Ok(())
        })
    }

    /// The CDF at each of `points`, in one dimension.
    pub fn cdf(&self, points: &[f64]) -> Result<Vec<f64>> {
        self.map_line("cdf", points, |x| {
            let Some(index) =
                self.patches.partition_point(|patch| patch.lower[0] <= x).checked_sub(1)
            else {
                return 0.0;
            };
            let patch = &self.patches[index];
            if x >= patch.upper[0] {
                return self.choice.before(index + 1);
            }
            let cell = patch.layout.locate(&[x]);
            let [lower, upper, low, high] = segment(patch, cell);
            let z = (x - lower) / (upper - lower);
            let share = if low + high > 0.0 {
                z * (low * (2.0 - z) + high * z) / (low + high)
            } else {
                0.0
            };
            let within = across(patch.choice.before(cell), patch.choice.before(cell + 1), share);
            across(self.choice.before(index), self.choice.before(index + 1), within)
        })
    }

    /// The quantile at each of `levels`, in one dimension.
    pub fn ppf(&self, levels: &[f64]) -> Result<Vec<f64>> {
        super::kernel::check_uniforms(levels, 0, 1)?;
        self.map_line("ppf", levels, |level| {
            let (patch, rest) = self.choose_patch(level);
            let (cell, rest) = patch.choice.split(rest);
            let [lower, upper, low, high] = segment(patch, cell);
            across(lower, upper, linear_quantile(low, high, rest))
        })
    }

    fn map_line(
        &self,
        name: &str,
        inputs: &[f64],
        map: impl Fn(f64) -> f64 + Sync,
    ) -> Result<Vec<f64>> {
        if self.dimension() != 1 {
            let dimension = self.dimension();
            return Err(Error::Unsupported(format!(
                "{name} needs one dimension, but the interpolant has {dimension}; use transform"
            )));
        }
        if let Some(row) = inputs.iter().position(|input| input.is_nan()) {
            return Err(Error::NotFinite { name: "points", row });
        }
        batch::map_rows(inputs, 1, 1, 15.0, |_, inputs, outputs| {
            outputs.iter_mut().zip(inputs).for_each(|(output, &input)| *output = map(input));
            Ok(())
        })
    }
}

/// The two ends of a cell in one dimension, then the relative values there.
fn segment(patch: &Patch, cell: usize) -> [f64; 4] {
    let mut ends = (0.0, 0.0);
    let first = patch.layout.place(cell, |_, lower, upper| ends = (lower, upper));
    let values = patch.values.relative();
    [ends.0, ends.1, values[first], values[first + 1]]
}

/// A point's place within its cell.
struct Probe {
    first_corner: usize,
    fractions: Vec<f64>,
    corners: Vec<f64>,
}

impl Probe {
    fn new(dimension: usize) -> Self {
        Self {
            first_corner: 0,
            fractions: vec![0.0; dimension],
            corners: vec![0.0; 1 << dimension],
        }
    }

    /// Moves to `point`, and returns the relative value there.
    fn value(&mut self, patch: &Patch, point: &[f64]) -> f64 {
        self.first_corner = patch.layout.place(patch.layout.locate(point), |axis, lower, upper| {
            self.fractions[axis] = (point[axis] - lower) / (upper - lower);
        });
        let values = patch.corners(patch.values.relative(), self.first_corner);
        self.corners.iter_mut().zip(values).for_each(|(corner, value)| *corner = value);
        interpolate(&mut self.corners, |axis| self.fractions[axis])
    }

    /// The log of the last value, worked out from the given values without underflow.
    fn log_value(&mut self, patch: &Patch) -> f64 {
        let given = patch.corners(patch.values.given(), self.first_corner);
        for (corner, (term, value)) in self.corners.iter_mut().zip(given).enumerate() {
            let weights = self.fractions.iter().rev().enumerate();
            let weights = weights.map(|(bit, &z)| if corner >> bit & 1 == 1 { z } else { 1.0 - z });
            *term = patch.values.unit.log_relative(value) + libm::log(weights.product());
        }
        let largest = self.corners.iter().copied().fold(f64::MIN, f64::max);
        largest + libm::log(self.corners.iter().map(|term| libm::exp(term - largest)).sum())
    }
}
