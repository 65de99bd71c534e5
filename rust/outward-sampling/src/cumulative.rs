//! Choosing an index by inverting cumulative probabilities, in constant expected time.

use outward_runtime::{Error, Result, batch};

const BELOW_ONE: f64 = 1.0 - f64::EPSILON / 2.0;
/// From here on, doubles are whole numbers, held in their low bits.
const INTEGER_SPACING: f64 = (1u64 << 52) as f64;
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
    /// The index that owns the start of each equal bucket of the unit interval. Their count is a
    /// power of two, so that a uniform's bucket is found without rounding.
    guide: Vec<u32>,
}

impl Cumulative {
    /// Indexes `bounds`, which must rise from exactly 0 to exactly 1.
    pub(crate) fn from_bounds(bounds: Vec<f64>) -> Result<Self> {
        let count = bounds.len() - 1;
        // Spare buckets save mispredicted branches, until they cost cache misses instead.
        let size = (4 * count).min((count / 2).max(1 << 17)).next_power_of_two();
        let mut guide = vec![0; size + 1];
        for (index, bound) in bounds[..count].iter().enumerate() {
            if index % STRETCH == STRETCH - 1 {
                batch::checkpoint()?;
            }
            let position = bound * size as f64;
            let below = position as u32;
            guide[below as usize + usize::from(f64::from(below) < position)] = index as u32;
        }
        guide.pop();
        batch::checkpoint()?;
        let mut latest = 0;
        for entry in &mut guide {
            latest = latest.max(*entry);
            *entry = latest;
        }
        Ok(Self { bounds, guide })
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
        self.find_each(&[uniform])[0] as usize
    }

    /// [`Self::find`] for many uniforms, a step at a time so that their cache misses overlap.
    #[inline(always)]
    pub(crate) fn find_each<const LANES: usize>(&self, uniforms: &[f64; LANES]) -> [u32; LANES] {
        let (mut below_one, mut indices) = ([0.0; LANES], [0; LANES]);
        for ((u, bucket), &uniform) in below_one.iter_mut().zip(&mut indices).zip(uniforms) {
            *u = if uniform < BELOW_ONE { uniform } else { BELOW_ONE };
            *bucket = self.bucket(*u);
        }
        let (guide, ends) = (&self.guide[..], &self.bounds[1..]);
        // Masking changes nothing, but spares a bounds check.
        assert!(!guide.is_empty());
        for index in &mut indices {
            *index = guide[*index as usize & (guide.len() - 1)];
        }
        for (index, &u) in indices.iter_mut().zip(&below_one) {
            *index += u32::from(ends[*index as usize] <= u);
        }
        for (index, &u) in indices.iter_mut().zip(&below_one) {
            if ends[*index as usize] <= u {
                *index = self.search(u, *index as usize) as u32;
            }
        }
        indices
    }

    /// The leading bits of a uniform. Unlike a cast, this is vectorised on every processor.
    #[inline(always)]
    fn bucket(&self, uniform: f64) -> u32 {
        let scaled = uniform * self.guide.len() as f64;
        let rounded = scaled + INTEGER_SPACING;
        (rounded.to_bits() as u32).wrapping_sub(u32::from(rounded - INTEGER_SPACING > scaled))
    }

    /// The index that owns `uniform`, and a fresh uniform: its place within that index's share.
    #[inline(always)]
    pub fn split(&self, uniform: f64) -> (usize, f64) {
        let index = self.find(uniform);
        (index, (uniform - self.before(index)) / self.probability(index))
    }

    #[cold]
    fn search(&self, uniform: f64, first: usize) -> usize {
        let next = self.guide.get(self.bucket(uniform) as usize + 1);
        let last = next.map_or(self.len() - 1, |&index| index as usize);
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
