//! A mixture's density along rays from one point, where each squared radius is a quadratic.

use super::Mixture;
use super::density::half_power;

/// Relative densities are kept within this factor of one, so that sums of them stay finite.
const LOG_RANGE: f64 = 230.0;

/// What [`Mixture::along_rays`] needs to know of the rays' origin.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RayOrigin {
    /// The least `handicap * (freedom + radius^2)` there.
    level: f64,
    /// The bound on `level` over that quantity elsewhere.
    cap: f64,
}

impl Mixture {
    /// The component with the most density at `point`.
    pub(crate) fn dominant(&self, point: &[f64]) -> usize {
        let levels = (0..self.components()).map(|k| (k, self.level(k, point)));
        levels.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(k, _)| k)
    }

    pub(crate) fn ray_origin(&self, point: &[f64]) -> RayOrigin {
        let level = self.level(self.dominant(point), point);
        RayOrigin { level, cap: libm::exp(LOG_RANGE / self.exponent()) }
    }

    /// The density at `point + radius * direction`, up to a factor, for each radius and each of
    /// `R` directions, which are given a coordinate at a time. Every value is positive.
    #[inline]
    pub(crate) fn along_rays<const R: usize, const K: usize>(
        &self,
        point: &[f64],
        origin: RayOrigin,
        directions: &[[f64; R]],
        radii: &[f64; K],
    ) -> [[f64; R]; K] {
        let mut densities = [[0.0; R]; K];
        let least = 1.0 / origin.cap;
        for component in 0..self.components() {
            let (center, whitener) = self.parts(component, &self.whiteners);
            let (mut square, mut cross, mut start) = ([0.0; R], [0.0; R], f64::from(self.freedom));
            for (axis, row) in whitener.chunks_exact(point.len()).enumerate() {
                let (mut from, mut step) = (0.0, [0.0; R]);
                for (other, entry) in row[..=axis].iter().enumerate() {
                    from += entry * (point[other] - center[other]);
                    (0..R).for_each(|ray| step[ray] += entry * directions[other][ray]);
                }
                start += from * from;
                (0..R).for_each(|ray| square[ray] += step[ray] * step[ray]);
                (0..R).for_each(|ray| cross[ray] += 2.0 * from * step[ray]);
            }
            let level = origin.level / self.handicaps[component];
            for (sums, radius) in densities.iter_mut().zip(radii) {
                let ratios: [f64; R] = std::array::from_fn(|ray| {
                    let ratio = level / (start + radius * (cross[ray] + radius * square[ray]));
                    // Written so that NaN, from an overflow, becomes the floor.
                    let floored = if ratio > least { ratio } else { least };
                    if floored < origin.cap { floored } else { origin.cap }
                });
                let terms = half_power(ratios, self.freedom + point.len() as u32);
                (0..R).for_each(|ray| sums[ray] += terms[ray]);
            }
        }
        densities
    }

    fn level(&self, component: usize, point: &[f64]) -> f64 {
        self.handicaps[component]
            * (f64::from(self.freedom) + self.squared_radius(component, point))
    }
}
