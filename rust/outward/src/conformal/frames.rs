//! One affine map a row, between outcomes and the shaped errors that are ranked.

use ndarray::{Array2, Array3, ArrayView2, Axis};

use crate::cloud::dot;

/// Row `i` maps a shaped error `z` to `centers[i] + scales[i] * (factor z)`, where the factor is
/// lower-triangular. All arrays are in standard layout.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Frames {
    pub centers: Array2<f64>,
    pub scales: Array2<f64>,
    /// One factor for all rows, or one for each.
    pub factors: Array3<f64>,
}

/// One row of [`Frames`].
#[derive(Clone, Copy)]
pub(crate) struct Frame<'a> {
    pub center: &'a [f64],
    pub scale: &'a [f64],
    pub factor: &'a [f64],
}

/// Shaped errors are cut off here, far outside any region and well short of overflow.
const FARTHEST: f64 = 1e100;
/// Shaped errors are ranked on a grid this fine; see [`settle`].
pub(crate) const GRID: f64 = 1.0 / (1u64 << 30) as f64;

impl Frames {
    pub fn len(&self) -> usize {
        self.centers.nrows()
    }

    pub fn dimension(&self) -> usize {
        self.centers.ncols()
    }

    pub fn shares_factor(&self) -> bool {
        self.factors.len_of(Axis(0)) == 1
    }

    #[inline]
    pub fn row(&self, row: usize) -> Frame<'_> {
        let dimension = self.dimension();
        let square = dimension * dimension;
        let factor = if self.shares_factor() { 0 } else { row };
        let flat = "frames are in standard layout";
        Frame {
            center: &self.centers.as_slice().expect(flat)[row * dimension..][..dimension],
            scale: &self.scales.as_slice().expect(flat)[row * dimension..][..dimension],
            factor: &self.factors.as_slice().expect(flat)[factor * square..][..square],
        }
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            centers: take_rows(self.centers.view(), rows),
            scales: take_rows(self.scales.view(), rows),
            factors: if self.shares_factor() {
                self.factors.clone()
            } else {
                self.factors.select(Axis(0), rows).as_standard_layout().into_owned()
            },
        }
    }

    /// The frames that apply `inner`, which has one factor for all rows, and then these.
    pub fn around(mut self, inner: &Self) -> Self {
        let mut centers = inner.centers.clone();
        for (row, mut center) in centers.outer_iter_mut().enumerate() {
            self.row(row).unshape(center.as_slice_mut().expect("standard layout"));
        }
        if let Some(scales) = inner.scales.outer_iter().next() {
            let matrix = &inner.factors.index_axis(Axis(0), 0) * &scales.insert_axis(Axis(1));
            for mut factor in self.factors.outer_iter_mut() {
                let product = factor.dot(&matrix);
                factor.assign(&product);
            }
        }
        Self { centers, ..self }
    }

    /// The shaped error of each row's own outcome.
    pub fn shape_each(&self, outcomes: ArrayView2<f64>) -> Array2<f64> {
        let mut shaped = outcomes.as_standard_layout().into_owned();
        for (row, mut point) in shaped.outer_iter_mut().enumerate() {
            self.row(row).shape(point.as_slice_mut().expect("standard layout"));
        }
        shaped
    }
}

impl Frame<'_> {
    /// Row `axis` of the factor, up to the diagonal.
    #[inline]
    pub fn factor_row(&self, axis: usize) -> &[f64] {
        &self.factor[axis * self.center.len()..][..=axis]
    }

    /// Replaces an outcome by its shaped error.
    #[inline]
    pub fn shape(&self, point: &mut [f64]) {
        for axis in 0..point.len() {
            let row = self.factor_row(axis);
            let error = (point[axis] - self.center[axis]) / self.scale[axis];
            let shaped = (error - dot(&row[..axis], point)) / row[axis];
            point[axis] = shaped.clamp(-FARTHEST, FARTHEST);
        }
    }

    /// One coordinate of the outcome that has this shaped error.
    #[inline]
    pub fn coordinate(&self, axis: usize, shaped: &[f64]) -> f64 {
        self.center[axis] + self.scale[axis] * dot(self.factor_row(axis), shaped)
    }

    /// Replaces a shaped error by its outcome.
    #[inline]
    pub fn unshape(&self, point: &mut [f64]) {
        for axis in (0..point.len()).rev() {
            point[axis] = self.coordinate(axis, point);
        }
    }

    /// The log of the ratio by which the map grows volumes.
    #[inline]
    pub fn log_determinant(&self) -> f64 {
        let product: f64 = self.diagonal().product();
        if product.is_normal() { product.ln() } else { self.diagonal().map(f64::ln).sum() }
    }

    /// The volume of the image of a set of shaped errors.
    #[inline]
    pub fn grow(&self, volume: f64) -> f64 {
        let product = volume * self.diagonal().product::<f64>();
        if product.is_normal() { product } else { (volume.ln() + self.log_determinant()).exp() }
    }

    fn diagonal(&self) -> impl Iterator<Item = f64> {
        (0..self.scale.len()).map(|axis| self.scale[axis] * self.factor_row(axis)[axis])
    }
}

/// The nearest multiple of `step`, a power of two.
#[inline]
pub(crate) fn to_grid(value: f64, step: f64) -> f64 {
    // Beside a number this large, nothing finer than a step is kept.
    let large = (step * (1u64 << 52) as f64).copysign(value);
    if value.abs() < large.abs() { (value + large) - large } else { value }
}

/// Readies a shaped error for ranking. Errors that differ only by rounding, as whole-numbered ones
/// do around unlike predictions, then tie, and enter a region together in any unit.
#[inline]
pub(crate) fn settle(shaped: f64) -> f64 {
    to_grid(shaped, GRID)
}

/// The given rows, in standard layout.
pub(crate) fn take_rows<T: Copy>(table: ArrayView2<T>, rows: &[usize]) -> Array2<T> {
    Array2::from_shape_fn((rows.len(), table.ncols()), |(row, column)| table[[rows[row], column]])
}
