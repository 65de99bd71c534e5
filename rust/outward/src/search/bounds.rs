//! The tree of upper bounds on `<query, point> - price`.
//!
//! Prices are close to a convex function of the point, whose slope is the query that the point
//! wins. So each child keeps a box (`centre`, `half`), a `slope` and the least `base` of
//! `price - <slope, point - centre>`, and none of its values passes
//! `<query, centre> + <|query - slope|, half> - base`.

use super::{Frame, LANES, LEAF, Lanes, MAX_TREE_DIMENSION};
use crate::cloud::{Cloud, absolute_sum};

/// Far above the rounding in a rotation and a bound, and far too small to slow a search.
pub(super) const MARGIN: f64 = 256.0 * f64::EPSILON;
/// Enough levels for `u32::MAX` points.
pub(super) const MAX_DEPTH: usize = 10;

#[derive(Debug)]
pub(super) struct Tree {
    pub frame: Frame,
    /// From the leaves' parents up. A node holds, for its eight children, the centre, half-width
    /// and slope along each axis, and then the base.
    pub levels: Vec<Vec<Lanes>>,
}

impl Tree {
    pub fn new<'a>(
        points: &Cloud,
        prices: &[f64],
        anchor: impl Fn(usize) -> &'a [f64],
        frame: &Frame,
    ) -> Self {
        let dimension = points.dimension;
        let reach = points.reach();
        let points = frame.rotated(points);
        let columns: Vec<Vec<f64>> =
            (0..dimension).map(|axis| points.rows().map(|row| row[axis]).collect()).collect();
        let mut empty = vec![Lanes([0.0; LANES]); 3 * dimension + 1];
        empty[3 * dimension] = Lanes([f64::INFINITY; LANES]);

        let mut levels = Vec::new();
        let mut residuals = Vec::new();
        let mut span = LEAF;
        while span < points.len() {
            let children = points.len().div_ceil(span);
            let mut nodes = empty.repeat(children.div_ceil(LANES));
            for child in 0..children {
                let slots = child * span..points.len().min((child + 1) * span);
                let slope = median_anchor(slots.clone(), &anchor, frame);
                let node = &mut nodes[child / LANES * empty.len()..];
                let mut set = |field: usize, value: f64| node[field].0[child % LANES] = value;
                residuals.clear();
                residuals.extend_from_slice(&prices[slots.clone()]);
                for (axis, column) in columns.iter().enumerate() {
                    let column = &column[slots.clone()];
                    let (low, high) = (least(column, 1.0), -least(column, -1.0));
                    let centre = (low + high) / 2.0;
                    for (residual, value) in residuals.iter_mut().zip(column) {
                        *residual -= slope[axis] * (value - centre);
                    }
                    set(3 * axis, centre);
                    set(3 * axis + 1, (high - low) / 2.0);
                    set(3 * axis + 2, slope[axis]);
                }
                let base = least(&residuals, 1.0);
                set(3 * dimension, base - MARGIN * (base.abs() + absolute_sum(&slope) * reach));
            }
            levels.push(nodes);
            span *= LANES;
        }
        Self { frame: frame.clone(), levels }
    }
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

/// A middling anchor of the slots. A mean would let one outlier loosen every bound above it.
fn median_anchor<'a>(
    slots: std::ops::Range<usize>,
    anchor: impl Fn(usize) -> &'a [f64],
    frame: &Frame,
) -> [f64; MAX_TREE_DIMENSION] {
    const PICKS: usize = 8;
    let mut picks = [[0.0; MAX_TREE_DIMENSION]; PICKS];
    let dimension = anchor(slots.start).len();
    for (pick, rotated) in picks.iter_mut().enumerate() {
        let slot = slots.start + (2 * pick + 1) * slots.len() / (2 * PICKS);
        frame.rotate(anchor(slot), &mut rotated[..dimension]);
    }
    let mut middle = [0.0; MAX_TREE_DIMENSION];
    for (axis, middle) in middle[..dimension].iter_mut().enumerate() {
        let mut values = picks.map(|pick| pick[axis]);
        values.sort_unstable_by(f64::total_cmp);
        *middle = values[2..PICKS - 2].iter().sum::<f64>() / (PICKS - 4) as f64;
    }
    middle
}
