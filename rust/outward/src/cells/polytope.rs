//! Clipping one cell out of space, for up to three coordinates.
//!
//! A *corner* is a vertex, or a ray, which is a vertex on the plane at infinity. Every corner
//! names exactly `d` planes, and two corners that share all but one are joined by an edge. A wall
//! that passes through a corner, to within rounding, keeps it; new corners there are exact copies,
//! merged at the end. So degenerate vertices need no case of their own.

use super::walls::ROUNDING;
use super::{Cell, Diagram, Walls};

/// Unused coordinates are zero.
pub(super) type Point = [f64; 3];

/// The index of the plane at infinity.
pub(super) const INFINITY: u32 = 0;
/// Fills the unused places among a corner's planes.
pub(super) const UNUSED: u32 = u32::MAX;
/// Planes whose unit normals span at least this volume fix a vertex better than its edge does.
const WELL_POSED: f64 = 1e-4;
/// A tie among more labels than this is worth remembering for the next cell.
const LARGE_TIE: usize = 16;

#[derive(Clone, Copy, Default)]
pub(super) struct Plane {
    pub label: u32,
    normal: Point,
    level: f64,
    doubt: f64,
    /// How far rounding in the slopes may have turned the normal.
    tilt: f64,
}

impl Plane {
    fn new(walls: &Walls, other: usize) -> Self {
        let mut normal = [0.0; 3];
        normal.iter_mut().zip(walls.normal(other)).for_each(|(slot, x)| *slot = x);
        let size: f64 =
            walls.slope(other).iter().chain(walls.slope(walls.label)).map(|x| x.abs()).sum();
        let (level, doubt) = (walls.level(other), walls.doubt(other));
        Self { label: other as u32, normal, level, doubt, tilt: ROUNDING * size }
    }

    /// How far a corner is outside; exactly zero if it is on the plane to within rounding.
    #[inline]
    pub fn excess(&self, at: &Point, finite: bool) -> f64 {
        let [x, y, z]: Point = std::array::from_fn(|axis| self.normal[axis] * at[axis]);
        let (excess, doubt) = match finite {
            true => (x + y + z - self.level, self.doubt + ROUNDING * (x.abs() + y.abs() + z.abs())),
            false => (x + y + z, self.tilt),
        };
        if excess.abs() <= doubt { 0.0 } else { excess }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Corner {
    /// Measured from the potential's origin; a unit direction for a ray.
    pub at: Point,
    pub finite: bool,
    /// Indices of planes, in no order, with [`UNUSED`] last.
    pub planes: [u32; 3],
    /// Whether the corner is known to be in the cell.
    settled: bool,
}

/// A polytope that shrinks to a cell, with what one cell can pass on to the next.
#[derive(Default)]
pub(super) struct Clipper {
    pub planes: Vec<Plane>,
    pub corners: Vec<Corner>,
    excesses: Vec<f64>,
    /// The last cell's label, and its neighbours'.
    last: Option<(usize, Vec<u32>)>,
    /// A point at which many labels tie, and those labels.
    tie: (Point, Vec<u32>),
}

impl Clipper {
    pub fn cell(&mut self, diagram: &Diagram, simplex: &[u32], walls: &Walls) -> Cell {
        self.start(simplex, walls);
        // Consecutive labels have adjacent targets, and so do their neighbours.
        let (last, mut guesses) = self.last.take().unwrap_or((walls.label, Vec::new()));
        let shift = (walls.label as u32).wrapping_sub(last as u32);
        guesses.iter_mut().for_each(|guess| *guess = guess.wrapping_add(shift));
        guesses.extend(diagram.transport.parent(walls.label).map(|parent| parent as u32));
        for &guess in guesses.iter().filter(|&&guess| (guess as usize) < walls.potential.len()) {
            self.clip(Plane::new(walls, guess as usize), walls.dimension);
        }
        while let Some(index) = self.corners.iter().rposition(|corner| !corner.settled) {
            match self.broken_wall(index, diagram.horizon, walls) {
                Some(plane) if self.clip(plane, walls.dimension) => {}
                _ => self.corners[index].settled = true,
            }
        }
        let cell = self.shape(walls, diagram.scale);
        guesses.clone_from(&cell.neighbours);
        self.last = Some((walls.label, guesses));
        cell
    }

    /// Whether `at` is on all the planes of `corner`, and so is the same place.
    pub fn meets(&self, corner: &Corner, at: &Point) -> bool {
        let mut planes = corner.planes.iter().filter_map(|&plane| self.planes.get(plane as usize));
        planes.all(|plane| plane.excess(at, corner.finite) == 0.0)
    }

    /// Starts from the cone of the `d` walls, among the simplex's, that are furthest from flat.
    fn start(&mut self, simplex: &[u32], walls: &Walls) {
        let dimension = walls.dimension;
        let all: smallvec::SmallVec<Plane, 4> =
            simplex.iter().map(|&other| Plane::new(walls, other as usize)).collect();
        let without = |left_out: usize| {
            let pick = |row: usize| &all[row + usize::from(row >= left_out)];
            System::new(dimension, pick)
        };
        let volume = |left_out| without(left_out).determinant.abs();
        let left_out =
            (0..=dimension).max_by(|&a, &b| volume(a).total_cmp(&volume(b))).unwrap_or(0);
        let system = without(left_out);
        self.planes.clear();
        self.planes.push(Plane::default());
        self.planes.extend(all[..left_out].iter().chain(&all[left_out + 1..]));
        let planes = std::array::from_fn(|i| if i < dimension { i as u32 + 1 } else { UNUSED });
        let apex = Corner { at: system.solution(), finite: true, planes, settled: false };
        self.corners.clear();
        self.corners.push(apex);
        for row in 0..dimension {
            let at = unit(system.cofactors[row].map(|x| -x / system.determinant));
            let mut ray = Corner { at, finite: false, ..apex };
            ray.planes[row] = INFINITY;
            self.corners.push(ray);
        }
    }

    /// The wall of the label that is best at a corner, unless this cell's is as good.
    fn broken_wall(&mut self, index: usize, horizon: f64, walls: &Walls) -> Option<Plane> {
        let (corner, own) = (self.corners[index], walls.label as u32);
        let (tied_at, tied) = &self.tie;
        if corner.finite && tied.binary_search(&own).is_ok() && self.meets(&corner, tied_at) {
            return None;
        }
        let mut point = corner.at.map(|y| if corner.finite { y } else { horizon * y });
        point.iter_mut().zip(walls.potential.origin()).for_each(|(y, origin)| *y += origin);
        let mut broken = None;
        walls.potential.for_each_optimal(&point[..walls.dimension], |_, labels: &[u32]| {
            if corner.finite && labels.len() > LARGE_TIE {
                self.tie = (corner.at, labels.to_vec());
            }
            if labels.binary_search(&own).is_err() {
                let fresh =
                    |other: &&u32| self.planes[1..].iter().all(|plane| plane.label != **other);
                let mut planes =
                    labels.iter().filter(fresh).map(|&k| Plane::new(walls, k as usize));
                broken = planes.find(|plane| plane.excess(&corner.at, corner.finite) > 0.0);
            }
        });
        broken
    }

    /// Cuts off the corners outside `plane`; false if that would change nothing, or leave nothing.
    fn clip(&mut self, plane: Plane, dimension: usize) -> bool {
        self.excesses.clear();
        self.excesses.extend(self.corners.iter().map(|c| plane.excess(&c.at, c.finite)));
        let mut pairs = self.corners.iter().zip(&self.excesses);
        if !self.excesses.iter().any(|&excess| excess > 0.0)
            || !pairs.any(|(corner, &excess)| corner.finite && excess <= 0.0 || excess < 0.0)
        {
            return false;
        }
        let (count, new) = (self.corners.len(), self.planes.len() as u32);
        self.planes.push(plane);
        for lost in 0..count {
            if self.excesses[lost] <= 0.0 {
                continue;
            }
            let [a, b, c] = self.corners[lost].planes;
            for kept in 0..count {
                let planes = self.corners[kept].planes;
                let shared = planes.map(|plane| (plane == a) | (plane == b) | (plane == c));
                if shared.map(u8::from).iter().sum::<u8>() == 2 && self.excesses[kept] <= 0.0 {
                    let planes = std::array::from_fn(|i| if shared[i] { planes[i] } else { new });
                    self.corners.push(self.crossing(lost, kept, planes, dimension));
                }
            }
        }
        let mut excesses = self.excesses.iter();
        self.corners.retain(|_| excesses.next().is_none_or(|&excess| excess <= 0.0));
        true
    }

    /// The corner where the newest plane crosses the edge from `lost` to `kept`.
    fn crossing(&self, lost: usize, kept: usize, planes: [u32; 3], dimension: usize) -> Corner {
        let (outside, inside) = (self.excesses[lost], -self.excesses[kept]);
        let (lost, kept) = (&self.corners[lost], &self.corners[kept]);
        if inside == 0.0 {
            return Corner { planes, ..*kept };
        }
        let finite = lost.finite || kept.finite;
        let total = match (lost.finite, kept.finite) {
            (true, false) => inside,
            (false, true) => outside,
            _ => inside + outside,
        };
        let (of_lost, of_kept) = (inside / total, outside / total);
        let mut at = std::array::from_fn(|i| of_lost * lost.at[i] + of_kept * kept.at[i]);
        if !finite {
            at = unit(at);
        } else {
            // An edge from far away has lost the digits that the planes still hold.
            let system = System::new(dimension, |row| &self.planes[planes[row] as usize]);
            if system.determinant.powi(2) > WELL_POSED * WELL_POSED * system.squared_size {
                at = system.solution();
            }
        }
        Corner { at, finite, planes, settled: false }
    }
}

/// The equations of `d` planes, padded to three.
struct System {
    cofactors: [Point; 3],
    levels: Point,
    determinant: f64,
    /// The product of the normals' squared lengths.
    squared_size: f64,
}

impl System {
    fn new<'a>(dimension: usize, plane: impl Fn(usize) -> &'a Plane) -> Self {
        let (mut rows, mut levels) =
            ([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]], [0.0; 3]);
        for row in 0..dimension {
            (rows[row], levels[row]) = (plane(row).normal, plane(row).level);
        }
        let cofactors = [cross(rows[1], rows[2]), cross(rows[2], rows[0]), cross(rows[0], rows[1])];
        let squared_size = rows.iter().map(|&row| inner(row, row)).product();
        Self { cofactors, levels, determinant: inner(rows[0], cofactors[0]), squared_size }
    }

    fn solution(&self) -> Point {
        let column = |axis: usize| self.cofactors.map(|cofactor| cofactor[axis]);
        std::array::from_fn(|axis| inner(column(axis), self.levels) / self.determinant)
    }
}

pub(super) fn cross(a: Point, b: Point) -> Point {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

pub(super) fn inner(a: Point, b: Point) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn unit(direction: Point) -> Point {
    let length = inner(direction, direction).sqrt();
    direction.map(|x| x / length)
}
