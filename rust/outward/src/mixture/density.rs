//! A mixture's density and the ellipsoids around its superlevel sets.

use std::ops::MulAssign;

use ndarray::{Array1, ArrayView2};
use outward_runtime::{batch, check};
use smallvec::SmallVec;

use super::Mixture;
use crate::Result;

/// Rows evaluated together, so that each step is a vector operation.
const LANES: usize = 8;

impl Mixture {
    /// The log density at each row of `points`.
    pub fn log_density(&self, points: ArrayView2<f64>) -> Result<Array1<f64>> {
        let dimension = self.dimension();
        let points = check::points("points", &points, dimension)?;
        let cost = self.nanoseconds_per_row();
        let logs = batch::map_rows(&points, dimension, 1, cost, |_, points, logs| {
            self.fill_log_density(points, logs);
            Ok(())
        })?;
        Ok(logs.into())
    }

    /// Writes the log density of flat rows, on this thread. A row's result is the same to the bit
    /// in any batch, and is minus infinity where its squared radius overflows.
    pub fn fill_log_density(&self, points: &[f64], logs: &mut [f64]) {
        let dimension = self.dimension();
        let (blocks, rest) = logs.as_chunks_mut::<LANES>();
        let (whole, left) = points.split_at(blocks.len() * LANES * dimension);
        self.fill_blocks(whole, blocks);
        self.fill_blocks(left, rest.as_chunks_mut::<1>().0);
    }

    /// The log density at one point.
    pub fn log_density_at(&self, point: &[f64]) -> f64 {
        let mut log = [[0.0]];
        self.fill_blocks(point, &mut log);
        log[0][0]
    }

    /// The rough cost of one row's density, for sizing batches.
    pub fn nanoseconds_per_row(&self) -> f64 {
        let dimension = self.dimension() as f64;
        10.0 + self.components() as f64 * (4.0 + 0.2 * dimension * dimension)
    }

    /// The squared Mahalanobis distance from a component's centre, under its scale matrix.
    pub fn squared_radius(&self, component: usize, point: &[f64]) -> f64 {
        self.squared_radii(component, point.as_chunks::<1>().0)[0]
    }

    /// The radius within which a weighted component alone has at least this log density, or
    /// `None` if it never does. With one component, that ellipsoid is the superlevel set.
    pub fn radius_at(&self, component: usize, log_density: f64) -> Option<f64> {
        let drop = self.log_peaks[component] - log_density;
        let squared = f64::from(self.freedom) * libm::expm1(drop / self.exponent());
        (drop >= 0.0).then(|| squared.sqrt())
    }

    /// Pairs `(component, radius)` whose ellipsoids together hold every point with at least this
    /// log density, rounding included: some component gives such a point its even share.
    pub fn superlevel_radii(&self, log_density: f64) -> Vec<(usize, f64)> {
        let slack = 1e-12 * (self.exponent() + log_density.abs() + self.log_top.abs());
        let share = log_density - libm::log(self.components() as f64) - slack;
        (0..self.components()).filter_map(|k| Some((k, self.radius_at(k, share)?))).collect()
    }

    pub(super) fn exponent(&self) -> f64 {
        (f64::from(self.freedom) + self.dimension() as f64) / 2.0
    }

    #[inline]
    fn squared_radii<const N: usize>(&self, component: usize, columns: &[[f64; N]]) -> [f64; N] {
        let (center, whitener) = self.parts(component, &self.whiteners);
        let mut squares = [0.0; N];
        for (axis, row) in whitener.chunks_exact(center.len()).enumerate() {
            let mut white = [0.0; N];
            for ((entry, column), middle) in row[..=axis].iter().zip(columns).zip(center) {
                (0..N).for_each(|lane| white[lane] += entry * (column[lane] - middle));
            }
            (0..N).for_each(|lane| squares[lane] += white[lane] * white[lane]);
        }
        squares
    }

    /// Whole degrees of freedom turn the sum over components into products and one square root
    /// each, so a row takes at most two logarithms however many components there are.
    fn fill_blocks<const N: usize>(&self, points: &[f64], blocks: &mut [[f64; N]]) {
        let (dimension, nu, exponent) =
            (self.dimension(), f64::from(self.freedom), self.exponent());
        let mut columns: SmallVec<[f64; N], 16> =
            std::iter::repeat_n([0.0; N], dimension).collect();
        let mut bases: SmallVec<[f64; N], 16> =
            std::iter::repeat_n([0.0; N], self.components()).collect();
        let (columns, bases) = (&mut columns[..], &mut bases[..]);
        for (rows, logs) in points.chunks_exact(N * dimension).zip(blocks) {
            for (axis, column) in columns.iter_mut().enumerate() {
                *column = std::array::from_fn(|lane| rows[lane * dimension + axis]);
            }
            let mut least = [f64::INFINITY; N];
            for (component, base) in bases.iter_mut().enumerate() {
                let handicap = self.handicaps[component];
                // `min` turns the NaN of an overflowed sum into infinity.
                *base = (self.squared_radii(component, columns))
                    .map(|squared| (handicap * (nu + squared)).min(f64::INFINITY));
                (0..N).for_each(|lane| least[lane] = least[lane].min(base[lane]));
            }
            *logs = least.map(|least| self.log_top - exponent * libm::log(least));
            if bases.len() > 1 {
                let mut sums = [0.0; N];
                for base in &*bases {
                    let ratios: [f64; N] =
                        std::array::from_fn(|lane| (least[lane] / base[lane]).min(1.0));
                    let twice = self.freedom + dimension as u32;
                    let roots = if twice % 2 == 1 { ratios.map(f64::sqrt) } else { [1.0; N] };
                    let terms = power(ratios, twice / 2);
                    (0..N).for_each(|lane| sums[lane] += terms[lane] * roots[lane]);
                }
                (0..N).for_each(|lane| logs[lane] += libm::log(sums[lane]));
            }
        }
    }
}

/// Each value to a positive whole power, by steps that are each a vector operation.
#[inline(always)]
pub(crate) fn power<T: Copy + MulAssign, const N: usize>(values: [T; N], exponent: u32) -> [T; N] {
    let mut result = values;
    for bit in (0..exponent.ilog2()).rev() {
        for value in &mut result {
            *value *= *value;
        }
        if exponent >> bit & 1 == 1 {
            for lane in 0..N {
                result[lane] *= values[lane];
            }
        }
    }
    result
}
