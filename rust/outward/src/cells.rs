//! The cells of a transport: for each label, the polyhedron of points at which it is optimal.
//!
//! A cell has one *wall* for every other label, and its facets are the walls that touch it. For
//! up to three coordinates a cell is clipped out by asking the potential's tree about each corner,
//! so the whole diagram takes near-linear time. Above that, facets come from small programs.

mod general;
mod nearest;
mod polytope;
mod shape;
mod walls;

use ndarray::{Array1, Array2, ArrayView2};
use outward_runtime::batch;

pub(crate) use nearest::Nearest;
pub(crate) use walls::Walls;

use crate::cloud::dot;
use crate::{Result, Transport};

/// The most coordinates for which cells have vertices, rays and exact volumes.
pub const MAX_VERTEX_DIMENSION: usize = 3;
/// Cells built in a row by one thread, each starting from the neighbours of the last.
const RUN: usize = 128;

/// One closed cell, in the units of the source.
///
/// ```
/// use outward::{Target, cells::Diagram};
/// let transport = outward::fit(ndarray::array![[1.0], [4.0]].view(), Target::Default)?;
/// let cell = Diagram::new(&transport)?.cell(1)?;
/// assert!(cell.bounded() && cell.neighbours() == [0, 2]);
/// assert!((cell.volume().unwrap() - 3.0).abs() < 1e-12);
/// # Ok::<(), outward::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Cell {
    label: usize,
    neighbours: Vec<u32>,
    bounded: bool,
    has_interior: bool,
    point: Vec<f64>,
    vertices: Vec<f64>,
    rays: Vec<f64>,
    /// The corners of every facet in turn, and where each facet's corners end.
    faces: (Vec<u32>, Vec<u32>),
    volume: Option<f64>,
}

impl Cell {
    /// The label that is optimal throughout the cell.
    pub fn label(&self) -> usize {
        self.label
    }

    /// The label across each facet, ascending. Their walls define the cell, and if it has an
    /// interior none can be left out.
    pub fn neighbours(&self) -> &[u32] {
        &self.neighbours
    }

    /// The facets as `normals @ z <= limits`, one row a neighbour, given the cell's `transport`.
    pub fn halfspaces(&self, transport: &Transport) -> (Array2<f64>, Array1<f64>) {
        let walls = Walls::new(transport.potential(), self.label);
        let others = || self.neighbours.iter().map(|&other| other as usize);
        let normals: Vec<f64> = others().flat_map(|other| walls.normal(other)).collect();
        let normals = self.rows(&normals).to_owned();
        let levels: Array1<f64> = others().map(|other| walls.level(other)).collect();
        let limits = levels + normals.dot(&ndarray::aview1(walls.potential.origin()));
        (normals, limits)
    }

    /// Whether some box holds the cell.
    pub fn bounded(&self) -> bool {
        self.bounded
    }

    /// Whether the cell holds a ball wider than rounding. Tied scores leave cells that do not.
    pub fn has_interior(&self) -> bool {
        self.has_interior
    }

    /// A point well inside the cell; for a cell with no interior, a point of it.
    pub fn interior_point(&self) -> &[f64] {
        &self.point
    }

    /// The vertices, a row each; anticlockwise in the plane. There are none above three
    /// coordinates, or when the targets lie in a hyperplane, so that cells hold whole lines.
    pub fn vertices(&self) -> ArrayView2<'_, f64> {
        self.rows(&self.vertices)
    }

    /// The unit directions of the unbounded edges, given whenever the vertices are.
    pub fn rays(&self) -> ArrayView2<'_, f64> {
        self.rows(&self.rays)
    }

    /// For each neighbour, the corners of that facet in cyclic order, given whenever the vertices
    /// are. Corners count the vertices first and then the rays.
    pub fn faces(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        let (corners, ends) = &self.faces;
        let start = |face: usize| face.checked_sub(1).map_or(0, |last| ends[last] as usize);
        (0..ends.len()).map(move |face| &corners[start(face)..ends[face] as usize])
    }

    /// The exact volume: zero with no interior, infinite if unbounded, and otherwise known only
    /// for up to three coordinates.
    pub fn volume(&self) -> Option<f64> {
        self.volume
    }

    /// The greatest `<direction, z>` over the cell; infinite where that is not known.
    pub(crate) fn reach(&self, direction: &[f64]) -> f64 {
        let along = |rows: &[f64]| {
            let heights = rows.chunks_exact(direction.len()).map(|row| dot(row, direction));
            heights.fold(f64::NEG_INFINITY, f64::max)
        };
        if self.vertices.is_empty() || along(&self.rays) > 0.0 {
            return f64::INFINITY;
        }
        along(&self.vertices)
    }

    fn rows<'a>(&self, values: &'a [f64]) -> ArrayView2<'a, f64> {
        let dimension = self.point.len();
        ArrayView2::from_shape((values.len() / dimension, dimension), values).expect("whole rows")
    }
}

/// All the cells of a transport, each built when it is asked for.
///
/// ```
/// use outward::{Target, cells::Diagram};
/// let source = ndarray::array![[0.0, 0.1], [1.0, 0.3], [-0.4, 1.0], [0.2, -1.0], [-1.0, -0.5]];
/// let diagram = Diagram::new(&outward::fit(source.view(), Target::Default)?)?;
/// let cells = diagram.cells()?;
/// assert_eq!(cells.len(), 6);
/// assert!(cells.iter().all(|cell| cell.bounded() == cell.rays().is_empty()));
/// # Ok::<(), outward::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Diagram {
    transport: Transport,
    /// Labels whose targets form a large simplex; `None` if the targets lie in a hyperplane.
    simplex: Option<Vec<u32>>,
    /// The mean slope, which is strictly inside the slopes' hull when there is a simplex.
    middle: Vec<f64>,
    /// A typical source's distance from the potential's origin.
    scale: f64,
    /// A distance at which the offsets are lost in rounding, so a query there tests a ray.
    horizon: f64,
}

impl Diagram {
    /// Prepares for building cells, in linear time.
    pub fn new(transport: &Transport) -> Result<Self> {
        let (potential, source) = (transport.potential(), transport.source());
        let largest = |most: f64, value: f64| most.max(value.abs());
        let mut distances: Vec<f64> = (source.outer_iter())
            .map(|row| row.iter().zip(potential.origin()).map(|(z, o)| z - o).fold(0.0, largest))
            .filter(|&distance| distance > 0.0)
            .collect();
        let farthest = distances.iter().copied().fold(0.0, largest);
        let scale = match distances.len() {
            0 => 1.0,
            count => *distances.select_nth_unstable_by(count / 2, f64::total_cmp).1,
        };
        let middle = potential.slopes().mean_axis(ndarray::Axis(0)).expect("two or more labels");
        Ok(Self {
            transport: transport.clone(),
            simplex: general::spanning_labels(potential.slopes())?,
            middle: middle.to_vec(),
            scale,
            horizon: (1e15 * farthest.max(scale)).min(1e300),
        })
    }

    /// The transport whose cells these are.
    pub fn transport(&self) -> &Transport {
        &self.transport
    }

    /// Builds one cell.
    pub fn cell(&self, label: usize) -> Result<Cell> {
        self.transport.check_label(label)?;
        Ok(self.map(&[label as u32], |cell| cell)?.swap_remove(0))
    }

    /// Builds every cell, in the order of their labels.
    pub fn cells(&self) -> Result<Vec<Cell>> {
        self.map(&(0..=self.transport.n() as u32).collect::<Vec<_>>(), |cell| cell)
    }

    /// Builds the cells of `labels` on all threads, and keeps what `keep` makes of each.
    /// Consecutive labels are fastest.
    pub fn map<T: Send>(&self, labels: &[u32], keep: impl Fn(Cell) -> T + Sync) -> Result<Vec<T>> {
        labels.iter().try_for_each(|&label| self.transport.check_label(label as usize))?;
        let length = if self.has_vertices() { RUN } else { 1 };
        let runs = batch::map(labels.len().div_ceil(length), |run| {
            let mut clipper = polytope::Clipper::default();
            let build = |&label: &u32| {
                batch::checkpoint()?;
                let walls = Walls::new(self.transport.potential(), label as usize);
                Ok(keep(match &self.simplex {
                    Some(simplex) if self.has_vertices() => clipper.cell(self, simplex, &walls),
                    _ => self.general_cell(&walls)?,
                }))
            };
            labels[run * length..].iter().take(length).map(build).collect::<Result<Vec<T>>>()
        })?;
        Ok(runs.into_iter().flatten().collect())
    }

    /// A point well inside a cell, or `None` if it has no interior. Above three coordinates this
    /// is much cheaper than the whole cell.
    pub fn interior_point(&self, label: usize) -> Result<Option<Vec<f64>>> {
        self.transport.check_label(label)?;
        if self.has_vertices() {
            return self.cell(label).map(|cell| cell.has_interior.then_some(cell.point));
        }
        let walls = Walls::new(self.transport.potential(), label);
        Ok(self.deep_point(&walls)?.map(|point| walls.in_source_units(&point)))
    }

    /// Whether cells come with their vertices.
    pub(crate) fn has_vertices(&self) -> bool {
        self.simplex.is_some() && self.middle.len() <= MAX_VERTEX_DIMENSION
    }
}
