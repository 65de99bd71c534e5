//! Exact names for points of a tree's box: integer coordinates, packed into one number.

use outward_runtime::{Error, Result, check};

use crate::interpolant::kernel::across;

/// One split evaluates `3^d` points and makes `4^d` corners, which sets this limit.
const MAX_DIMENSION: usize = 12;

/// A point's coordinates side by side, so that adding keys adds points.
pub(super) type Key = u128;

#[derive(Clone)]
pub struct Lattice {
    sides: Vec<(f64, f64)>,
    /// Coordinates run from 0 to `2^depth`, and so take `depth + 1` bits.
    depth: usize,
    /// The spacing of the lattice, as a share of a side.
    step: f64,
    /// The level past which doubles or keys could not tell a cell's points apart.
    pub(super) max_level: usize,
    /// The corners of the smallest cell at the origin.
    pub(super) corners: Vec<Key>,
}

impl Lattice {
    pub(super) fn new(lower: &[f64], upper: &[f64]) -> Result<Self> {
        let dimension = lower.len();
        crate::check_length("maxs", upper.len(), dimension)?;
        check::limit("the tree's dimension", dimension as u128, MAX_DIMENSION, "use a grid")?;
        let sides: Vec<_> = lower.iter().copied().zip(upper.iter().copied()).collect();
        if dimension == 0 || !sides.iter().all(|(from, to)| from < to && (to - from).is_finite()) {
            let reason =
                format!("must be finite with mins < maxs, but are {lower:?} and {upper:?}");
            return Err(Error::invalid("mins and maxs", reason));
        }
        let depth = (128 / dimension - 1).min(52);
        let halvings = sides.iter().map(|&(from, to)| {
            let largest = from.abs().max(to.abs());
            libm::log2((to - from) / (largest - largest.next_down())) as usize
        });
        let max_level = halvings.fold(depth, usize::min).saturating_sub(3);
        let step = 1.0 / (1u64 << depth) as f64;
        let mut lattice = Self { sides, depth, step, max_level, corners: vec![0] };
        for axis in (0..dimension).rev() {
            let unit = lattice.unit(axis);
            lattice.corners.extend(lattice.corners.clone().iter().map(|corner| corner + unit));
        }
        Ok(lattice)
    }

    pub(super) fn dimension(&self) -> usize {
        self.sides.len()
    }

    pub fn corner_count(&self) -> usize {
        self.corners.len()
    }

    pub fn bounds(&self) -> (Vec<f64>, Vec<f64>) {
        self.sides.iter().copied().unzip()
    }

    /// The level that every leaf reaches before any is judged: a few thousand points in all.
    pub(super) fn survey_level(&self) -> usize {
        let level = match self.dimension() {
            1 => 8,
            2 => 5,
            dimension => MAX_DIMENSION / dimension,
        };
        level.min(self.max_level)
    }

    /// The side of a cell at `level`, in coordinates.
    #[inline(always)]
    pub(super) fn width(&self, level: u8) -> u64 {
        1 << (self.depth - usize::from(level))
    }

    /// A cell's share of the box's volume.
    pub(super) fn volume(&self, level: u8) -> f64 {
        1.0 / (1u128 << (usize::from(level) * self.dimension())) as f64
    }

    pub(super) fn unit(&self, axis: usize) -> Key {
        1 << (axis * (self.depth + 1))
    }

    #[inline(always)]
    pub(super) fn coordinate(&self, key: Key, axis: usize) -> u64 {
        (key >> (axis * (self.depth + 1))) as u64 & ((2 << self.depth) - 1)
    }

    #[inline(always)]
    pub(super) fn position(&self, axis: usize, coordinate: u64) -> f64 {
        let (lower, upper) = self.sides[axis];
        let fraction = coordinate as i64 as f64 * self.step;
        if fraction < 1.0 { across(lower, upper, fraction) } else { upper }
    }

    pub(super) fn point(&self, key: Key) -> impl Iterator<Item = f64> {
        (0..self.dimension()).map(move |axis| self.position(axis, self.coordinate(key, axis)))
    }
}

/// Bits that depend on the whole key.
pub(super) fn scramble(key: Key) -> u64 {
    let fold = |a: u64, b: u64| {
        let product = u128::from(a) * u128::from(b);
        (product >> 64) as u64 ^ product as u64
    };
    let halves =
        fold(key as u64 ^ 0x243f_6a88_85a3_08d3, (key >> 64) as u64 ^ 0x1319_8a2e_0370_7345);
    fold(halves, 0x9e37_79b9_7f4a_7c15)
}

/// Hashes keys several times faster than the default hasher does.
#[derive(Default)]
pub(super) struct KeyHasher(u64);

impl std::hash::Hasher for KeyHasher {
    fn write(&mut self, _: &[u8]) {
        unreachable!("only keys are hashed")
    }

    fn write_u128(&mut self, key: Key) {
        self.0 = scramble(key);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
