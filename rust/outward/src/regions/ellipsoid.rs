//! Ellipsoids, the shapes that cover a region while it is measured or drawn.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2};

use crate::cloud::dot;
use crate::{Error, Result};

/// The image `center + factor * u` of the unit ball, for a lower-triangular `factor`.
///
/// ```
/// use outward::regions::Ellipsoid;
/// let factor = ndarray::array![[2.0, 0.0], [0.0, 3.0]];
/// let ellipse = Ellipsoid::new(ndarray::aview1(&[1.0, 0.0]), factor.view())?;
/// assert_eq!(ellipse.reach(&[1.0, 0.0]), 3.0);
/// assert!((ellipse.log_volume().exp() - 6.0 * std::f64::consts::PI).abs() < 1e-12);
/// # Ok::<(), outward::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Ellipsoid {
    center: Vec<f64>,
    /// Row-major.
    factor: Vec<f64>,
}

impl Ellipsoid {
    /// Builds from a centre (d) and a factor (d, d), of which only the lower triangle is read.
    pub fn new(center: ArrayView1<f64>, factor: ArrayView2<f64>) -> Result<Self> {
        let dimension = center.len();
        if dimension == 0 || factor.dim() != (dimension, dimension) {
            let expected = format!("({dimension}, {dimension}), with at least one row");
            let found = format!("{:?}", factor.dim());
            return Err(Error::Shape { name: "factor", expected, found });
        }
        let lower = factor.indexed_iter().map(|((i, j), &x)| if j <= i { x } else { 0.0 });
        Ok(Self { center: center.to_vec(), factor: lower.collect() })
    }

    /// The smallest ellipsoid that holds a box.
    pub fn around(lower: &[f64], upper: &[f64]) -> Self {
        let stretch = (lower.len() as f64).sqrt() / 2.0;
        let sides = || lower.iter().zip(upper);
        let radii: Array1<f64> = sides().map(|(low, high)| stretch * (high - low)).collect();
        Self {
            center: sides().map(|(low, high)| low / 2.0 + high / 2.0).collect(),
            factor: Array2::from_diag(&radii).into_iter().collect(),
        }
    }

    /// The centre.
    pub fn center(&self) -> &[f64] {
        &self.center
    }

    /// The lower-triangular factor.
    pub fn factor(&self) -> ArrayView2<'_, f64> {
        let side = self.center.len();
        ArrayView2::from_shape((side, side), &self.factor).expect("the factor is square")
    }

    /// The same shape with every radius multiplied by `radius`.
    pub fn scaled(&self, radius: f64) -> Self {
        let factor = self.factor.iter().map(|entry| entry * radius).collect();
        Self { center: self.center.clone(), factor }
    }

    /// The greatest `<direction, z>` over the ellipsoid.
    pub fn reach(&self, direction: &[f64]) -> f64 {
        let squared: f64 = self.pull_back(direction).map(|x| x * x).sum();
        dot(direction, &self.center) + squared.sqrt()
    }

    /// The direction that does on the unit ball what `direction` does on the ellipsoid.
    #[inline]
    pub(crate) fn pull_back(&self, direction: &[f64]) -> impl Iterator<Item = f64> {
        let side = self.center.len();
        (0..side).map(move |j| (j..side).map(|i| direction[i] * self.factor[i * side + j]).sum())
    }

    /// The inverse of [`Self::pull_back`].
    pub(crate) fn push_forward(&self, mut direction: Vec<f64>) -> Vec<f64> {
        let (side, factor) = (self.center.len(), self.factor());
        for axis in (0..side).rev() {
            let later: f64 = (axis + 1..side).map(|i| direction[i] * factor[[i, axis]]).sum();
            direction[axis] = (direction[axis] - later) / factor[[axis, axis]];
        }
        direction
    }

    /// Where the map that takes the unit ball to this ellipsoid takes `other`.
    pub(crate) fn image(&self, other: &Self) -> Self {
        let mut center = other.center.clone();
        self.place(&mut center);
        Self { center, factor: self.factor().dot(&other.factor()).into_iter().collect() }
    }

    /// The logarithm of the volume.
    pub fn log_volume(&self) -> f64 {
        let half = self.center.len() as f64 / 2.0;
        let stretch: f64 = self.factor().diag().iter().map(|&x| libm::log(x.abs())).sum();
        half * libm::log(std::f64::consts::PI) - libm::lgamma(half + 1.0) + stretch
    }

    /// Replaces `u` by `center + factor * u`.
    pub(crate) fn place(&self, u: &mut [f64]) {
        for (axis, row) in self.factor.chunks_exact(u.len()).enumerate().rev() {
            u[axis] = self.center[axis] + dot(&row[..=axis], u);
        }
    }

    /// The inverse of [`Self::place`].
    pub(crate) fn whiten(&self, point: &mut [f64]) {
        for (axis, row) in self.factor.chunks_exact(point.len()).enumerate() {
            point[axis] = (point[axis] - self.center[axis] - dot(&row[..axis], point)) / row[axis];
        }
    }
}

/// The lower and upper corners of the smallest box around ellipsoids in `dimension` coordinates.
///
/// ```
/// use outward::regions::{Ellipsoid, bounds_of};
/// let cover = [Ellipsoid::around(&[0.0], &[1.0]), Ellipsoid::around(&[4.0], &[6.0])];
/// assert_eq!(bounds_of(&cover, 1), (vec![0.0], vec![6.0]));
/// ```
pub fn bounds_of(cover: &[Ellipsoid], dimension: usize) -> (Vec<f64>, Vec<f64>) {
    let directions = axis_directions(dimension);
    corners(&directions.iter().map(|direction| reach_of(cover, direction)).collect::<Vec<_>>())
}

pub(crate) fn reach_of(cover: &[Ellipsoid], direction: &[f64]) -> f64 {
    cover.iter().map(|part| part.reach(direction)).fold(f64::NEG_INFINITY, f64::max)
}

/// Down and then up each axis.
pub(crate) fn axis_directions(dimension: usize) -> Vec<Vec<f64>> {
    let along = |axis, sign| (0..dimension).map(|i| if i == axis { sign } else { 0.0 }).collect();
    (0..dimension).flat_map(|axis| [along(axis, -1.0), along(axis, 1.0)]).collect()
}

/// A box from the reach along each of [`axis_directions`].
pub(crate) fn corners(reaches: &[f64]) -> (Vec<f64>, Vec<f64>) {
    reaches.as_chunks().0.iter().map(|&[down, up]| (-down, up)).unzip()
}
