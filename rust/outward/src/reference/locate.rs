//! From a point of the ball to its cell.

use std::f64::consts::TAU;

use ndarray::ArrayView2;
use outward_runtime::check;

use super::Reference;
use crate::{Result, batch};

/// A point of the sphere may be this far out after rounding.
pub(crate) const RIM: f64 = 1.0 + 1e-13;

impl Reference {
    /// The label of the cell that holds each point, or `None` outside the unit ball.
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
        let cells = self.cells() as f64;
        if let [coordinate] = point {
            // As with labels, the lower of two intervals takes their common end.
            return Some(
                ((0.5 * (coordinate + 1.0) * cells).ceil() as usize).clamp(1, self.cells()) - 1,
            );
        }
        let shell = self.shell_of(((radius * cells) as usize).min(self.n()));
        let (mut label, mut split, mut rest) = (shell.first, shell.split, point);
        while split.cells > 1 {
            if let [x, y] = rest {
                let turns = libm::atan2(y + 0.0, x + 0.0) / TAU;
                let turns = if turns < 0.0 { turns + 1.0 } else { turns };
                return Some(label + ((turns * split.cells as f64) as usize).min(split.cells - 1));
            }
            let length = norm(rest);
            let height = if length > 0.0 { rest[0] / length } else { 0.0 };
            let above = split.pieces[1..].partition_point(|band| band.angle.heights()[0] <= height);
            let band = &split.pieces[above];
            (label, split, rest) = (label + band.first, band.rest.as_deref()?, &rest[1..]);
        }
        Some(label)
    }

    /// How far inside a cell a point is, by its nearest boundary: negative outside, and if the
    /// point is not finite.
    pub(crate) fn depth_in_cell(&self, point: &[f64], label: usize) -> f64 {
        let shell = self.shell_of(label);
        let [inner, outer] = self.radii(shell);
        let radius = if let [coordinate] = point { *coordinate } else { norm(point) };
        if !radius.is_finite() {
            return f64::NEG_INFINITY;
        }
        let mut depth = (radius - inner).min(outer - radius);
        for (column, (split, piece)) in shell.split.path(label - shell.first).enumerate() {
            if split.cells > 1 {
                let rest = &point[column + 1..];
                let across = if let [last] = rest { *last } else { norm(rest) };
                depth = depth.min(piece.angle.depth([point[column], across]));
            }
        }
        depth
    }
}

/// The Euclidean norm, also where the squares underflow.
pub(crate) fn norm(point: &[f64]) -> f64 {
    let square: f64 = point.iter().map(|value| value * value).sum();
    if square > 1e-280 || square.is_nan() {
        square.sqrt()
    } else {
        point.iter().fold(0.0, |a, &b| libm::hypot(a, b))
    }
}
