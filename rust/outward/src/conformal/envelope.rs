//! Sure bounds of a mixture's superlevel set along each row of a triangular factor, at a few
//! dozen multiplications an output.
//!
//! If shares sum to one, then wherever the density is at least `t` some component has at least its
//! share of `t`. So the set lies in a union of ellipsoids. Each side of each output gets its own
//! shares: those with which the ellipsoids all end at the same plane under the typical factor.

use ndarray::ArrayView2;

use super::frames::Frame;
use crate::mixture::Mixture;

/// Components evaluated together, so that each step is a vector operation.
const LANES: usize = 4;
/// The part of the shares that is dealt evenly, since no row has quite the typical factor.
const EVEN: f64 = 0.3;
/// Room for rounding, as a share of a radius.
const SLACK: f64 = 1e-9;

type Lanes = [f64; LANES];

#[derive(Debug)]
pub(super) struct Envelope(Vec<Block>);

#[derive(Debug)]
struct Block {
    centers: Vec<Lanes>,
    /// The factors, column by column.
    columns: Vec<Lanes>,
    /// For each output, the radii that bound it from below and from above. They are NaN, which
    /// `min` and `max` pass over, where a component never has its share.
    radii: Vec<[Lanes; 2]>,
}

impl Envelope {
    /// Bounds the points whose log density is at least `least`.
    pub fn new(base: &Mixture, least: f64, typical_factor: ArrayView2<f64>) -> Self {
        let (count, dimension) = (base.components(), base.dimension());
        let radii: Vec<[Vec<f64>; 2]> = (typical_factor.outer_iter())
            .map(|row| [-1.0, 1.0].map(|sign| radii(base, least, &row * sign)))
            .collect();
        let block = |first: usize| {
            let lanes = |value: &dyn Fn(usize) -> f64| -> Lanes {
                std::array::from_fn(|lane| value((first + lane).min(count - 1)))
            };
            let entry = |at| lanes(&|k| base.factors()[[k, at % dimension, at / dimension]]);
            Block {
                centers: (0..dimension).map(|axis| lanes(&|k| base.centers()[[k, axis]])).collect(),
                columns: (0..dimension * dimension).map(entry).collect(),
                radii: radii
                    .iter()
                    .map(|sides| [0, 1].map(|side| lanes(&|k| sides[side][k])))
                    .collect(),
            }
        };
        Self((0..count).step_by(LANES).map(block).collect())
    }

    /// The least and the greatest of one coordinate of `factor z` over the set.
    pub fn extent(&self, frame: Frame, axis: usize) -> [f64; 2] {
        let (direction, dimension) = (frame.factor_row(axis), frame.center.len());
        let (mut low, mut high) = (f64::INFINITY, f64::NEG_INFINITY);
        for block in &self.0 {
            let mut squares = [0.0; LANES];
            for column in 0..=axis {
                let part =
                    combine(&direction[column..], &block.columns[column * dimension + column..]);
                (0..LANES).for_each(|lane| squares[lane] += part[lane] * part[lane]);
            }
            let (middles, lengths) = (combine(direction, &block.centers), squares.map(f64::sqrt));
            let [below, above] = &block.radii[axis];
            for lane in 0..LANES {
                low = low.min(middles[lane] - below[lane] * lengths[lane]);
                high = high.max(middles[lane] + above[lane] * lengths[lane]);
            }
        }
        [low, high]
    }
}

#[inline]
fn combine(weights: &[f64], rows: &[Lanes]) -> Lanes {
    let mut sums = [0.0; LANES];
    for (weight, row) in weights.iter().zip(rows) {
        (0..LANES).for_each(|lane| sums[lane] += weight * row[lane]);
    }
    sums
}

/// Each component's radius, under the shares that suit this direction.
fn radii(base: &Mixture, least: f64, direction: ndarray::Array1<f64>) -> Vec<f64> {
    let (count, freedom) = (base.components(), f64::from(base.freedom()));
    let exponent = (freedom + base.dimension() as f64) / 2.0;
    let middles = base.centers().dot(&direction);
    let lengths: Vec<f64> = base
        .factors()
        .outer_iter()
        .map(|factor| direction.dot(&factor).pow2().sum().sqrt())
        .collect();
    let peaks: Vec<f64> =
        (0..count).map(|k| base.weights()[k].ln() - base.log_determinant(k)).collect();
    // The most density that each component has beyond a plane, up to a common factor.
    let beyond = |plane: f64| {
        let radius = |k: usize| ((plane - middles[k]) / lengths[k]).max(0.0);
        let logs: Vec<f64> = (0..count)
            .map(|k| peaks[k] - exponent * (radius(k).powi(2) / freedom).ln_1p())
            .collect();
        let top = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        logs.iter().map(|log| (log - top).exp()).collect::<Vec<f64>>()
    };
    let radii_under = |masses: &[f64]| -> Vec<f64> {
        let total: f64 = masses.iter().sum();
        let share = |k: usize| EVEN / count as f64 + (1.0 - EVEN) * masses[k] / total;
        let radius = |k| base.radius_at(k, least + share(k).ln() - SLACK);
        (0..count).map(|k| radius(k).map_or(f64::NAN, |radius| radius * (1.0 + SLACK))).collect()
    };
    // Any shares give a sure bound; a few rounds settle on good ones.
    (0..4).fold(radii_under(&vec![1.0; count]), |radii, _| {
        let ends = (0..count).map(|k| middles[k] + radii[k] * lengths[k]);
        let plane = ends.fold(f64::NEG_INFINITY, f64::max);
        radii_under(&beyond(plane))
    })
}
