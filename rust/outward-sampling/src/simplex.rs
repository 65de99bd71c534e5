//! The linear interpolant of a density on a mesh of simplices, and exact draws from it.
//!
//! On one simplex the interpolant is a mixture with one term a corner, weighted by the density
//! there. A term's barycentric coordinates are Dirichlet, with 2 at its corner and 1 elsewhere.

use ndarray::{Array2, ArrayView2};
use outward_runtime::{batch, check};
use rand::{Rng, RngExt};

use crate::{Error, Result};

/// A density that is linear on each triangle of a mesh in the plane.
pub type Triangles = Simplices<3>;
/// A density that is linear on each tetrahedron of a mesh in space.
pub type Tetrahedra = Simplices<4>;

/// A probability density that is linear on each simplex of a mesh, with `V` corners a simplex
/// and so `V - 1` dimensions. The simplices must not overlap.
///
/// ```
/// use outward_sampling::simplex::Triangles;
/// use rand::SeedableRng;
/// // The density 2x on the unit square.
/// let vertices = ndarray::array![[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]];
/// let mesh = Triangles::new(vertices.view(), &[0.0, 1.0, 1.0, 0.0], &[[0, 1, 2], [0, 2, 3]])?;
/// assert!((mesh.log_density(&[0.25, 0.5], 0.0).exp() - 0.5).abs() < 1e-12);
/// let points = mesh.sample(10_000, &mut rand_pcg::Pcg64::seed_from_u64(0))?;
/// assert!((points.column(0).sum() / 10_000.0 - 2.0 / 3.0).abs() < 0.01);
/// # Ok::<(), outward_sampling::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Simplices<const V: usize> {
    /// Each vertex's coordinates, then its density as a share of the greatest.
    vertices: Box<[[f64; V]]>,
    /// The simplices that have mass.
    pieces: Box<[Piece<V>]>,
    /// The mesh's width on each axis. Volumes are taken in these units, so they cannot overflow.
    widths: [f64; V],
    log_mass: f64,
}

#[derive(Clone, Copy, Debug)]
struct Piece<const V: usize> {
    /// The probability of this piece and all before it.
    cumulative: f64,
    corners: [u32; V],
}

impl<const V: usize> Simplices<V> {
    /// Interpolates `densities`, in any scale, between the rows of `vertices` that each of
    /// `simplices` lists.
    pub fn new(
        vertices: ArrayView2<f64>,
        densities: &[f64],
        simplices: &[[u32; V]],
    ) -> Result<Self> {
        const { assert!(V >= 2, "a simplex has at least two corners") };
        let coordinates = check::points("vertices", &vertices, V - 1)?;
        check_mesh(vertices.nrows(), densities, simplices.as_flattened())?;
        let peak = densities.iter().copied().fold(0.0, f64::max);
        let vertices: Box<[[f64; V]]> = (coordinates.chunks_exact(V - 1).zip(densities))
            .map(|(point, density)| {
                std::array::from_fn(|axis| point.get(axis).copied().unwrap_or(density / peak))
            })
            .collect();
        let mut widths = [1.0; V];
        for (axis, width) in widths[..V - 1].iter_mut().enumerate() {
            let reach = |vertex: &[f64; V]| (vertex[axis] - vertices[0][axis]).abs();
            *width = vertices.iter().map(reach).fold(0.0, f64::max);
        }
        let mut mesh = Self { vertices, pieces: Box::new([]), widths, log_mass: 0.0 };
        let (mut pieces, mut total) = (Vec::with_capacity(simplices.len()), 0.0);
        for &corners in simplices {
            let height: f64 = corners.iter().map(|&c| mesh.vertices[c as usize][V - 1]).sum();
            let apex = &mesh.vertices[corners[0] as usize];
            let mass = height * determinant(mesh.offsets(corners, apex)).abs();
            if mass > 0.0 {
                total += mass;
                pieces.push(Piece { cumulative: total, corners });
            }
        }
        if pieces.is_empty() {
            return Err(Error::invalid("simplices", "must include one with volume and density"));
        }
        pieces.iter_mut().for_each(|piece| piece.cumulative /= total);
        let factorial = (1..=V).product::<usize>() as f64;
        mesh.pieces = pieces.into();
        mesh.log_mass = libm::log(total / factorial) + widths.map(libm::log).iter().sum::<f64>();
        Ok(mesh)
    }

    /// The simplex that holds the share `pick` of the mass, for `pick` in [0, 1). Choosing for
    /// many draws before making any lets their reads from memory overlap.
    #[inline]
    pub fn choose(&self, pick: f64) -> Simplex<V> {
        let rest = &self.pieces[..self.pieces.len() - 1];
        let piece = &self.pieces[rest.partition_point(|piece| piece.cumulative <= pick)];
        Simplex(std::array::from_fn(|k| self.vertices[piece.corners[k] as usize]))
    }

    /// Draws `size` points, a row each.
    pub fn sample(&self, size: usize, rng: &mut impl Rng) -> Result<Array2<f64>> {
        let mut points = vec![0.0; check::output_size(size, V - 1)?];
        for piece in points.chunks_mut(batch::rows_per_piece(20.0) * (V - 1)) {
            batch::checkpoint()?;
            piece
                .chunks_exact_mut(V - 1)
                .for_each(|point| self.choose(rng.random()).draw(rng, point));
        }
        Ok(Array2::from_shape_vec((size, V - 1), points).expect("the length was computed"))
    }

    /// The log density at `point`, by a scan of the simplices. A point outside them all counts
    /// as on the nearest if none of its barycentric coordinates there is below `-slack`.
    pub fn log_density(&self, point: &[f64], slack: f64) -> f64 {
        let (mut best_depth, mut density) = (-slack, 0.0);
        for piece in &self.pieces {
            let offsets = self.offsets(piece.corners, point);
            // The volume that each corner's opposite face spans with the point.
            let volumes: [f64; V] = std::array::from_fn(|corner| {
                let mut rows = offsets;
                (0..V).for_each(|k| rows[k][V - 1] = f64::from(k == corner));
                determinant(rows)
            });
            let whole: f64 = volumes.iter().sum();
            let weights = volumes.map(|volume| volume / whole);
            if weights.iter().all(|&weight| weight >= best_depth) {
                best_depth = weights.into_iter().fold(1.0, f64::min);
                let heights = piece.corners.map(|corner| self.vertices[corner as usize][V - 1]);
                let inside = weights.map(|weight| weight.max(0.0));
                density = (0..V).map(|k| inside[k] * heights[k]).sum::<f64>()
                    / inside.iter().sum::<f64>();
                if best_depth >= 0.0 {
                    break;
                }
            }
        }
        libm::log(density) - self.log_mass
    }

    /// The corners as seen from `origin`, in units of the widths, each with a 1 appended.
    fn offsets(&self, corners: [u32; V], origin: &[f64]) -> [[f64; V]; V] {
        corners.map(|corner| {
            let mut row = [1.0; V];
            for axis in 0..V - 1 {
                row[axis] =
                    (self.vertices[corner as usize][axis] - origin[axis]) / self.widths[axis];
            }
            row
        })
    }
}

/// One simplex of a mesh, with the density at its corners.
///
/// ```
/// use rand::SeedableRng;
/// let ends = ndarray::array![[0.0], [1.0], [3.0]];
/// let mesh = outward_sampling::simplex::Simplices::new(ends.view(), &[1.0; 3], &[[0, 1], [1, 2]])?;
/// let mut point = [0.0];
/// mesh.choose(0.5).draw(&mut rand_pcg::Pcg64::seed_from_u64(0), &mut point);
/// assert!((1.0..=3.0).contains(&point[0]));
/// # Ok::<(), outward_sampling::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Simplex<const V: usize>([[f64; V]; V]);

impl<const V: usize> Simplex<V> {
    /// Writes one draw to `point`.
    #[inline]
    pub fn draw(&self, rng: &mut impl Rng, point: &mut [f64]) {
        let corners = &self.0;
        let densities: [f64; V] = std::array::from_fn(|k| corners[k][V - 1]);
        let weights = barycentric(densities, rng.random(), std::array::from_fn(|_| rng.random()));
        for (axis, coordinate) in point[..V - 1].iter_mut().enumerate() {
            let first = corners[0][axis];
            let step: f64 = (1..V).map(|k| weights[k] * (corners[k][axis] - first)).sum();
            *coordinate = first + step;
        }
    }
}

fn check_mesh(count: usize, densities: &[f64], corners: &[u32]) -> Result<()> {
    if densities.len() != count {
        let (expected, found) = (format!("({count},)"), format!("({},)", densities.len()));
        return Err(Error::Shape { name: "densities", expected, found });
    }
    check::finite("densities", densities, 1)?;
    if let Some(row) = densities.iter().position(|&density| density < 0.0) {
        return Err(Error::invalid("densities", format!("must not be negative, as row {row} is")));
    }
    match corners.iter().find(|&&corner| corner as usize >= count) {
        Some(corner) => {
            Err(Error::invalid("simplices", format!("name vertex {corner} of {count}")))
        }
        None => Ok(()),
    }
}

/// Barycentric coordinates of a draw. `V` sorted cuts leave `V + 1` spacings: one for each
/// corner, and a second for the corner that `choice` picks by density.
#[inline]
fn barycentric<const V: usize>(densities: [f64; V], choice: f64, mut cuts: [f64; V]) -> [f64; V] {
    // A fixed network of min and max, since the order of random cuts cannot be predicted.
    for end in (1..V).rev() {
        for k in 0..end {
            let (a, b) = (cuts[k], cuts[k + 1]);
            (cuts[k], cuts[k + 1]) = (if a < b { a } else { b }, if a < b { b } else { a });
        }
    }
    let mut weights: [f64; V] =
        std::array::from_fn(|k| if k == 0 { cuts[0] } else { cuts[k] - cuts[k - 1] });
    let threshold = choice * densities.iter().sum::<f64>();
    let (mut below, mut chosen) = (0.0, 0);
    for density in &densities[..V - 1] {
        below += density;
        chosen += usize::from(below <= threshold);
    }
    weights[chosen] += 1.0 - cuts[V - 1];
    weights
}

/// Gaussian elimination with row pivoting.
fn determinant<const V: usize>(mut rows: [[f64; V]; V]) -> f64 {
    let mut product = 1.0;
    for k in 0..V {
        for other in k + 1..V {
            if rows[other][k].abs() > rows[k][k].abs() {
                rows.swap(k, other);
                product = -product;
            }
        }
        let pivot = rows[k];
        if pivot[k] == 0.0 {
            return 0.0;
        }
        product *= pivot[k];
        for row in &mut rows[k + 1..] {
            let ratio = row[k] / pivot[k];
            (k + 1..V).for_each(|column| row[column] -= ratio * pivot[column]);
        }
    }
    product
}

#[cfg(test)]
mod tests {
    use ndarray::{Axis, array};
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn a_tetrahedron_has_the_closed_form_mean_and_density_at_any_scale() {
        let unit = array![[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
        let densities = [0.0, 1.0, 2.0, 5.0];
        for scale in [1.0, 1e150, 1e-150] {
            let mesh =
                Tetrahedra::new((&unit * scale).view(), &densities, &[[2, 0, 1, 3]]).unwrap();
            let points = mesh.sample(100_000, &mut rand_pcg::Pcg64::seed_from_u64(0)).unwrap();
            for (mean, density) in points.mean_axis(Axis(0)).unwrap().iter().zip(&densities[1..]) {
                assert!((mean / scale - (1.0 + density / 8.0) / 5.0).abs() < 0.003);
            }
            // The interpolant is 2 there, and integrates to 2 / 6.
            let log = mesh.log_density(&[0.1 * scale, 0.2 * scale, 0.3 * scale], 0.0);
            assert!((log + 3.0 * scale.ln() - 6f64.ln()).abs() < 1e-10);
            assert_eq!(mesh.log_density(&[scale; 3], 1e-9), f64::NEG_INFINITY);
        }
    }

    #[test]
    fn bad_meshes_are_refused() {
        let vertices = array![[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]];
        let refused = |densities: &[f64], corners| {
            Triangles::new(vertices.view(), densities, &[corners]).is_err()
        };
        assert!(!refused(&[1.0; 3], [0, 1, 2]));
        assert!(refused(&[1.0; 3], [0, 1, 3]) && refused(&[1.0; 3], [0, 1, 1]));
        assert!(refused(&[0.0; 3], [0, 1, 2]) && refused(&[1.0; 2], [0, 1, 2]));
        assert!(refused(&[1.0, -1.0, 1.0], [0, 1, 2]) && refused(&[f64::NAN; 3], [0, 1, 2]));
    }
}
