//! A rectilinear grid with uneven edges.

use ndarray::Array2;
use outward_runtime::{Error, Result, batch, check};

/// The most vertices in one grid.
pub const MAX_VERTICES: usize = 100_000_000;
const _: () = assert!(MAX_VERTICES < 1 << 27);

/// The vertices of the grid with these edges, a row each, with the last axis changing fastest.
///
/// ```
/// let points = outward_sampling::interpolant::grid_points(&[vec![0.0, 1.0], vec![5.0, 6.0]])?;
/// assert_eq!(points, ndarray::array![[0.0, 5.0], [0.0, 6.0], [1.0, 5.0], [1.0, 6.0]]);
/// # Ok::<(), outward_sampling::Error>(())
/// ```
pub fn grid_points(edges: &[Vec<f64>]) -> Result<Array2<f64>> {
    let (count, dimension) = (checked_vertex_count(edges)?, edges.len());
    let remedy = "use fewer edges, or tabulate the density in parts";
    let size = count as u128 * dimension as u128;
    check::limit("the count of vertex coordinates", size, check::MAX_OUTPUT / 2, remedy)?;
    let mut points = vec![0.0; count * dimension];
    batch::fill_rows(&mut points, dimension, dimension as f64, |first, points| {
        let mut stride = 1;
        for (axis, edges) in edges.iter().enumerate().rev() {
            let (mut edge, mut left) = (first / stride % edges.len(), stride - first % stride);
            for x in points[axis..].iter_mut().step_by(dimension) {
                *x = edges[edge];
                left -= 1;
                if left == 0 {
                    (edge, left) = (if edge + 1 == edges.len() { 0 } else { edge + 1 }, stride);
                }
            }
            stride *= edges.len();
        }
        Ok(())
    })?;
    Ok(Array2::from_shape_vec((count, dimension), points).expect("one row a vertex"))
}

fn checked_vertex_count(edges: &[Vec<f64>]) -> Result<usize> {
    let count = edges.iter().fold(1u128, |count, axis| count.saturating_mul(axis.len() as u128));
    let remedy = "use fewer edges, or a tree";
    check::limit("the count of grid vertices", count, MAX_VERTICES, remedy)?;
    if edges.is_empty() {
        return Err(Error::invalid("edges", "must have at least one axis"));
    }
    for (axis, edges) in edges.iter().enumerate() {
        check::finite("edges", edges, 1)?;
        let reason = if edges.len() < 2 {
            format!("of axis {axis} must number at least two, but number {}", edges.len())
        } else if let Some(at) = edges.array_windows().position(|[low, high]| low >= high) {
            let (first, second) = (edges[at], edges[at + 1]);
            format!(
                "of axis {axis} must increase, but {second:?} follows {first:?}; sort them and drop repeats"
            )
        } else if extent(edges).is_infinite() {
            format!("of axis {axis} span more than a double holds; rescale them")
        } else {
            continue;
        };
        return Err(Error::invalid("edges", reason));
    }
    Ok(count as usize)
}

pub(super) struct Grid {
    pub edges: Vec<Vec<f64>>,
    /// Between neighbouring vertices along each axis.
    strides: Vec<usize>,
    /// A factor and a shift that divide by each axis's count of cells, exactly below 2^27.
    divisors: Vec<(u32, u32)>,
}

impl Grid {
    pub fn new(edges: Vec<Vec<f64>>) -> Result<Self> {
        let count = checked_vertex_count(&edges)?;
        let strides = edges.iter().scan(count, |stride, axis| {
            *stride /= axis.len();
            Some(*stride)
        });
        let divisors = edges.iter().map(|axis| axis.len() as u64 - 1).map(|cells| {
            let shift = 28 + cells.ilog2();
            ((1u64 << shift).div_ceil(cells) as u32, shift)
        });
        Ok(Self { strides: strides.collect(), divisors: divisors.collect(), edges })
    }

    pub fn vertex_count(&self) -> usize {
        self.strides[0] * self.edges[0].len()
    }

    pub fn bounds(&self) -> (Vec<f64>, Vec<f64>) {
        self.edges.iter().map(|edges| (edges[0], edges[edges.len() - 1])).unzip()
    }

    pub fn vertex(&self, index: usize) -> Vec<f64> {
        let axes = self.edges.iter().zip(&self.strides);
        axes.map(|(edges, stride)| edges[index / stride % edges.len()]).collect()
    }

    pub fn corner_offsets(&self) -> Vec<u32> {
        let mut offsets = vec![0];
        for &stride in self.strides.iter().rev() {
            let count = offsets.len();
            offsets.extend_from_within(..);
            offsets[count..].iter_mut().for_each(|offset| *offset += stride as u32);
        }
        offsets
    }

    #[inline(always)]
    pub fn place_each<const LANES: usize>(
        &self,
        mut cells: [u32; LANES],
        mut side: impl FnMut(usize, [(f64, f64); LANES]),
    ) -> [u32; LANES] {
        let mut firsts = [0; LANES];
        for (axis, (edges, &stride)) in self.edges.iter().zip(&self.strides).enumerate().rev() {
            let (lowers, uppers) = (&edges[..edges.len() - 1], &edges[1..]);
            let (count, (inverse, shift)) = (lowers.len() as u32, self.divisors[axis]);
            let mut indices = [0; LANES];
            for ((rest, index), first) in cells.iter_mut().zip(&mut indices).zip(&mut firsts) {
                let quotient = ((u64::from(*rest) * u64::from(inverse)) >> shift) as u32;
                (*index, *rest) = (*rest - quotient * count, quotient);
                *first += *index * stride as u32;
            }
            let mut sides = [(0.0, 0.0); LANES];
            for (ends, index) in sides.iter_mut().zip(indices) {
                *ends = (lowers[index as usize], uppers[index as usize]);
            }
            side(axis, sides);
        }
        firsts
    }

    pub fn locate(&self, point: &[f64]) -> usize {
        self.edges.iter().zip(point).fold(0, |cell, (edges, x)| {
            let inner = &edges[1..edges.len() - 1];
            cell * (edges.len() - 1) + inner.partition_point(|edge| edge <= x)
        })
    }

    /// Applies the trapezoid rule along one axis after another, to a slab that fits the cache.
    pub fn masses(&self, values: &[f64]) -> Result<Vec<f64>> {
        let (leading, stride) = (&self.edges[0], self.strides[0]);
        let width: usize = self.edges[1..].iter().map(|edges| edges.len() - 1).product();
        // The spare place is for the running sum that these become.
        let mut masses = vec![0.0; (leading.len() - 1) * width + 1];
        masses.pop();
        batch::fill_rows(&mut masses, width, 6.0 * stride as f64, |first, masses| {
            let end = first + masses.len() / width + 1;
            let slab = &values[first * stride..end * stride];
            let mut sums = trapezoids(slab, &leading[first..end], extent(leading), stride)?;
            for (edges, &stride) in self.edges.iter().zip(&self.strides).skip(1) {
                sums = trapezoids(&sums, edges, extent(edges), stride)?;
            }
            masses.copy_from_slice(&sums);
            Ok(())
        })?;
        Ok(masses)
    }
}

fn extent(edges: &[f64]) -> f64 {
    edges[edges.len() - 1] - edges[0]
}

/// Integrates over each cell of one axis, along which `values` lie `stride` apart.
fn trapezoids(values: &[f64], edges: &[f64], extent: f64, stride: usize) -> Result<Vec<f64>> {
    let cells = edges.len() - 1;
    let mut sums = vec![0.0; values.len() / edges.len() * cells];
    batch::fill_rows(&mut sums, stride, 0.5 * stride as f64, |first, sums| {
        let (mut cell, mut start) = (first % cells, (first + first / cells) * stride);
        for sums in sums.chunks_exact_mut(stride) {
            let weight = 0.5 * ((edges[cell + 1] - edges[cell]) / extent);
            if let [sum] = sums {
                *sum = weight * (values[start] + values[start + 1]);
            } else {
                let pairs = values[start..].iter().zip(&values[start + stride..]);
                sums.iter_mut().zip(pairs).for_each(|(sum, (a, b))| *sum = weight * (a + b));
            }
            (cell, start) =
                if cell + 1 < cells { (cell + 1, start + stride) } else { (0, start + 2 * stride) };
        }
        Ok(())
    })?;
    Ok(sums)
}
