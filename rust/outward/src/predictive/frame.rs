//! A centre and axes for a cell: roughly the mean and covariance of the base density within it.
//!
//! Expectation propagation finds them for a Gaussian cut by half-spaces. The Gaussian stands in
//! for the base's nearest component, stretched to that component's local scale. The frame only
//! shapes the law within a cell: its mass and its density are exact whatever frame is found.

use nalgebra::{DMatrix, DVector};

use crate::cells::Walls;
use crate::mixture::Mixture;

/// Enough to shrink from the base's width to that of rounding.
const MAX_SWEEPS: usize = 80;
/// A sweep that moves no wall's mean or deviation by more than this share is the last.
const SETTLED: f64 = 0.05;
/// Smaller moves than this are not worth their update of the covariance.
const NEGLIGIBLE: f64 = 0.005;
/// A variance this small is rounding: the cell has no interior that doubles can show.
const COLLAPSED: f64 = 1e-33;
/// The Gaussian is rebuilt when its scale is off by more than this factor.
const STALE: f64 = 1.4;
const MAX_RESTARTS: usize = 6;

/// One wall, `normal . x <= bound` in whitened coordinates, and the Gaussian factor in its
/// slack that stands in for it.
struct Site {
    label: u32,
    normal: DVector<f64>,
    bound: f64,
    precision: f64,
    shift: f64,
}

/// A Gaussian approximation in the whitened coordinates of one component.
pub(super) struct Frame<'a> {
    base: &'a Mixture,
    component: usize,
    walls: &'a Walls<'a>,
    sites: Vec<Site>,
    stretch: f64,
    mean: DVector<f64>,
    /// A square root of the covariance, which stays accurate in cells far thinner than the base.
    root: DMatrix<f64>,
}

impl<'a> Frame<'a> {
    /// The frame of the whole space, under the component that is densest at `anchor`.
    pub fn new(base: &'a Mixture, walls: &'a Walls<'a>, anchor: &[f64]) -> Self {
        let dimension = base.dimension();
        let (mean, root) = (DVector::zeros(dimension), DMatrix::identity(dimension, dimension));
        let component = base.dominant(anchor);
        Self { base, component, walls, sites: Vec::new(), stretch: 1.0, mean, root }
    }

    /// Takes in the wall with `label`, unless it is known.
    pub fn add(&mut self, label: u32) {
        if label as usize == self.walls.label || self.labels().any(|known| known == label) {
            return;
        }
        let (center, factor) = self.base.component(self.component);
        let mut normal = DVector::zeros(center.len());
        for (row, entry) in factor.chunks_exact(center.len()).zip(self.walls.normal(label as usize))
        {
            normal.iter_mut().zip(row).for_each(|(sum, x)| *sum += entry * x);
        }
        // In two steps, since the square of a length near 1e160 overflows.
        let largest = normal.amax();
        normal /= largest;
        let bound = slack(self.walls, label as usize, center) / largest / normal.normalize_mut();
        self.sites.push(Site { label, normal, bound, precision: 0.0, shift: 0.0 });
    }

    pub fn labels(&self) -> impl Iterator<Item = u32> {
        self.sites.iter().map(|site| site.label)
    }

    /// Fits the known walls. Returns false if they leave no room that doubles can show.
    pub fn refine(&mut self) -> bool {
        let beyond = self.sites.iter().map(|site| -site.bound).fold(0.0, f64::max);
        let mut squared_radius = beyond * beyond;
        for round in 0..MAX_RESTARTS {
            let nu = f64::from(self.base.freedom());
            let stretch = ((nu + squared_radius) / (nu + self.mean.len() as f64)).sqrt();
            if stretch > STALE * self.stretch {
                self.restart(stretch);
            } else if round > 0 {
                break;
            }
            if !self.propagate() {
                return false;
            }
            squared_radius = self.mean.norm_squared() + self.root.norm_squared();
        }
        true
    }

    /// The point `spread` deviations along `standard` from the centre, in the scores' units.
    pub fn point(&self, standard: &DVector<f64>, spread: f64) -> DVector<f64> {
        let mut point = self.mean.clone();
        point.gemv(spread, &self.root, standard, 1.0);
        self.base.unwhiten(self.component, point.as_mut_slice());
        point
    }

    pub fn center(&self) -> Vec<f64> {
        let mut center = self.mean.as_slice().to_vec();
        self.base.unwhiten(self.component, &mut center);
        center
    }

    /// A lower-triangular square root of the covariance, in the scores' units.
    pub fn axes(&self) -> DMatrix<f64> {
        let dimension = self.mean.len();
        let factor = self.base.component(self.component).1;
        DMatrix::from_row_slice(dimension, dimension, factor)
            * self.root.transpose().qr().unpack_r().transpose()
    }

    /// The known walls, nearest first in deviations.
    pub fn labels_by_distance(&self) -> Vec<u32> {
        let distance = |site: &Site| {
            (site.bound - site.normal.dot(&self.mean)) / self.root.tr_mul(&site.normal).norm()
        };
        let mut walls: Vec<_> =
            self.sites.iter().map(|site| (distance(site), site.label)).collect();
        walls.sort_by(|a, b| a.0.total_cmp(&b.0));
        walls.into_iter().map(|(_, label)| label).collect()
    }

    /// The sum of the squared distances, in deviations, by which the centre is too near to the
    /// walls that have not been fitted yet: zero once they would change little.
    pub fn strain(&self) -> f64 {
        let fresh = self.sites.iter().filter(|site| site.precision == 0.0);
        fresh
            .map(|site| {
                let slack = site.bound - site.normal.dot(&self.mean);
                (1.5 - slack / self.root.tr_mul(&site.normal).norm()).max(0.0).powi(2)
            })
            .sum()
    }

    /// Gives up on fitting: the largest ball around `point`, at most as wide as the base.
    pub fn reset_around(&mut self, point: &[f64]) {
        let (center, _) = self.base.component(self.component);
        let whitener = self.base.whiteners().index_axis_move(ndarray::Axis(0), self.component);
        let offset = ndarray::Array1::from_iter(point.iter().zip(center).map(|(x, c)| x - c));
        let mean = DVector::from_iterator(point.len(), whitener.dot(&offset));
        let slacks = self.sites.iter().map(|site| site.bound - site.normal.dot(&mean));
        self.restart(slacks.fold(self.stretch, f64::min).max(COLLAPSED.sqrt()));
        self.mean = mean;
    }

    fn restart(&mut self, stretch: f64) {
        self.stretch = stretch;
        self.mean.fill(0.0);
        self.root.fill_with_identity();
        self.root *= stretch;
        self.sites.iter_mut().for_each(|site| (site.precision, site.shift) = (0.0, 0.0));
    }

    fn propagate(&mut self) -> bool {
        let (mut across, mut along) = (self.mean.clone(), self.mean.clone());
        for _ in 0..MAX_SWEEPS {
            let mut largest_move: f64 = 0.0;
            for site in &mut self.sites {
                across.gemv_tr(1.0, &self.root, &site.normal, 0.0);
                let (slack, variance) =
                    (site.bound - site.normal.dot(&self.mean), across.norm_squared());
                if !(variance > COLLAPSED && slack.is_finite()) {
                    return false;
                }
                // The law of the slack without this wall's stand-in.
                let (precision, shift) =
                    (1.0 / variance - site.precision, slack / variance - site.shift);
                if precision <= 0.0 {
                    continue;
                }
                let (mean, share) = positive_part(shift / precision.sqrt());
                let (new_slack, new_variance) = (mean / precision.sqrt(), share / precision);
                let shrink = 1.0 - (new_variance / variance).sqrt();
                let moved = ((new_slack - slack).abs() / variance.sqrt()).max(shrink.abs());
                if moved > NEGLIGIBLE {
                    largest_move = largest_move.max(moved);
                    site.precision = 1.0 / new_variance - precision;
                    site.shift = new_slack / new_variance - shift;
                    along.gemv(1.0 / variance, &self.root, &across, 0.0);
                    self.mean.axpy(slack - new_slack, &along, 1.0);
                    self.root.ger(-shrink, &along, &across, 1.0);
                }
            }
            if largest_move < SETTLED {
                return true;
            }
        }
        false
    }
}

/// How far `point` is inside the wall against `other`, times the length of its normal.
pub(super) fn slack(walls: &Walls, other: usize, point: &[f64]) -> f64 {
    let centred = point.iter().zip(walls.potential.origin()).map(|(x, origin)| x - origin);
    walls.level(other) - walls.normal(other).zip(centred).map(|(a, x)| a * x).sum::<f64>()
}

/// The mean and variance of a normal variable with mean `z` and variance 1, given it is positive.
fn positive_part(z: f64) -> (f64, f64) {
    if z > 4.0 {
        return (z, 1.0);
    }
    if z < -25.0 {
        let small = 1.0 / (z * z);
        return ((2.0 * small - 1.0) / z, small * (1.0 - 6.0 * small));
    }
    let hazard = std::f64::consts::FRAC_2_PI.sqrt() * libm::exp(-0.5 * z * z)
        / libm::erfc(-z * std::f64::consts::FRAC_1_SQRT_2);
    (z + hazard, 1.0 - hazard * (z + hazard))
}
