//! A region made of cells, each cut where the base score passes that cell's limit.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Ellipsoid;
use super::disc::share_in_ball;
use super::ellipsoid::reach_of;
use super::probe::{Probe, Side, raise};
use super::ranking::Shaped;
use crate::cells::{Cell, Diagram};
use crate::cloud::{absolute_sum, dot};
use crate::{Result, batch};

/// How far a bound may overshoot, as a share of the cover's width.
const OVERSHOOT: f64 = 1e-3;
/// A component that adds this much less than a limit to the score, in nats, hardly matters.
const NEGLIGIBLE: f64 = 6.0;
/// How often the space beyond a plane may be halved, to part the components that meet it.
const MOST_HALVINGS: usize = 4;

#[derive(Debug)]
pub(super) struct Cut {
    score: Arc<Shaped>,
    /// Each label's threshold; empty when labels play no part.
    thresholds: Vec<f64>,
    /// Base scores up to the first are inside whatever the label, and above the second outside.
    sure: (f64, f64),
}

impl Cut {
    pub fn new(score: &Arc<Shaped>, rank: usize) -> Self {
        let at_root = score.moves.sorted()[rank - 1];
        let mut cut =
            Self { score: Arc::clone(score), thresholds: Vec::new(), sure: (at_root, at_root) };
        if !score.penalties.is_empty() {
            cut.thresholds = score.moves.thresholds(rank);
            let limits = (0..cut.thresholds.len()).map(|label| cut.limits(label));
            let widest = |a: (f64, f64), b: (f64, f64)| (a.0.min(b.0), a.1.max(b.1));
            cut.sure = limits.fold((f64::INFINITY, f64::NEG_INFINITY), widest);
        }
        cut
    }

    pub fn highest_limit(&self) -> f64 {
        self.sure.1
    }

    pub fn cover(&self) -> Vec<Ellipsoid> {
        self.score.base.cover(self.sure.1)
    }

    pub fn is_ellipsoid(&self) -> bool {
        self.thresholds.is_empty() && self.score.base.is_elliptical()
    }

    /// Tests flat rows, searching for the labels of only those that the base score leaves open.
    pub fn fill(&self, points: &[f64], inside: &mut [bool]) {
        let (dimension, (low, high)) = (self.score.transport.dimension(), self.sure);
        let mut scores: SmallVec<f64, 8> = std::iter::repeat_n(0.0, inside.len()).collect();
        self.score.base.fill(points, &mut scores);
        inside.iter_mut().zip(&scores).for_each(|(inside, &score)| *inside = score <= low);
        if self.thresholds.is_empty() {
            return;
        }
        let open: Vec<usize> =
            (0..inside.len()).filter(|&row| !inside[row] & (scores[row] <= high)).collect();
        let mut queries = Vec::with_capacity(open.len() * dimension);
        open.iter().for_each(|row| queries.extend(&points[row * dimension..][..dimension]));
        self.score.transport.potential().for_each_optimal(&queries, |index, labels| {
            let row = open[index];
            // The same sum as in the p-value, so that the two agree to the bit.
            let accepts =
                |label: usize| scores[row] + self.score.penalties[label] <= self.thresholds[label];
            inside[row] = labels.iter().any(|&label| accepts(label as usize));
        });
    }

    /// The volume of an ellipsoid, or of cells cut by intervals or ellipses.
    pub fn exact_volume(&self) -> Result<Option<f64>> {
        let (base, transport) = (&self.score.base, &self.score.transport);
        let frame = base.frames().swap_remove(0);
        let ball = |limit| base.radius(0, limit).map(|radius| frame.scaled(radius));
        let size = |ball: &Ellipsoid| libm::exp(ball.log_volume());
        if self.is_ellipsoid() {
            return Ok(Some(ball(self.sure.1).as_ref().map_or(0.0, size)));
        }
        if !base.is_elliptical() || transport.dimension() > 2 {
            return Ok(None);
        }
        let diagram = Diagram::new(transport)?;
        if !diagram.has_vertices() {
            return Ok(None);
        }
        let labels: Vec<u32> = (0..=transport.n() as u32).collect();
        let parts = diagram.map(&labels, |cell| {
            let ball = ball(self.limits(cell.label()).1).filter(|ball| size(ball) > 0.0);
            ball.map_or(0.0, |ball| size(&ball) * share_in_ball(&cell, &ball))
        })?;
        Ok(Some(parts.iter().sum()))
    }

    /// For each direction, a sure and close upper bound of `<direction, z>` over the region.
    pub fn reaches(&self, directions: &[Vec<f64>]) -> Result<Vec<f64>> {
        let (cover, transport) = (self.cover(), &self.score.transport);
        if self.is_ellipsoid() || cover.is_empty() {
            return Ok(directions.iter().map(|direction| reach_of(&cover, direction)).collect());
        }
        let mut cells = Vec::new();
        if !self.thresholds.is_empty()
            && transport.dimension() <= crate::cells::MAX_VERTEX_DIMENSION
        {
            cells = Diagram::new(transport)?.cells()?;
        }
        batch::map(directions.len(), |index| self.reach(&directions[index], &cover, &cells))
    }

    /// Raises a plane until no cell has a point of the region beyond it. `cells`, if known, rule
    /// most labels out by their vertices.
    fn reach(&self, direction: &[f64], cover: &[Ellipsoid], cells: &[Cell]) -> Result<f64> {
        let (transport, frames) = (&self.score.transport, self.score.base.frames());
        let backward: Vec<f64> = direction.iter().map(|x| -x).collect();
        let (bottom, top) = (-reach_of(cover, &backward), reach_of(cover, direction));
        let mut probes: Vec<Probe> =
            frames.iter().map(|frame| Probe::new(transport, frame, direction)).collect();
        let step = OVERSHOOT * (top - bottom);
        if self.thresholds.is_empty() {
            let reaches_past = |height| self.any_part_past(&mut probes, height, &[]);
            return Ok(raise(bottom, top, step, reaches_past));
        }
        // Taking first the cells that may reach furthest leaves little for the rest to do.
        let source = transport.source();
        let hint = |label: usize| match cells.get(label) {
            Some(cell) => cell.reach(direction),
            None => transport.occupant(label).map_or(bottom, |row| {
                dot(source.row(row).as_slice().expect("row-major"), direction)
            }),
        };
        let mut order: Vec<(f64, usize)> =
            (0..self.thresholds.len()).map(|label| (hint(label), label)).collect();
        order.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        let mut height = bottom;
        for (hint, label) in order {
            if height >= top || (!cells.is_empty() && hint + step <= height) {
                break;
            }
            batch::checkpoint()?;
            let reaches_past = |height| self.past(&mut probes, Some(label), height).is_some();
            height = raise(height, top, step, reaches_past);
        }
        Ok(height)
    }

    /// Unless the region surely has nothing beyond `height`, how much each component might matter
    /// there, from 0 to 1.
    fn past(&self, probes: &mut [Probe], label: Option<usize>, height: f64) -> Option<Vec<f64>> {
        let limit = label.map_or(self.sure.1, |label| self.limits(label).1);
        let far = limit + if probes.len() > 1 { NEGLIGIBLE } else { 0.0 };
        let enough = |part| self.score.base.radius(part, far).unwrap_or(0.0);
        let radii: SmallVec<f64, 12> = (probes.iter_mut().enumerate())
            .map(|(part, probe)| probe.distance(label, height, enough(part)))
            .collect();
        let nearness = |(part, radius): (usize, &f64)| (1.0 - radius / enough(part)).max(0.0);
        let possible = self.score.base.may_be_within(&radii, limit);
        possible.then(|| radii.iter().enumerate().map(nearness).collect())
    }

    /// [`Self::past`] adds up components that peak at different places. Cutting between two of
    /// them gives a closer bound on each side.
    fn any_part_past(&self, probes: &mut [Probe], height: f64, sides: &[Side]) -> bool {
        probes.iter_mut().for_each(|probe| probe.confine(sides));
        let Some(nearness) = self.past(probes, None, height) else { return false };
        if sides.len() == MOST_HALVINGS {
            return true;
        }
        let greatest = |value: &dyn Fn(usize) -> f64| {
            (0..probes.len()).max_by(|&a, &b| value(a).total_cmp(&value(b))).unwrap_or(0)
        };
        let first = probes[greatest(&|part| nearness[part])].nearest_point();
        let offset = |part: usize| -> Vec<f64> {
            probes[part].nearest_point().iter().zip(&first).map(|(a, b)| a - b).collect()
        };
        let normal = offset(greatest(&|part| nearness[part] * absolute_sum(&offset(part))));
        if !dot(&normal, &normal).is_normal() {
            return true;
        }
        let level = dot(&normal, &first) + dot(&normal, &normal) / 2.0;
        let opposite = (normal.iter().map(|x| -x).collect(), -level);
        [(normal, level), opposite]
            .into_iter()
            .any(|side| self.any_part_past(probes, height, &[sides, &[side]].concat()))
    }

    /// Base scores just below and just above the highest that a cell accepts.
    fn limits(&self, label: usize) -> (f64, f64) {
        let (threshold, penalty) = (self.thresholds[label], self.score.penalties[label]);
        let rounding = (4.0 * f64::EPSILON * (threshold.abs() + penalty)).min(f64::MAX);
        (threshold - penalty - rounding, threshold - penalty + rounding)
    }
}
