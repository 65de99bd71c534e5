//! How far a cell reaches in a direction, proved by showing that nothing lies beyond a plane.

use super::Ellipsoid;
use crate::Transport;
use crate::cells::{Nearest, Walls};
use crate::cloud::dot;

/// A halfspace, as a normal and a level.
pub(super) type Side = (Vec<f64>, f64);

/// Measures, in the radii of one ellipsoid, how near its centre a cell comes beyond a plane.
pub(super) struct Probe<'a> {
    transport: &'a Transport,
    frame: &'a Ellipsoid,
    /// In the frame, being beyond the plane at `height` is `<facing, x> <= center_height - height`.
    facing: Vec<f64>,
    center_height: f64,
    nearest: Nearest,
    /// The last few walls of the last cell, which a search at another height would find again.
    known: (Option<usize>, Vec<f64>),
    point: Vec<f64>,
}

impl<'a> Probe<'a> {
    pub fn new(transport: &'a Transport, frame: &'a Ellipsoid, direction: &[f64]) -> Self {
        Self {
            transport,
            frame,
            facing: frame.pull_back(direction).map(|x| -x).collect(),
            center_height: dot(direction, frame.center()),
            nearest: Nearest::default(),
            known: (None, Vec::new()),
            point: Vec::new(),
        }
    }

    /// With no label, looks only where `<normal, z> <= level` for each of these.
    pub fn confine(&mut self, sides: &[Side]) {
        self.known = (None, Vec::new());
        for (normal, level) in sides {
            let level = level - dot(normal, self.frame.center());
            self.known.1.extend(self.frame.pull_back(normal).chain([level]));
        }
    }

    /// Where the last distance was reached.
    pub fn nearest_point(&self) -> Vec<f64> {
        let mut point = self.nearest.point().to_vec();
        self.frame.place(&mut point);
        point
    }

    /// A lower bound on the radius of any point of the cell, or with no `label` of any point at
    /// all, that is at least this high. It is exact unless it is above `enough`.
    pub fn distance(&mut self, label: Option<usize>, height: f64, enough: f64) -> f64 {
        let (side, level) = (self.facing.len(), self.center_height - height);
        self.nearest.reset(side);
        if !self.nearest.impose(&self.facing, level) {
            return f64::INFINITY;
        }
        let radius = |nearest: &Nearest| dot(nearest.point(), nearest.point()).sqrt();
        if std::mem::replace(&mut self.known.0, label) != label {
            self.known.1.clear();
        }
        let walls = label.map(|label| Walls::new(self.transport.potential(), label));
        for _ in 0..self.nearest.patience() {
            if radius(&self.nearest) > 1.000_001 * enough {
                break;
            }
            let point = self.nearest.point();
            let is_broken = |normal: &[f64], level: f64| {
                let size: f64 = normal.iter().zip(point).map(|(a, b)| (a * b).abs()).sum();
                dot(normal, point) - level > 1e-10 * size
            };
            let known = self.known.1.chunks_exact(side + 1).map(|wall| (&wall[..side], wall[side]));
            let mut walls_so_far = [(&self.facing[..], level)].into_iter().chain(known);
            if let Some((normal, level)) =
                walls_so_far.find(|&(normal, level)| is_broken(normal, level))
            {
                if !self.nearest.impose(normal, level) {
                    return f64::INFINITY;
                }
                continue;
            }
            drop(walls_so_far);
            let Some(walls) = &walls else { break };
            self.point.clear();
            self.point.extend(point);
            self.frame.place(&mut self.point);
            let Some(rival) = walls.rival(&self.point) else { break };
            self.point.clear();
            self.point.extend(walls.normal(rival));
            let shifts =
                self.frame.center().iter().zip(walls.potential.origin()).map(|(c, o)| c - o);
            let shift: f64 = shifts.zip(&self.point).map(|(shift, normal)| shift * normal).sum();
            let (start, level) =
                (self.known.1.len(), walls.level(rival) + walls.doubt(rival) - shift);
            self.known.1.extend(self.frame.pull_back(&self.point).chain([level]));
            if !is_broken(&self.known.1[start..][..side], level) {
                break;
            }
        }
        radius(&self.nearest)
    }
}

/// The least height from `low` up at which nothing `reaches_past`, to within `step` and never
/// below it. Nothing reaches past `high`.
pub(super) fn raise(
    mut low: f64,
    mut high: f64,
    step: f64,
    mut reaches_past: impl FnMut(f64) -> bool,
) -> f64 {
    if !reaches_past(low) {
        return low;
    }
    // Most rises are small, so strides grow from the bottom.
    let mut stride = step;
    while high - low > 1.5 * step {
        let middle = low + stride.min((high - low) / 2.0);
        if !(low < middle && middle < high) {
            break;
        }
        *(if reaches_past(middle) { &mut low } else { &mut high }) = middle;
        stride *= 4.0;
    }
    high
}
