//! Where each row of a batch is drawn. Every row has its own generator, so that it is the same
//! however the rows are split.

use rand::RngExt;
use rand::distr::Open01;
use rand_pcg::Pcg64Mcg;

/// One row's cell, a share in (0, 1) of that cell's mass, and the rest of its randomness.
pub(super) struct Plan {
    pub label: usize,
    pub pick: f64,
    pub rng: Pcg64Mcg,
}

impl Plan {
    /// An independent draw from any of `cells`.
    #[inline]
    pub fn random(seed: u64, row: usize, cells: usize) -> Self {
        let mut rng = generator(seed, row);
        Self { label: rng.random_range(0..cells as u32) as usize, pick: rng.sample(Open01), rng }
    }

    /// A row of a set with `per_cell` equal strata in each cell: at the middle of its stratum,
    /// or anywhere in it.
    #[inline]
    pub fn stratified(seed: u64, row: usize, per_cell: usize, middle: bool) -> Self {
        let mut rng = generator(seed, row);
        let within = if middle { 0.5 } else { rng.sample(Open01) };
        let pick = ((row % per_cell) as f64 + within) / per_cell as f64;
        Self { label: row / per_cell, pick: pick.min(1f64.next_down()), rng }
    }
}

/// Seeds by SplitMix64, which can jump straight to any row.
#[inline]
fn generator(seed: u64, row: usize) -> Pcg64Mcg {
    let mut state = seed.wrapping_add((row as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    state = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let low = (state ^ state >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    Pcg64Mcg::new(u128::from(state) << 64 | u128::from(low ^ low >> 31))
}
