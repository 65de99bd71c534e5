//! The tree of upper bounds on `<query, point> - price`.
//!
//! Prices are close to a convex function of the point, whose gradient is the query that the point
//! wins. So each child keeps a box, and a parabola along each axis whose sum no price in the box
//! falls below. Its bound is then a sum of one-dimensional maxima.

use std::ops::Range;

use super::{Frame, LEAF, MAX_TREE_DIMENSION};
use crate::cloud::Cloud;
use crate::lanes::{LANES, Lanes};

/// Far above the rounding in a rotation and a bound, and far too small to slow a search.
pub(super) const MARGIN: f64 = 256.0 * f64::EPSILON;
/// Enough levels for 33 million points.
pub(super) const MAX_DEPTH: usize = 7;
const _: () = assert!(LEAF * LANES.pow(MAX_DEPTH as u32) > crate::check::MAX_POINTS);
/// A parabola that bends too much loosens a bound more than one that bends too little.
const DAMPING: f64 = 0.75;
/// Anchors sampled to shape one child's parabolas.
const PICKS: usize = 8;

/// Eight children along one axis: the box from `low` to `high`, and `slope * t + bend * t^2`.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Axis {
    pub low: Lanes,
    pub high: Lanes,
    pub slope: Lanes,
    pub bend: Lanes,
    /// `1 / (2 * bend)`.
    pub stretch: Lanes,
}

#[derive(Debug)]
pub(super) struct Level {
    /// For each node, one entry an axis.
    pub axes: Vec<Axis>,
    /// For each node, the constant added to each child's parabolas; infinite for no child.
    pub bases: Vec<Lanes>,
}

#[derive(Debug)]
pub(super) struct Tree {
    pub frame: Frame,
    /// From the leaves' parents up.
    pub levels: Vec<Level>,
}

impl Tree {
    pub fn new<'a>(
        points: &Cloud,
        prices: &[f64],
        anchor: impl Fn(usize) -> &'a [f64],
        frame: &Frame,
    ) -> Self {
        let dimension = points.dimension;
        let reach = points.reach().max(f64::MIN_POSITIVE);
        let points = frame.rotated(points);
        let columns: Vec<Vec<f64>> =
            (0..dimension).map(|axis| points.rows().map(|row| row[axis]).collect()).collect();
        let mut levels = Vec::new();
        let mut residuals = Vec::new();
        let mut span = LEAF;
        while span < points.len() {
            let children = points.len().div_ceil(span);
            let mut level = Level {
                axes: vec![Axis::default(); children.div_ceil(LANES) * dimension],
                bases: vec![Lanes([f64::INFINITY; LANES]); children.div_ceil(LANES)],
            };
            for child in 0..children {
                let (node, lane) = (child / LANES, child % LANES);
                let slots = child * span..points.len().min((child + 1) * span);
                let picks = picks(&slots);
                let mut anchors = [[0.0; MAX_TREE_DIMENSION]; PICKS];
                for (rotated, slot) in anchors.iter_mut().zip(picks) {
                    frame.rotate(anchor(slot), &mut rotated[..dimension]);
                }
                residuals.clear();
                residuals.extend_from_slice(&prices[slots.clone()]);
                let mut size = 0.0;
                for (axis, column) in columns.iter().enumerate() {
                    let (middle, spread) = middle_and_spread(picks.map(|slot| column[slot]));
                    let (gradient, rise) = middle_and_spread(anchors.map(|anchor| anchor[axis]));
                    // The floor on the spread keeps a flat box from amplifying rounding.
                    let bend =
                        (DAMPING / 2.0 * rise / spread.max(1e-4 * reach)).clamp(1e-305, 1e305);
                    let slope = gradient - 2.0 * bend * middle;
                    let column = &column[slots.clone()];
                    for (residual, t) in residuals.iter_mut().zip(column) {
                        *residual -= t * (slope + bend * t);
                    }
                    size += reach * (slope.abs() + bend * reach);
                    let fields = &mut level.axes[node * dimension + axis];
                    (fields.low.0[lane], fields.high.0[lane]) =
                        (least(column, 1.0), -least(column, -1.0));
                    (fields.slope.0[lane], fields.bend.0[lane]) = (slope, bend);
                    fields.stretch.0[lane] = 0.5 / bend;
                }
                let base = least(&residuals, 1.0);
                level.bases[node].0[lane] = base - MARGIN * (base.abs() + size);
            }
            levels.push(level);
            span *= LANES;
        }
        Self { frame: frame.clone(), levels }
    }
}

fn picks(slots: &Range<usize>) -> [usize; PICKS] {
    std::array::from_fn(|pick| slots.start + (2 * pick + 1) * slots.len() / (2 * PICKS))
}

/// From the middle values alone: one outlier would otherwise loosen every bound above it.
fn middle_and_spread(mut values: [f64; PICKS]) -> (f64, f64) {
    values.sort_unstable_by(f64::total_cmp);
    let (lower, upper) = (values[1] + values[2], values[PICKS - 3] + values[PICKS - 2]);
    ((lower + upper + values[3] + values[4]) / 6.0, (upper - lower) / 2.0)
}

/// The least of `sign * value`, in independent chains so that it is not one long dependency.
fn least(values: &[f64], sign: f64) -> f64 {
    let smaller = |a: f64, b: f64| if b < a { b } else { a };
    let (blocks, rest) = values.as_chunks::<4>();
    let lanes = blocks.iter().fold([f64::INFINITY; 4], |lanes, block| {
        std::array::from_fn(|lane| smaller(lanes[lane], sign * block[lane]))
    });
    lanes.into_iter().chain(rest.iter().map(|value| sign * value)).fold(f64::INFINITY, smaller)
}
