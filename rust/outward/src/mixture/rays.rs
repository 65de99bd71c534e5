//! A mixture's density along rays from one point, where each squared radius is a quadratic.
//!
//! These values only shape a law that is normalised afterwards, so single precision is enough.

use nalgebra::DMatrix;
use smallvec::SmallVec;

use super::Mixture;
use super::density::power;

/// Relative densities are kept within `exp` of this, so that sums of them stay finite.
const LOG_RANGE: f64 = 70.0;
/// A component is left out where its log density is always this far below another's.
const LOG_NEGLIGIBLE: f64 = 3.5;

/// The part of a mixture that matters around one point.
#[derive(Clone, Debug)]
pub(crate) struct Vicinity {
    /// Components, each with its handicap over the least `handicap * (freedom + radius^2)` that
    /// is typical there.
    components: SmallVec<(usize, f64), 2>,
    /// The bound on that ratio, and on its inverse, at any point.
    cap: f32,
}

impl Mixture {
    /// The component with the most density at `point`.
    pub(crate) fn dominant(&self, point: &[f64]) -> usize {
        let level = |k: usize| {
            self.handicaps[k] * (f64::from(self.freedom) + self.squared_radius(k, point))
        };
        let levels = (0..self.components()).map(|k| (k, level(k)));
        levels.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(k, _)| k)
    }

    /// What matters of the mixture for points about `point` with covariance `axes * axes'`.
    pub(crate) fn vicinity(&self, point: &[f64], axes: &DMatrix<f64>) -> Vicinity {
        let (dimension, nu) = (point.len(), f64::from(self.freedom));
        // Each component's level near the point, a typical step from it, and a long step.
        let levels: Vec<[f64; 3]> = (0..self.components())
            .map(|k| {
                let whitener = self.parts(k, &self.whiteners).1;
                let white = DMatrix::from_row_slice(dimension, dimension, whitener) * axes;
                let (radius, spread) = (self.squared_radius(k, point).sqrt(), white.norm_squared());
                [0.25, 1.0, 4.0].map(|step| {
                    let toward = step * spread / dimension as f64;
                    let nearest = (radius - toward.sqrt()).max(0.0);
                    self.handicaps[k] * (nu + nearest * nearest + step * spread - toward)
                })
            })
            .collect();
        let least: [f64; 3] = std::array::from_fn(|step| {
            levels.iter().map(|level| level[step]).fold(f64::INFINITY, f64::min)
        });
        let margin = libm::exp(LOG_NEGLIGIBLE / self.exponent());
        let matters = |&k: &usize| (0..3).any(|step| levels[k][step] <= margin * least[step]);
        Vicinity {
            components: (0..self.components())
                .filter(matters)
                .map(|k| (k, self.handicaps[k] / least[1]))
                .collect(),
            cap: libm::exp(LOG_RANGE / self.exponent()) as f32,
        }
    }

    /// The density at `point + radius * direction`, up to a factor, for each radius in turn and
    /// within it each of `R` directions, which are given a coordinate at a time. All are positive.
    #[inline(always)]
    pub(crate) fn along_rays<const R: usize, const N: usize>(
        &self,
        point: &[f64],
        vicinity: &Vicinity,
        directions: &[[f64; R]],
        radii: &[f32],
    ) -> [f32; N] {
        let mut densities = [f32::MIN_POSITIVE; N];
        let (least, most) = (1.0 / vicinity.cap, vicinity.cap);
        for &(component, scale) in &vicinity.components {
            let (center, whitener) = self.parts(component, &self.whiteners);
            let (mut square, mut cross, mut start) = ([0.0; R], [0.0; R], f64::from(self.freedom));
            for axis in 0..point.len() {
                let (mut from, mut step) = (0.0, [0.0; R]);
                for (other, entry) in whitener[axis * point.len()..][..=axis].iter().enumerate() {
                    from += entry * (point[other] - center[other]);
                    for ray in 0..R {
                        step[ray] += entry * directions[other][ray];
                    }
                }
                start += from * from;
                for ray in 0..R {
                    square[ray] += step[ray] * step[ray];
                    cross[ray] += 2.0 * from * step[ray];
                }
            }
            let single = |value: f64| (scale * value) as f32;
            let (start, cross, square) = (single(start), cross.map(single), square.map(single));
            let mut ratios = [0.0; N];
            for (ratios, radius) in ratios.as_chunks_mut::<R>().0.iter_mut().zip(radii) {
                for ray in 0..R {
                    let ratio = 1.0 / (start + radius * (cross[ray] + radius * square[ray]));
                    // Written so that NaN, from an overflow, becomes the floor.
                    let floored = if ratio > least { ratio } else { least };
                    ratios[ray] = if floored < most { floored } else { most };
                }
            }
            let twice = self.freedom + point.len() as u32;
            let mut terms = power(ratios, twice / 2);
            if twice % 2 == 1 {
                (0..N).for_each(|at| terms[at] *= ratios[at].sqrt());
            }
            for at in 0..N {
                densities[at] += terms[at];
            }
        }
        densities
    }
}
