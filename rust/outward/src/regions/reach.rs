//! Sure bounds of a region in any direction, cheap enough to ask for every row of a table.
//!
//! A set's reach is convex and grows in proportion with the direction. So writing a direction as a
//! positive sum of others, whose reaches are known, bounds its own.

use smallvec::SmallVec;

use super::Ellipsoid;
use super::ellipsoid::reach_of;
use crate::Result;
use crate::cloud::dot;

/// Grid steps along an edge of the cube of directions, for one, two and three coordinates.
const STEPS: [usize; 3] = [1, 12, 6];

/// A region's support function, bounded from above.
///
/// ```
/// use outward::regions::{Ranking, Region};
/// let scores = ndarray::Array2::from_shape_fn((39, 2), |(i, j)| ((i * (j + 2)) as f64).sin());
/// let transport = outward::fit(scores.view(), outward::Target::Default)?;
/// let region = Ranking::new(&transport)?.region(0.9)?;
/// let table = region.reach_table(ndarray::Array2::eye(2).view())?;
/// assert!((table.reach(&[0.0, 2.0]) - 2.0 * region.bounds()?.1[1]).abs() < 1e-9);
/// # Ok::<(), outward::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Reach {
    cover: Vec<Ellipsoid>,
    known: Known,
}

#[derive(Clone, Debug)]
enum Known {
    /// The cover says it all.
    Cover,
    Unbounded,
    /// Reaches from the frame's centre, for a grid on each face of a cube in that frame.
    Grid(Ellipsoid, Vec<f64>),
    /// Unit directions, each with the reach against it and along it.
    Anchors(Vec<(Vec<f64>, [f64; 2])>),
}

impl Reach {
    pub(super) fn of_cover(cover: Vec<Ellipsoid>, bounded: bool) -> Self {
        Self { cover, known: if bounded { Known::Cover } else { Known::Unbounded } }
    }

    /// `reaches` gives close bounds for a list of directions.
    pub(super) fn new(
        cover: Vec<Ellipsoid>,
        anchors: &[f64],
        reaches: impl Fn(&[Vec<f64>]) -> Result<Vec<f64>>,
    ) -> Result<Self> {
        let largest = cover.iter().max_by(|a, b| a.log_volume().total_cmp(&b.log_volume()));
        let Some(frame) = largest.filter(|frame| frame.log_volume().is_finite()).cloned() else {
            let finite = cover.iter().all(|part| part.log_volume() < f64::INFINITY);
            return Ok(Self::of_cover(cover, finite));
        };
        let dimension = frame.center().len();
        if dimension <= STEPS.len() {
            let directions = grid_directions(&frame);
            let heights = reaches(&directions)?.into_iter().zip(&directions);
            let heights = heights.map(|(reach, u)| reach - dot(u, frame.center())).collect();
            return Ok(Self { cover, known: Known::Grid(frame, heights) });
        }
        let anchors = anchors.chunks_exact(dimension).filter(|anchor| dot(anchor, anchor) > 0.0);
        let unit = |u: &[f64], sign: f64| u.iter().map(|x| sign * x / dot(u, u).sqrt()).collect();
        let directions: Vec<Vec<f64>> =
            anchors.flat_map(|u| [unit(u, -1.0), unit(u, 1.0)]).collect();
        let heights = reaches(&directions)?;
        let pairs = directions.as_chunks().0.iter().zip(heights.as_chunks().0);
        let known =
            Known::Anchors(pairs.map(|([_, up], &heights)| (up.clone(), heights)).collect());
        Ok(Self { cover, known })
    }

    /// An upper bound of `<direction, z>` over the region.
    pub fn reach(&self, direction: &[f64]) -> f64 {
        match &self.known {
            Known::Cover => reach_of(&self.cover, direction),
            Known::Unbounded => f64::INFINITY,
            Known::Grid(frame, heights) => {
                let mut turned = [0.0; 3];
                turned.iter_mut().zip(frame.pull_back(direction)).for_each(|(slot, x)| *slot = x);
                dot(direction, frame.center()) + interpolate(heights, turned, direction.len())
            }
            Known::Anchors(anchors) => {
                let shares = anchors.iter().map(|anchor| (dot(&anchor.0, direction), anchor));
                let nearest = shares.max_by(|a, b| a.0.abs().total_cmp(&b.0.abs()));
                let anchored = nearest.map_or(f64::INFINITY, |(share, (unit, heights))| {
                    let rest = direction.iter().zip(unit).map(|(x, u)| x - share * u);
                    let rest: SmallVec<f64, 16> = rest.collect();
                    share.abs() * heights[usize::from(share > 0.0)] + reach_of(&self.cover, &rest)
                });
                anchored.min(reach_of(&self.cover, direction))
            }
        }
    }
}

/// The grid's directions in source units: face by face, and on a face with its first free axis
/// running fastest.
fn grid_directions(frame: &Ellipsoid) -> Vec<Vec<f64>> {
    let dimension = frame.center().len();
    let steps = STEPS[dimension - 1];
    let per_face = (steps + 1).pow(dimension as u32 - 1);
    let direction = |index: usize| {
        let (face, mut place) = (index / per_face, index % per_face);
        let mut turned = vec![if face % 2 == 0 { -1.0 } else { 1.0 }; dimension];
        for offset in 1..dimension {
            turned[(face / 2 + offset) % dimension] =
                2.0 * (place % (steps + 1)) as f64 / steps as f64 - 1.0;
            place /= steps + 1;
        }
        frame.push_forward(turned)
    };
    (0..2 * dimension * per_face).map(direction).collect()
}

/// Mixes the heights at the grid points around a direction in the frame.
#[inline]
fn interpolate(heights: &[f64], turned: [f64; 3], dimension: usize) -> f64 {
    let size = turned[0].abs().max(turned[1].abs()).max(turned[2].abs());
    if size == 0.0 {
        return 0.0;
    }
    let axis = turned.iter().position(|x| x.abs() == size).unwrap_or(0);
    let (steps, per_face) = (STEPS[dimension - 1], heights.len() / (2 * dimension));
    let face = &heights[(2 * axis + usize::from(turned[axis] > 0.0)) * per_face..];
    let locate = |offset: usize| {
        let other =
            if axis + offset < dimension { axis + offset } else { axis + offset - dimension };
        let place = (turned[other] / size + 1.0) * (steps as f64 / 2.0);
        let step = (place as usize).min(steps - 1);
        (step, place - step as f64)
    };
    if dimension == 1 {
        return size * face[0];
    }
    let (column, across) = locate(1);
    let along_row = |row: usize| {
        let pair = &face[row * (steps + 1) + column..];
        pair[0] + across * (pair[1] - pair[0])
    };
    if dimension == 2 {
        return size * along_row(0);
    }
    let (row, up) = locate(2);
    size * (along_row(row) * (1.0 - up) + along_row(row + 1) * up)
}
