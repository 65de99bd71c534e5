//! One polynomial piece of the quantile function.

use std::ops::{Add, Mul};

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, u64x8};

/// Offsets into a piece lose these low bits, so that two distinct offsets differ by more than a
/// steady polynomial's rounding. That is what keeps `ppf` from ever stepping back.
const DROPPED_BITS: u32 = 6;
/// The relative error in an offset that dropping them costs.
pub(super) const OFFSET_ERROR: f64 = f64::EPSILON * (1 << DROPPED_BITS) as f64;

/// A point of the CDF. Derivatives that are not known are NaN.
#[derive(Clone, Copy, Debug)]
pub(super) struct Knot {
    pub x: f64,
    pub u: f64,
    pub pdf: f64,
    pub dpdf: f64,
}

/// A polynomial in `t` that rises from 0 to 1 as `t` does.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub order: usize,
    /// Of `t` to `t^5`.
    coefficients: [f64; 5],
    /// A lower bound on the slope: the least Bernstein coefficient of the derivative.
    pub least_slope: f64,
}

impl Shape {
    /// The Hermite interpolant of the highest order that the knots allow and that is steady.
    pub fn between(left: &Knot, right: &Knot) -> Self {
        let (width, mass) = (right.x - left.x, right.u - left.u);
        let [(s0, b0), (s1, b1)] = [left, right].map(|knot| {
            let slope = mass / (knot.pdf * width);
            (slope, -knot.dpdf / knot.pdf * width * slope * slope)
        });
        let quintic = || {
            let coefficients = [
                s0,
                0.5 * b0,
                10.0 - 6.0 * s0 - 4.0 * s1 - 1.5 * b0 + 0.5 * b1,
                -15.0 + 8.0 * s0 + 7.0 * s1 + 1.5 * b0 - b1,
                6.0 - 3.0 * (s0 + s1) - 0.5 * (b0 - b1),
            ];
            let middle = 5.0 - 2.0 * (s0 + s1) - 0.25 * (b0 - b1);
            Self::steady(5, coefficients, &[s0, s0 + 0.25 * b0, middle, s1 - 0.25 * b1, s1])
        };
        let cubic = || {
            let coefficients = [s0, 3.0 - 2.0 * s0 - s1, s0 + s1 - 2.0, 0.0, 0.0];
            Self::steady(3, coefficients, &[s0, 3.0 - s0 - s1, s1])
        };
        let linear = Self { order: 1, coefficients: [1.0, 0.0, 0.0, 0.0, 0.0], least_slope: 1.0 };
        quintic().or_else(cubic).unwrap_or(linear)
    }

    /// Accepts a polynomial whose rise over one step of the offset outweighs Horner's rounding.
    fn steady(order: usize, coefficients: [f64; 5], slopes: &[f64]) -> Option<Self> {
        let least_slope = slopes.iter().copied().fold(1.0, f64::min);
        let roundings = coefficients.iter().zip([1.0, 3.0, 5.0, 7.0, 9.0]);
        let rounding: f64 = roundings.map(|(term, count)| term.abs() * count).sum();
        let step = f64::from(1 << DROPPED_BITS) - 4.0;
        (2.0 * rounding < step * least_slope).then_some(Self { order, coefficients, least_slope })
    }

    pub fn at(&self, t: f64) -> f64 {
        horner(&self.coefficients, t)
    }

    pub fn slope_at(&self, t: f64) -> f64 {
        let [c1, c2, c3, c4, c5] = self.coefficients;
        c1 + t * (2.0 * c2 + t * (3.0 * c3 + t * (4.0 * c4 + t * 5.0 * c5)))
    }
}

#[inline(always)]
fn horner<T: Copy + Add<Output = T> + Mul<Output = T>>(&[c1, c2, c3, c4, c5]: &[T; 5], t: T) -> T {
    t * (c1 + t * (c2 + t * (c3 + t * (c4 + t * c5))))
}

/// A shape in its place, filling one cache line.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, align(64))]
pub(super) struct Piece {
    /// The first level that the piece answers for.
    pub start: f64,
    inverse_mass: f64,
    pub first_quantile: f64,
    coefficients: [f64; 5],
}

impl Piece {
    pub fn constant(start: f64, quantile: f64) -> Self {
        Self { start, inverse_mass: 0.0, first_quantile: quantile, coefficients: [0.0; 5] }
    }

    pub fn new(left: &Knot, right: &Knot, shape: &Shape) -> Self {
        let mut piece = Self {
            start: left.u,
            inverse_mass: 1.0 / (right.u - left.u),
            first_quantile: left.x,
            coefficients: shape.coefficients.map(|term| term * (right.x - left.x)),
        };
        // Rounding must not carry the end of this piece past the start of the next.
        let mut shrink = f64::EPSILON;
        while piece.at(right.u) > right.x {
            piece.inverse_mass *= 1.0 - shrink;
            shrink *= 2.0;
        }
        piece
    }

    #[inline(always)]
    pub fn at(&self, u: f64) -> f64 {
        let offset = f64::from_bits((u - self.start).to_bits() & (u64::MAX << DROPPED_BITS));
        self.first_quantile + horner(&self.coefficients, offset * self.inverse_mass)
    }

    /// Replaces eight levels by their pieces' [`Self::at`], bit for bit.
    #[inline(always)]
    pub fn each_at<S: Simd>(simd: S, pieces: &[Self], indices: &[u32; 8], levels: &mut [f64; 8]) {
        // Loading whole pieces and transposing them is much faster than gathering each field.
        let mut rows = [f64x8::splat(simd, 0.0); 8];
        for (row, &index) in rows.iter_mut().zip(indices) {
            *row = f64x8::load_array(simd, pieces[index as usize].fields());
        }
        for _ in 0..3 {
            let before = rows;
            for row in 0..4 {
                (rows[2 * row], rows[2 * row + 1]) = before[row].interleave(before[row + 4]);
            }
        }
        let [start, inverse_mass, first_quantile, coefficients @ ..] = rows;
        let offset = (f64x8::load_array(simd, *levels) - start).to_bits();
        let offset = f64x8::from_bits(offset & u64x8::splat(simd, u64::MAX << DROPPED_BITS));
        *levels = (first_quantile + horner(&coefficients, offset * inverse_mass)).to_array();
    }

    #[inline(always)]
    pub fn fields(&self) -> [f64; 8] {
        let [c1, c2, c3, c4, c5] = self.coefficients;
        [self.start, self.inverse_mass, self.first_quantile, c1, c2, c3, c4, c5]
    }
}
