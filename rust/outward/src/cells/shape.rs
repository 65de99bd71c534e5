//! From a clipped polytope to a cell: distinct corners, facets, an interior point and the volume.

use smallvec::SmallVec;

use super::polytope::{Clipper, Corner, INFINITY, Point, UNUSED, cross, inner};
use super::{Cell, Walls};

type Indices = SmallVec<u32, 32>;

impl Clipper {
    pub(super) fn shape(&mut self, walls: &Walls, scale: f64) -> Cell {
        let dimension = walls.dimension;
        if dimension == 2 {
            self.order_polygon();
        }
        let (distinct, places) = self.distinct_corners();
        let (vertices, rays) = distinct.split_at(distinct.partition_point(|corner| corner.finite));
        let point: Point = std::array::from_fn(|axis| {
            let mean = |corners: &[Corner]| {
                corners.iter().map(|c| c.at[axis]).sum::<f64>() / corners.len().max(1) as f64
            };
            // A cell too thin to hold a double in the source's units has no interior to speak of.
            let origin = walls.potential.origin().get(axis).unwrap_or(&0.0);
            (mean(vertices) + scale * mean(rays) + origin) - origin
        });
        let mut touching: Indices = self.corners.iter().flat_map(|corner| corner.planes).collect();
        touching.retain(|plane| ![INFINITY, UNUSED].contains(plane));
        touching.sort_unstable_by_key(|&plane| self.planes[plane as usize].label);
        touching.dedup();
        let has_interior = distinct.len() > dimension
            && touching.iter().all(|&plane| self.planes[plane as usize].excess(&point, true) < 0.0);

        let mut neighbours = Vec::with_capacity(touching.len());
        let mut faces = (
            Vec::with_capacity(dimension * self.corners.len()),
            Vec::with_capacity(touching.len()),
        );
        let mut volume = 0.0;
        for plane in touching {
            let mut face: Indices = self.cycle(plane).iter().map(|&c| places[c as usize]).collect();
            face.dedup();
            if face.len() > 1 && face.first() == face.last() {
                face.pop();
            }
            let solid =
                face.len() >= dimension && face.iter().any(|&c| distinct[c as usize].finite);
            if solid || !has_interior {
                neighbours.push(self.planes[plane as usize].label);
                faces.0.extend(&face);
                faces.1.push(faces.0.len() as u32);
            }
            if solid {
                let spoke = |i: usize| difference(distinct[face[i] as usize].at, point);
                volume += pyramid(dimension, face.len(), spoke);
            }
        }
        let flat = |corners: &[Corner]| -> Vec<f64> {
            corners.iter().flat_map(|corner| &corner.at[..dimension]).copied().collect()
        };
        let volume = if rays.is_empty() { volume } else { f64::INFINITY };
        Cell {
            label: walls.label,
            neighbours,
            bounded: rays.is_empty(),
            has_interior,
            point: walls.in_source_units(&point[..dimension]),
            vertices: walls.in_source_units(&flat(vertices)),
            rays: flat(rays),
            faces,
            volume: Some(if has_interior { volume } else { 0.0 }),
        }
    }

    /// The corners that differ, vertices first, and each corner's place among them.
    fn distinct_corners(&self) -> (SmallVec<Corner, 32>, Indices) {
        let mut distinct: SmallVec<Corner, 32> = SmallVec::new();
        let mut places: Indices = std::iter::repeat_n(0, self.corners.len()).collect();
        for finite in [true, false] {
            let first = distinct.len();
            for (corner, place) in self.corners.iter().zip(&mut places) {
                if corner.finite == finite {
                    let same = |other: &Corner| {
                        self.meets(corner, &other.at) && self.meets(other, &corner.at)
                    };
                    let found = distinct[first..].iter().position(same);
                    *place = found.map_or(distinct.len(), |found| first + found) as u32;
                    distinct.extend(found.is_none().then_some(*corner));
                }
            }
        }
        (distinct, places)
    }

    /// The corners on a plane, each joined by an edge to the next.
    fn cycle(&self, plane: u32) -> Indices {
        let planes = |corner: u32| self.corners[corner as usize].planes;
        let on_plane = (0..self.corners.len() as u32).filter(|&c| planes(c).contains(&plane));
        let mut cycle: Indices = on_plane.collect();
        let mut behind = plane;
        for step in 1..cycle.len().saturating_sub(1) {
            let mut ahead =
                planes(cycle[step - 1]).into_iter().filter(|&p| p != plane && p != behind);
            behind = ahead.next().unwrap_or(plane);
            let next = cycle[step..].iter().position(|&corner| planes(corner).contains(&behind));
            cycle.swap(step, step + next.unwrap_or(0));
        }
        cycle
    }

    /// Puts a polygon's corners anticlockwise, starting after its rays if it has any.
    fn order_polygon(&mut self) {
        // Every corner of a polygon shares the unused plane.
        let cycle = self.cycle(UNUSED);
        let mut corners: SmallVec<Corner, 32> =
            cycle.iter().map(|&corner| self.corners[corner as usize]).collect();
        let count = corners.len();
        let base = corners.iter().find(|corner| corner.finite).map_or([0.0; 3], |corner| corner.at);
        let spoke = |index: usize| match corners[index % count] {
            Corner { finite: true, at, .. } => difference(at, base),
            ray => ray.at,
        };
        if (0..count).map(|i| cross(spoke(i), spoke(i + 1))[2]).sum::<f64>() < 0.0 {
            corners.reverse();
        }
        let first =
            (0..count).find(|&i| corners[i].finite && !corners[(i + count - 1) % count].finite);
        corners.rotate_left(first.unwrap_or(0));
        self.corners.copy_from_slice(&corners);
    }
}

/// The volume between a facet and an apex, from the vectors to its `count` corners.
fn pyramid(dimension: usize, count: usize, spoke: impl Fn(usize) -> Point) -> f64 {
    match dimension {
        1 => spoke(0)[0].abs(),
        2 => cross(spoke(0), spoke(1))[2].abs() / 2.0,
        _ => (2..count).map(|i| inner(spoke(0), cross(spoke(i - 1), spoke(i))).abs() / 6.0).sum(),
    }
}

fn difference(a: Point, b: Point) -> Point {
    std::array::from_fn(|axis| a[axis] - b[axis])
}
