//! Choosing the law within one cell, above one dimension.

use nalgebra::DVector;
use ndarray::ArrayView2;
use outward_runtime::batch;
use outward_sampling::simplex::{Simplices, Tetrahedra, Triangles};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64Mcg;
use smallvec::SmallVec;

use super::frame::Frame;
use super::shapes::Filling;
use super::star::{Setting, Star};
use crate::Result;
use crate::cells::Cell;

/// A cell is cut into simplices only if the base's log density spans at most this over it...
const LOG_RANGE: f64 = 3.0;
/// ...and is at most this much higher at the middle than on average at the vertices.
const LOG_BULGE: f64 = 0.5;
/// Rounds of probing for walls; each about halves the room left around the cell.
const MAX_ROUNDS: usize = 60;
/// Probes are drawn this much wider than the frame, to reach the walls.
const PROBE_SPREAD: f64 = 1.3;

#[derive(Debug)]
pub(super) enum Shape {
    /// All the cell's mass is at its anchor.
    Atom,
    Triangles(Triangles),
    Tetrahedra(Tetrahedra),
    Star(Box<Star>),
}

/// The law of a cell whose facets and vertices are known.
pub(super) fn from_cell(filling: &Filling, cell: &Cell) -> Shape {
    let (setting, anchor) = (&filling.setting(cell.label()), filling.anchor(cell.label()));
    if !cell.has_interior() {
        return Shape::Atom;
    }
    let mesh = match anchor.len() {
        2 => interpolant(setting, cell, anchor).map(Shape::Triangles),
        _ => interpolant(setting, cell, anchor).map(Shape::Tetrahedra),
    };
    mesh.unwrap_or_else(|| {
        let mut frame = Frame::new(setting.base, &setting.walls, anchor);
        cell.neighbours().iter().for_each(|&label| frame.add(label));
        let fitted = frame.refine();
        star(setting, frame, fitted, cell.interior_point(), true)
    })
}

/// The base's linear interpolant on a fan of simplices around the cell's middle, if that is
/// close to the base.
fn interpolant<const V: usize>(
    setting: &Setting,
    cell: &Cell,
    anchor: &[f64],
) -> Option<Simplices<V>> {
    let middle = cell.vertices().nrows();
    if !cell.bounded() || middle == 0 {
        return None;
    }
    let mut points: SmallVec<f64, 128> = cell.vertices().iter().copied().collect();
    points.extend(cell.interior_point().iter().chain(anchor).copied());
    let mut logs: SmallVec<f64, 64> = std::iter::repeat_n(0.0, middle + 2).collect();
    setting.base.fill_log_density(&points, &mut logs);
    let top = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let bulge = logs[middle] - logs[..middle].iter().sum::<f64>() / middle as f64;
    if !(bulge <= LOG_BULGE && logs.iter().all(|log| top - log <= LOG_RANGE)) {
        return None;
    }
    let mut simplices: SmallVec<[u32; V], 64> = SmallVec::new();
    for face in cell.faces() {
        for rest in face[1..].windows(V - 2) {
            let mut corners = [middle as u32; V];
            corners[1] = face[0];
            corners[2..].copy_from_slice(rest);
            simplices.push(corners);
        }
    }
    logs.iter_mut().for_each(|log| *log = libm::exp(*log - top));
    let vertices = ArrayView2::from_shape((middle + 1, V - 1), &points).ok()?;
    Simplices::new(vertices, &logs[..=middle], &simplices).ok()
}

/// The law of a cell known only through the potential. Its nearest walls are found by labelling
/// points drawn from the frame, which then shrinks to fit them.
pub(super) fn by_probing(filling: &Filling, label: usize) -> Result<Shape> {
    let (setting, anchor) = (&filling.setting(label), filling.anchor(label));
    let (walls, dimension) = (&setting.walls, anchor.len());
    let mut frame = Frame::new(setting.base, walls, anchor);
    walls.potential.for_each_optimal(anchor, |_, labels| {
        labels.iter().take(4 * dimension).for_each(|&label| frame.add(label));
    });
    let mut rng = Pcg64Mcg::seed_from_u64(walls.label as u64);
    let mut standard = DVector::zeros(dimension);
    let mut fitted = false;
    for _ in 0..MAX_ROUNDS {
        batch::checkpoint()?;
        if !frame.refine() {
            break;
        }
        let mut probes = frame.center();
        for _ in 0..(4 + dimension).min(32) {
            standard.apply(|x| *x = rng.sample(StandardNormal));
            probes.extend(&frame.point(&standard, PROBE_SPREAD));
            probes.extend(&frame.point(&standard, -PROBE_SPREAD));
        }
        let (mut inside, mut clear) = (false, false);
        walls.potential.for_each_optimal(&probes, |row, labels| {
            if row == 0 {
                inside = labels.contains(&(walls.label as u32));
                clear = labels.len() == 1;
            }
            labels
                .iter()
                .take(if row == 0 { 4 * dimension } else { 2 })
                .for_each(|&label| frame.add(label));
        });
        fitted = inside && frame.strain() < 1.0;
        if fitted && clear {
            let center = frame.center();
            return Ok(star(setting, frame, true, &center, false));
        } else if fitted {
            break;
        }
    }
    Ok(match filling.diagram.interior_point(walls.label)? {
        Some(interior) => star(setting, frame, fitted, &interior, false),
        None => Shape::Atom,
    })
}

/// A star in the frame if it was `fitted`, or else in a ball around `interior`.
fn star(
    setting: &Setting,
    mut frame: Frame,
    fitted: bool,
    interior: &[f64],
    complete: bool,
) -> Shape {
    let build = |frame: &Frame, center| {
        let mut labels = frame.labels_by_distance();
        if !complete {
            labels.truncate(16 + 4 * interior.len());
        }
        Star::new(setting, center, &frame.axes(), &labels, complete)
    };
    let star = fitted.then(|| build(&frame, frame.center())).flatten().or_else(|| {
        frame.reset_around(interior);
        build(&frame, interior.to_vec())
    });
    star.map_or(Shape::Atom, |star| Shape::Star(Box::new(star)))
}
