//! The base density: a mixture of Student t components with heavy tails and four moments.
//!
//! Component `k` is the law of `center_k + factor_k * t`, for `t` a spherical Student t vector.
//! Its *radius* at a point is the length of `t` there. Prediction regions use the negative log
//! density as a score, and the predictive distribution takes its shape within a cell from it.

mod density;
mod fit;
pub(crate) mod grow;
mod rays;

use ndarray::{Array1, Array2, Array3, ArrayView1, ArrayView2, ArrayView3, s};
use outward_runtime::check;
use rand::{Rng, RngExt};
use rand_distr::{ChiSquared, Distribution, StandardNormal};

use crate::{Error, Result};
pub(crate) use density::power;
pub(crate) use rays::Vicinity;

/// The least degrees of freedom that leave fourth moments finite.
pub const MIN_FREEDOM: u32 = 5;
/// The most degrees of freedom; such a component is as good as Gaussian.
pub const MAX_FREEDOM: u32 = 1000;

/// A mixture of Student t components that share whole degrees of freedom.
///
/// ```
/// use outward::mixture::Mixture;
/// let scores = ndarray::array![[0.0, 10.0], [1.0, 30.0], [2.0, 20.0], [3.0, 50.0]];
/// let base = Mixture::fit(scores.view(), 8)?;
/// let logs = base.log_density(ndarray::array![[1.5, 27.0], [9.0, 0.0]].view())?;
/// assert!(logs[0] > logs[1]);
/// let (component, radius) = base.superlevel_radii(logs[1])[0];
/// assert!(base.squared_radius(component, &[9.0, 0.0]) <= radius * radius);
/// # Ok::<(), outward::Error>(())
/// ```
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(try_from = "StoredMixture", into = "StoredMixture"))]
pub struct Mixture {
    weights: Array1<f64>,
    centers: Array2<f64>,
    factors: Array3<f64>,
    freedom: u32,
    /// The inverses of `factors`.
    whiteners: Array3<f64>,
    /// Each weighted component's log density at its centre.
    log_peaks: Vec<f64>,
    /// The greatest of `log_peaks`.
    log_top: f64,
    /// With `s = handicap * (freedom + radius^2)`, a component is `exp(log_top) * s^-exponent`.
    handicaps: Vec<f64>,
}

impl Mixture {
    /// Builds from positive `weights` (k) that sum to one, `centers` (k, d) and lower-triangular
    /// `factors` (k, d, d) with positive diagonals: Cholesky factors of the scale matrices.
    pub fn new(
        weights: ArrayView1<f64>,
        centers: ArrayView2<f64>,
        factors: ArrayView3<f64>,
        freedom: u32,
    ) -> Result<Self> {
        let (count, dimension) = centers.dim();
        if count * dimension == 0
            || weights.len() != count
            || factors.dim() != (count, dimension, dimension)
        {
            return Err(Error::Shape {
                name: "a mixture's weights, centers and factors",
                expected: "(k,), (k, d) and (k, d, d), for k and d of at least 1".into(),
                found: format!("{:?}, {:?} and {:?}", weights.dim(), centers.dim(), factors.dim()),
            });
        }
        check::limit("the dimension", dimension as u128, check::MAX_DIMENSION, "drop columns")?;
        check_freedom(freedom)?;
        if !(weights.iter().all(|&weight| weight > 0.0) && (weights.sum() - 1.0).abs() < 1e-9) {
            return Err(Error::invalid("weights", "must be positive and sum to 1"));
        }
        check::points("centers", &centers, dimension)?;
        let whiteners = invert_factors(factors)?;
        let (nu, exponent) = (f64::from(freedom), (f64::from(freedom) + dimension as f64) / 2.0);
        let log_constant = libm::lgamma(exponent)
            - libm::lgamma(nu / 2.0)
            - dimension as f64 / 2.0 * libm::log(nu * std::f64::consts::PI);
        let log_peaks: Vec<f64> = (weights.iter().zip(factors.outer_iter()))
            .map(|(&weight, factor)| {
                let log_volume: f64 = factor.diag().iter().map(|&x| libm::log(x)).sum();
                libm::log(weight) + log_constant - log_volume
            })
            .collect();
        let log_top = log_peaks.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let handicap = |peak: &f64| libm::exp((log_top - peak) / exponent) / nu;
        Ok(Self {
            weights: weights.to_owned(),
            centers: centers.as_standard_layout().into_owned(),
            factors: factors.as_standard_layout().into_owned(),
            freedom,
            whiteners,
            handicaps: log_peaks.iter().map(handicap).collect(),
            log_peaks,
            log_top,
        })
    }

    /// The number of components.
    pub fn components(&self) -> usize {
        self.weights.len()
    }

    /// The number of coordinates in a point.
    pub fn dimension(&self) -> usize {
        self.centers.ncols()
    }

    /// The degrees of freedom of every component.
    pub fn freedom(&self) -> u32 {
        self.freedom
    }

    /// Each component's probability.
    pub fn weights(&self) -> ArrayView1<'_, f64> {
        self.weights.view()
    }

    /// Each component's centre, a row each.
    pub fn centers(&self) -> ArrayView2<'_, f64> {
        self.centers.view()
    }

    /// Each component's lower-triangular factor.
    pub fn factors(&self) -> ArrayView3<'_, f64> {
        self.factors.view()
    }

    /// The inverse of each factor, also lower-triangular.
    pub fn whiteners(&self) -> ArrayView3<'_, f64> {
        self.whiteners.view()
    }

    /// The log of the volume of a component's ellipsoid over that of the ball of equal radius.
    pub fn log_determinant(&self, component: usize) -> f64 {
        self.factors.slice(s![component, .., ..]).diag().iter().map(|&x| libm::log(x)).sum()
    }

    /// Writes one draw to `point`.
    pub fn draw(&self, rng: &mut impl Rng, point: &mut [f64]) {
        let mut left: f64 = rng.random();
        let chosen = self.weights.iter().position(|weight| {
            left -= weight;
            left < 0.0
        });
        let nu = f64::from(self.freedom);
        let chi_squared = ChiSquared::new(nu).expect("the freedom is positive").sample(rng);
        let stretch = (nu / chi_squared).sqrt();
        point.fill_with(|| stretch * rng.sample::<f64, _>(StandardNormal));
        self.unwhiten(chosen.unwrap_or(self.components() - 1), point);
    }

    /// Replaces `t` by `center + factor * t`, which takes balls to a component's ellipsoids.
    pub fn unwhiten(&self, component: usize, t: &mut [f64]) {
        let (center, factor) = self.component(component);
        for (axis, row) in factor.chunks_exact(t.len()).enumerate().rev() {
            t[axis] = center[axis] + row[..=axis].iter().zip(&*t).map(|(a, b)| a * b).sum::<f64>();
        }
    }

    /// A component's centre and its factor, as flat slices.
    pub(crate) fn component(&self, component: usize) -> (&[f64], &[f64]) {
        self.parts(component, &self.factors)
    }

    /// A component's centre and its matrix among `matrices`, as flat slices.
    fn parts<'a>(&'a self, component: usize, matrices: &'a Array3<f64>) -> (&'a [f64], &'a [f64]) {
        let dimension = self.dimension();
        let centers = self.centers.as_slice().expect("standard layout");
        let matrices = matrices.as_slice().expect("standard layout");
        (
            &centers[component * dimension..][..dimension],
            &matrices[component * dimension * dimension..][..dimension * dimension],
        )
    }
}

fn check_freedom(freedom: u32) -> Result<()> {
    if (MIN_FREEDOM..=MAX_FREEDOM).contains(&freedom) {
        return Ok(());
    }
    let reason = format!("must be from {MIN_FREEDOM} to {MAX_FREEDOM}, but is {freedom}");
    Err(Error::invalid("freedom", reason))
}

fn invert_factors(factors: ArrayView3<f64>) -> Result<Array3<f64>> {
    let dimension = factors.dim().1;
    let mut inverses = Array3::zeros(factors.dim());
    for (factor, mut inverse) in factors.outer_iter().zip(inverses.outer_iter_mut()) {
        let lower = nalgebra::DMatrix::from_fn(dimension, dimension, |i, j| factor[[i, j]]);
        let valid = factor
            .indexed_iter()
            .all(|((i, j), &x)| x.is_finite() && if i == j { x > 0.0 } else { i > j || x == 0.0 });
        let solved = lower
            .solve_lower_triangular(&nalgebra::DMatrix::identity(dimension, dimension))
            .filter(|solved| valid && solved.iter().all(|x| x.is_finite()))
            .ok_or_else(|| {
                Error::invalid(
                    "factors",
                    "must be lower-triangular, finite and invertible, with positive diagonals",
                )
            })?;
        inverse.indexed_iter_mut().for_each(|(at, x)| *x = solved[at]);
    }
    Ok(inverses)
}

#[cfg(feature = "serde")]
#[derive(serde::Serialize, serde::Deserialize)]
struct StoredMixture {
    weights: Vec<f64>,
    centers: Vec<f64>,
    factors: Vec<f64>,
    freedom: u32,
}

#[cfg(feature = "serde")]
impl From<Mixture> for StoredMixture {
    fn from(mixture: Mixture) -> Self {
        Self {
            weights: mixture.weights.to_vec(),
            centers: mixture.centers.into_iter().collect(),
            factors: mixture.factors.into_iter().collect(),
            freedom: mixture.freedom,
        }
    }
}

#[cfg(feature = "serde")]
impl TryFrom<StoredMixture> for Mixture {
    type Error = Error;

    fn try_from(stored: StoredMixture) -> Result<Self> {
        let count = stored.weights.len();
        let dimension = stored.centers.len() / count.max(1);
        let damaged = |_| Error::Stored("a mixture's arrays disagree in length".into());
        let centers =
            Array2::from_shape_vec((count, dimension), stored.centers).map_err(damaged)?;
        let factors = Array3::from_shape_vec((count, dimension, dimension), stored.factors)
            .map_err(damaged)?;
        Self::new(ArrayView1::from(&stored.weights), centers.view(), factors.view(), stored.freedom)
    }
}

#[cfg(test)]
mod tests;
