//! From a point of the ball to its cell.

use std::f64::consts::TAU;

use ndarray::ArrayView2;
use outward_runtime::check;

use super::Reference;
use super::partition::Split;
use crate::{Result, batch};

/// A unit vector may be this long after rounding.
const RIM: f64 = 1.0 + 8.0 * f64::EPSILON;

impl Reference {
    /// The label of the cell that holds each point, or `None` outside the unit ball.
    /// A cell owns its lower boundaries.
    pub fn locate(&self, points: ArrayView2<'_, f64>) -> Result<Vec<Option<u32>>> {
        let width = self.dimension();
        let points = check::points("point", &points, width)?;
        batch::map_rows(&points, width, 1, 20.0 + 3.0 * width as f64, |_, points, labels| {
            for (point, label) in points.chunks_exact(width).zip(labels) {
                *label = self.cell_of(point).map(|cell| cell as u32);
            }
            Ok(())
        })
    }

    pub(crate) fn cell_of(&self, point: &[f64]) -> Option<usize> {
        let radius = norm(point);
        if radius > RIM {
            return None;
        }
        let share = if point.len() == 1 { 0.5 * (point[0] + 1.0) } else { radius };
        let shell = self.shell_of(((share * self.cells() as f64) as usize).min(self.n()));
        let (mut label, mut split, mut rest) = (shell.first, shell.split, point);
        loop {
            match split {
                Split::Whole => return Some(label),
                Split::Arcs(arcs) => {
                    let turns = libm::atan2(rest[1] + 0.0, rest[0] + 0.0) / TAU;
                    let turns = if turns < 0.0 { turns + 1.0 } else { turns };
                    return Some(
                        label + ((turns * arcs.len() as f64) as usize).min(arcs.len() - 1),
                    );
                }
                Split::Bands(bands) => {
                    let length = norm(rest);
                    let height = if length > 0.0 { rest[0] / length } else { 0.0 };
                    let band = &bands[bands[1..].partition_point(|band| band.lower <= height)];
                    (label, split, rest) = (label + band.first, &band.rest, &rest[1..]);
                }
            }
        }
    }
}

/// The Euclidean norm, also where the squares underflow.
pub(crate) fn norm(point: &[f64]) -> f64 {
    let square: f64 = point.iter().map(|value| value * value).sum();
    if square > 1e-280 { square.sqrt() } else { point.iter().fold(0.0, |a, &b| libm::hypot(a, b)) }
}
