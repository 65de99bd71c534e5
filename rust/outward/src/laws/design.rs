//! Well-spread points of the unit cube, for integration within cells.
//!
//! Each coordinate of a cell's `count` points takes each of `count` equal strata once. The first
//! few coordinates form a rank-1 lattice and the others are shuffled. Every cell shifts the strata
//! in its own way, so the errors of different cells cancel. Nothing is stored: any point is
//! computed from its cell and its index.

use rand::Rng;
use rand_pcg::Pcg64Mcg;

const LATTICE_COLUMNS: usize = 4;

#[derive(Clone, Debug)]
pub(crate) struct Design {
    count: u64,
    multipliers: [u64; LATTICE_COLUMNS],
    seed: Option<u64>,
}

impl Design {
    /// `count` points a cell, from 1 to 2^31, for `dimension` coordinates that matter. They sit in
    /// the middle of their strata; with a seed, each is instead uniform on the cube.
    pub fn new(count: usize, dimension: usize, seed: Option<u64>) -> Self {
        let count = count as u64;
        let powers = |base: u64| {
            let square = base * base % count;
            [1, base, square, square * base % count]
        };
        let unevenness = |multipliers: &[u64; LATTICE_COLUMNS]| -> Option<u64> {
            let used = &multipliers[1..dimension.clamp(2, LATTICE_COLUMNS)];
            used.iter().map(|&multiplier| quotient_sum(multiplier, count)).sum()
        };
        let golden = (0.618_033_988_75 * count as f64) as u64;
        let candidates = (golden.saturating_sub(32)..count.min(golden + 32)).map(powers);
        let best = candidates.filter_map(|found| Some((unevenness(&found)?, found))).min();
        Self { count, multipliers: best.map_or([1; LATTICE_COLUMNS], |best| best.1), seed }
    }

    /// The coordinates of a cell's point, one a call, each strictly between 0 and 1.
    #[inline]
    pub fn point(&self, cell: usize, index: usize) -> impl FnMut() -> f64 {
        let key = mix(mix(self.seed.unwrap_or(0)) ^ cell as u64);
        let mut shifts = stream(key, u64::MAX);
        let mut jitter = self.seed.map(|_| stream(key, index as u64));
        let mut multipliers = self.multipliers.iter();
        let count = self.count;
        move || {
            let bits = shifts.next_u64();
            let base = match multipliers.next() {
                Some(multiplier) => index as u64 * multiplier,
                None => shuffle(index as u64, count, bits),
            };
            let stratum = (base + (((bits >> 32) * count) >> 32)) % count;
            let within = jitter.as_mut().map_or(0.5, uniform);
            ((stratum as f64 + within) / count as f64).min(1.0 - f64::EPSILON / 2.0)
        }
    }
}

/// One of many unrelated generators under a seed.
pub(crate) fn stream(seed: u64, index: u64) -> Pcg64Mcg {
    let high = mix(seed ^ mix(index));
    Pcg64Mcg::new(u128::from(high) << 64 | u128::from(mix(high ^ index)))
}

/// A uniform number strictly between 0 and 1.
pub(crate) fn uniform(rng: &mut impl Rng) -> f64 {
    ((rng.next_u64() >> 12) as i64 as f64 + 0.5) * f64::EPSILON
}

/// The output function of SplitMix64.
fn mix(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}

/// A permutation of `0..count` chosen by `key`: a bijection of the next power of two, repeated
/// until it falls in range.
fn shuffle(mut index: u64, count: u64, key: u64) -> u64 {
    let mask = count.next_power_of_two() - 1;
    let half = mask.count_ones().div_ceil(2);
    loop {
        for round in 0..3 {
            let key = key.rotate_right(21 * round);
            index = index.wrapping_add(key >> 11).wrapping_mul(key | 1) & mask;
            index ^= index >> half;
        }
        if index < count {
            return index;
        }
    }
}

/// The sum of the partial quotients of `multiplier / count`, which is small for an even lattice;
/// `None` if they share a factor.
fn quotient_sum(multiplier: u64, count: u64) -> Option<u64> {
    let (mut large, mut small, mut sum) = (count, multiplier, 0);
    while small > 0 {
        (sum, large, small) = (sum + large / small, small, large % small);
    }
    (large == 1).then_some(sum)
}
