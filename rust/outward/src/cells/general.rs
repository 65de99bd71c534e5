//! Cells in any dimension. Each question is whether some polyhedron is empty.

use ndarray::ArrayView2;
use outward_runtime::batch;

use super::walls::ROUNDING;
use super::{Cell, Diagram, Nearest, Walls};
use crate::Result;
use crate::cloud::dot;

/// A facet or an interior counts when it is this many times wider than its walls' doubt.
const CLEAR: f64 = 64.0;
/// Walls tried first in a proof that a cell is bounded.
const LIKELY_WALLS: usize = 1024;

/// Inequalities `<normal, x> <= level` with unit normals.
#[derive(Default)]
struct System {
    labels: Vec<u32>,
    normals: Vec<f64>,
    levels: Vec<f64>,
    doubts: Vec<f64>,
}

impl System {
    fn new(walls: &Walls, others: impl Iterator<Item = usize>) -> Self {
        let mut system = Self::default();
        for other in others {
            let length = walls.normal(other).map(|x| x * x).sum::<f64>().sqrt();
            if length > 0.0 {
                system.labels.push(other as u32);
                system.normals.extend(walls.normal(other).map(|x| x / length));
                system.levels.push(walls.level(other) / length);
                system.doubts.push(walls.doubt(other) / length);
            }
        }
        system
    }

    fn normal(&self, row: usize) -> &[f64] {
        let dimension = self.normals.len() / self.labels.len();
        &self.normals[row * dimension..][..dimension]
    }

    /// The nearest point to the origin that meets `rows` at the given levels, and `extra`.
    fn solve(
        &self,
        dimension: usize,
        rows: &[usize],
        level: impl Fn(usize) -> f64,
        extra: Option<(&[f64], f64)>,
    ) -> Result<Option<Vec<f64>>> {
        let mut nearest = Nearest::default();
        nearest.reset(dimension);
        for _ in 0..nearest.patience() {
            let point = nearest.point();
            let rounding = ROUNDING * point.iter().map(|x| x.abs()).sum::<f64>();
            let walls =
                rows.iter().map(|&row| (&self.normals[row * dimension..][..dimension], level(row)));
            let excesses = walls.chain(extra).map(|wall| (dot(wall.0, point) - wall.1, wall));
            match excesses.max_by(|a, b| a.0.total_cmp(&b.0)) {
                Some((excess, (normal, level))) if excess > rounding => {
                    if !nearest.impose(normal, level) {
                        return Ok(None);
                    }
                }
                _ => break,
            }
            if rows.len() * dimension > 50_000 {
                batch::checkpoint()?;
            }
        }
        Ok(Some(nearest.point().to_vec()))
    }

    fn rows(&self) -> Vec<usize> {
        (0..self.labels.len()).collect()
    }
}

impl Diagram {
    pub(super) fn general_cell(&self, walls: &Walls) -> Result<Cell> {
        let system = System::new(walls, 0..walls.potential.len());
        let deep = self.deep_point(walls)?;
        let has_interior = deep.is_some();
        let point = deep.unwrap_or_else(|| self.source_in(walls));
        let bounded = self.is_bounded(walls)?;
        let known = if bounded { None } else { Some(f64::INFINITY) };
        Ok(Cell {
            label: walls.label,
            neighbours: self.facets(&system, &point)?,
            bounded,
            has_interior,
            point: walls.in_source_units(&point),
            vertices: Vec::new(),
            rays: Vec::new(),
            faces: Default::default(),
            volume: if has_interior { known } else { Some(0.0) },
        })
    }

    /// The centre of a ball in the cell, measured from the potential's origin. The ball is as
    /// wide as a typical source is far, or else at least a quarter as wide as any.
    pub(super) fn deep_point(&self, walls: &Walls) -> Result<Option<Vec<f64>>> {
        let system = System::new(walls, 0..walls.potential.len());
        let rows = system.rows();
        let ball = |radius: f64| {
            let level = |row: usize| system.levels[row] - CLEAR * system.doubts[row] - radius;
            system.solve(walls.dimension, &rows, level, None)
        };
        let least = CLEAR * ROUNDING * self.scale;
        let Some(thinnest) = ball(least)? else { return Ok(None) };
        let mut radius = self.scale;
        while radius > least {
            if let Some(point) = ball(radius)? {
                return Ok(Some(point));
            }
            radius /= 4.0;
        }
        Ok(Some(thinnest))
    }

    /// A source that lies in the cell, measured from the potential's origin.
    fn source_in(&self, walls: &Walls) -> Vec<f64> {
        let transport = &self.transport;
        let child = || (0..=transport.n()).find(|&k| transport.parent(k) == Some(walls.label));
        let row = transport.occupant(walls.label).or_else(|| transport.occupant(child()?));
        let source = transport.source();
        let row = source.row(row.expect("the tree of moves reaches every label"));
        row.iter().zip(walls.potential.origin()).map(|(z, origin)| z - origin).collect()
    }

    /// Keeps each wall, nearest first, that those kept so far do not imply; then drops each that
    /// the rest imply. So a program has about as many rows as there are facets.
    fn facets(&self, system: &System, point: &[f64]) -> Result<Vec<u32>> {
        let slack = |row: usize| system.levels[row] - dot(system.normal(row), point);
        let slacks: Vec<f64> = (0..system.labels.len()).map(slack).collect();
        let cuts = |row: usize, others: &[usize]| -> Result<bool> {
            batch::checkpoint()?;
            let reversed: Vec<f64> = system.normal(row).iter().map(|x| -x).collect();
            let margin = CLEAR * (system.doubts[row] + CLEAR * ROUNDING * self.scale);
            let beyond = Some((&reversed[..], -slacks[row] - margin));
            Ok(system.solve(point.len(), others, |row| slacks[row].max(0.0), beyond)?.is_some())
        };
        let mut order = system.rows();
        order.sort_by(|&a, &b| slacks[a].total_cmp(&slacks[b]));
        let mut kept = Vec::new();
        for row in order {
            if cuts(row, &kept)? {
                kept.push(row);
            }
        }
        for position in (0..kept.len()).rev() {
            let row = kept.swap_remove(position);
            if cuts(row, &kept)? {
                kept.push(row);
            }
        }
        kept.sort_unstable();
        Ok(kept.into_iter().map(|row| system.labels[row]).collect())
    }

    /// A cell is unbounded when its slope is on the hull of all slopes: when some direction
    /// leaves their middle behind and meets no wall.
    pub(crate) fn is_bounded(&self, walls: &Walls) -> Result<bool> {
        let Some(simplex) = &self.simplex else { return Ok(false) };
        let own = walls.slope(walls.label);
        let mut inward: Vec<f64> = self.middle.iter().zip(own).map(|(a, b)| a - b).collect();
        let length = dot(&inward, &inward).sqrt();
        let size = walls.normal(simplex[0] as usize).map(f64::abs).sum::<f64>();
        if length <= ROUNDING * size {
            return Ok(true);
        }
        inward.iter_mut().for_each(|x| *x /= length);
        let escapes = |system: System| -> Result<bool> {
            let away = Some((&inward[..], -1.0));
            Ok(system.solve(walls.dimension, &system.rows(), |_| 0.0, away)?.is_some())
        };
        // A reference's labels run outward, so the last ones enclose most of the rest.
        let count = walls.potential.len();
        let stride = (count / (8 * LIKELY_WALLS)).max(1);
        let likely = (0..count).rev().step_by(stride).take(LIKELY_WALLS);
        Ok(!(escapes(System::new(walls, likely))? && escapes(System::new(walls, 0..count))?))
    }
}

/// Labels whose slopes form a large simplex, chosen greedily, or `None` if all are flat.
pub(super) fn spanning_labels(slopes: ArrayView2<f64>) -> Result<Option<Vec<u32>>> {
    let dimension = slopes.ncols();
    if slopes.nrows() <= dimension {
        return Ok(None);
    }
    let last = slopes.nrows() - 1;
    let largest = slopes.fold(f64::MIN_POSITIVE, |most, x| most.max(x.abs()));
    let mut rest = (&slopes - &slopes.row(last)) / largest;
    let mut chosen = vec![last as u32];
    for _ in 0..dimension {
        batch::checkpoint()?;
        let heights = rest.outer_iter().map(|row| row.dot(&row)).enumerate();
        let (label, squared) = heights.max_by(|a, b| a.1.total_cmp(&b.1)).expect("some rows");
        if squared.sqrt() <= ROUNDING {
            return Ok(None);
        }
        let axis = &rest.row(label) / squared.sqrt();
        for mut row in rest.outer_iter_mut() {
            let along = row.dot(&axis);
            row.scaled_add(-along, &axis);
        }
        chosen.push(label as u32);
    }
    Ok(Some(chosen))
}
