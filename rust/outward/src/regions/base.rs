//! The base score: a function of the point alone that grows without bound.

use super::Ellipsoid;
use crate::mixture::Mixture;

/// Widens a cover past the rounding in a score.
const MARGIN: f64 = 1.0 + 1e-12;
/// Covers the rounding in a radius that a search found, and components below [`DEPTH`].
const SLACK: f64 = 1.0 + 1e-8;
/// A component this many nats below a density adds nothing to it.
const DEPTH: f64 = 30.0;

#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) enum Base {
    /// The Mahalanobis distance from the first component's centre.
    Radius(Mixture),
    NegativeLogDensity(Mixture),
}

impl Base {
    pub fn mixture(&self) -> &Mixture {
        let (Self::Radius(mixture) | Self::NegativeLogDensity(mixture)) = self;
        mixture
    }

    /// Writes the score of each flat row; the same to the bit in any batch, and never NaN.
    pub fn fill(&self, points: &[f64], scores: &mut [f64]) {
        match self {
            Self::Radius(mixture) => {
                for (point, score) in points.chunks_exact(mixture.dimension()).zip(scores) {
                    *score = mixture.squared_radius(0, point).min(f64::INFINITY).sqrt();
                }
            }
            Self::NegativeLogDensity(mixture) => {
                mixture.fill_log_density(points, scores);
                scores.iter_mut().for_each(|score| *score = -*score);
            }
        }
    }

    /// Each component's ellipsoid of radius one.
    pub fn frames(&self) -> Vec<Ellipsoid> {
        let (centers, factors) = (self.mixture().centers(), self.mixture().factors());
        let count = if self.is_elliptical() { 1 } else { centers.nrows() };
        let parts = centers.outer_iter().zip(factors.outer_iter()).take(count);
        parts.map(|(c, f)| Ellipsoid::new(c, f).expect("a mixture's shapes agree")).collect()
    }

    /// Whether the points up to a score form an ellipsoid.
    pub fn is_elliptical(&self) -> bool {
        matches!(self, Self::Radius(_)) || self.mixture().components() == 1
    }

    /// The radius within which one component alone keeps the score at or below `limit`.
    pub fn radius(&self, component: usize, limit: f64) -> Option<f64> {
        match self {
            Self::Radius(_) => (limit >= 0.0).then_some(limit),
            Self::NegativeLogDensity(mixture) => mixture.radius_at(component, -limit),
        }
    }

    /// Whether a point at least these radii from the components can score `limit` or less.
    pub fn may_be_within(&self, radii: &[f64], limit: f64) -> bool {
        let Self::NegativeLogDensity(mixture) = self else { return radii[0] <= SLACK * limit };
        let freedom = f64::from(mixture.freedom());
        let exponent = (freedom + mixture.dimension() as f64) / 2.0;
        // Each component's density, relative to one so low that nearly all of them attain it.
        let relative = radii.iter().enumerate().filter_map(|(component, radius)| {
            let edge = mixture.radius_at(component, -limit - DEPTH)?;
            Some(libm::pow((freedom + edge * edge) / (freedom + radius * radius), exponent))
        });
        SLACK * relative.sum::<f64>() >= libm::exp(DEPTH)
    }

    /// Ellipsoids that together hold every point with a score of at most `limit`.
    pub fn cover(&self, limit: f64) -> Vec<Ellipsoid> {
        let radii = match self {
            Self::Radius(_) => {
                self.radius(0, limit).map(|radius| (0, radius)).into_iter().collect()
            }
            Self::NegativeLogDensity(mixture) => mixture.superlevel_radii(-limit),
        };
        let frames = self.frames();
        radii.into_iter().map(|(part, radius)| frames[part].scaled(MARGIN * radius)).collect()
    }
}
