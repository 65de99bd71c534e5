//! Choosing an index by inverting cumulative probabilities, in constant expected time.

use outward_runtime::{Error, Result, batch};

const BELOW_ONE: f64 = 1.0 - f64::EPSILON / 2.0;
/// How many entries a serial pass handles between two checkpoints.
const STRETCH: usize = 1 << 18;

/// Chooses an index in proportion to its weight.
///
/// Unlike an alias table's, the choice is monotone in the uniform, which quantile functions and
/// low-discrepancy points both need.
///
/// ```
/// let (choice, total) = outward_sampling::Cumulative::from_weights(vec![1.0, 0.0, 3.0])?;
/// assert_eq!((total, choice.find(0.2), choice.split(0.625)), (4.0, 0, (2, 0.5)));
/// # Ok::<(), outward_sampling::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Cumulative {
    /// Rises from 0 to 1; index `i` owns `bounds[i]..bounds[i + 1]`.
    bounds: Vec<f64>,
    /// The index that owns the start of each of `buckets` equal parts of the unit interval.
    guide: Vec<u32>,
    /// A power of two, so that a uniform's bucket is found without rounding.
    buckets: f64,
}

impl Cumulative {
    /// Indexes `bounds`, which must rise from exactly 0 to exactly 1.
    pub(crate) fn from_bounds(bounds: Vec<f64>) -> Result<Self> {
        let count = bounds.len() - 1;
        // Spare buckets save mispredicted branches, until they cost cache misses instead.
        let size = (4 * count).min((count / 2).max(1 << 17)).next_power_of_two();
        let buckets = size as f64;
        let mut guide = vec![0; size + 1];
        for (index, bound) in bounds[..count].iter().enumerate() {
            if index % STRETCH == STRETCH - 1 {
                batch::checkpoint()?;
            }
            let position = bound * buckets;
            let below = position as u32;
            guide[below as usize + usize::from(f64::from(below) < position)] = index as u32;
        }
        let mut latest = 0;
        for entry in &mut guide {
            latest = latest.max(*entry);
            *entry = latest;
        }
        Ok(Self { bounds, guide, buckets })
    }

    /// Indexes weights that are finite and not negative, and returns their sum too.
    pub fn from_weights(mut weights: Vec<f64>) -> Result<(Self, f64)> {
        let (mut total, mut negative) = (0.0, false);
        for stretch in weights.chunks_mut(STRETCH) {
            batch::checkpoint()?;
            for weight in stretch {
                negative |= *weight < 0.0;
                total += std::mem::replace(weight, total);
            }
        }
        if negative || !total.is_normal() {
            let reason = "must not be negative, and must have a sum that doubles can hold";
            return Err(Error::invalid("the cells' masses", reason));
        }
        weights.iter_mut().for_each(|bound| *bound /= total);
        weights.push(1.0);
        Ok((Self::from_bounds(weights)?, total))
    }

    pub(crate) fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    /// The probability of the indices before `index`.
    pub(crate) fn before(&self, index: usize) -> f64 {
        self.bounds[index]
    }

    pub(crate) fn probability(&self, index: usize) -> f64 {
        self.bounds[index + 1] - self.bounds[index]
    }

    /// The index that owns `uniform`; never one of probability zero.
    #[inline(always)]
    pub fn find(&self, uniform: f64) -> usize {
        let uniform = if uniform < BELOW_ONE { uniform } else { BELOW_ONE };
        let bucket = (uniform * self.buckets) as u32 as usize;
        let mut index = self.guide[bucket] as usize;
        index += usize::from(self.bounds[index + 1] <= uniform);
        if self.bounds[index + 1] <= uniform {
            index = self.search(uniform, index, bucket);
        }
        index
    }

    /// The index that owns `uniform`, and a fresh uniform: its place within that index's share.
    #[inline(always)]
    pub fn split(&self, uniform: f64) -> (usize, f64) {
        let index = self.find(uniform);
        (index, (uniform - self.before(index)) / self.probability(index))
    }

    #[cold]
    fn search(&self, uniform: f64, first: usize, bucket: usize) -> usize {
        let last = self.guide[bucket + 1] as usize;
        first + self.bounds[first + 1..=last].partition_point(|&bound| bound <= uniform)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn finds_what_a_scan_finds(
            powers in prop::collection::vec(prop::option::of(-30..0), 0..60),
            uniform in 0.0..1.0,
        ) {
            let weights = powers.iter().map(|power| power.map_or(0.0, |power| 2f64.powi(power)));
            let (choice, _) = Cumulative::from_weights(weights.chain([0.5, 0.0]).collect())?;
            for &u in choice.bounds.iter().chain([&uniform]) {
                let scanned = choice.bounds.iter().rposition(|&bound| bound <= u.min(BELOW_ONE));
                prop_assert_eq!(Some(choice.find(u)), scanned);
                prop_assert!(choice.probability(choice.find(u)) > 0.0);
            }
        }
    }
}
