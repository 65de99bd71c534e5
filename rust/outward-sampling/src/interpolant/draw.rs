//! Draws from an interpolant.

use ndarray::{Array2, ArrayView2};
use outward_runtime::{Result, batch, check};
use rand::{Rng, RngExt};

use super::kernel::{self, Block, CellSource};
use super::patch::{Layout, Patch};
use super::{Cells, Interpolant, Scale};

impl CellSource for Interpolant {
    #[inline(always)]
    fn load<const LANES: usize>(
        &self,
        _: usize,
        uniforms: &[f64; LANES],
        block: &mut Block<LANES>,
    ) {
        if let [only] = &self.patches[..] {
            return load_from_one(only, uniforms, block);
        }
        for (lane, (patch, cell)) in uniforms.map(|u| self.choose_cell(u)).into_iter().enumerate() {
            let side = |axis, lower, upper| block.set_side(lane, axis, lower, upper);
            let first = patch.layout.place(cell, side);
            block.set_corners(lane, patch.corners(patch.values.relative(), first));
        }
    }
}

/// Takes each step for all lanes at once, so that their cache misses overlap.
#[inline(always)]
fn load_from_one<const LANES: usize>(
    patch: &Patch,
    uniforms: &[f64; LANES],
    block: &mut Block<LANES>,
) {
    let mut firsts = patch.choice.find_each(uniforms);
    if let Layout::Grid(grid) = &patch.layout {
        firsts = grid.place_each(firsts, |axis, ends| block.sides[axis].ends = ends);
    } else {
        for (lane, cell) in firsts.iter_mut().enumerate() {
            let side = |axis, lower, upper| block.set_side(lane, axis, lower, upper);
            *cell = patch.layout.place(*cell as usize, side) as u32;
        }
    }
    // Corners that differ in the last axis are neighbours in memory.
    let pairs = block.corners.as_chunks_mut().0.iter_mut();
    for ([low, high], &offset) in pairs.zip(patch.corner_offsets.iter().step_by(2)) {
        let values = &patch.values.relative()[offset as usize..];
        for (lane, &first) in firsts.iter().enumerate() {
            let pair = &values[first as usize..first as usize + 2];
            (low[lane], high[lane]) = (pair[0], pair[1]);
        }
    }
}

/// Drawing, from a generator or from given uniforms.
///
/// ```
/// use ndarray::array;
/// use outward_sampling::interpolant::Interpolant;
/// let flat = Interpolant::on_grid(vec![vec![0.0, 1.0, 3.0]], |_: &[f64]| 1.0)?;
/// assert_eq!(flat.transform(array![[0.5, 0.1], [0.5, 0.9]].view())?, array![[0.5], [2.0]]);
/// assert_eq!(flat.choose_cells(&[0.9])?.upper, array![[3.0]]);
/// # Ok::<(), outward_sampling::Error>(())
/// ```
impl Interpolant {
    /// Draws `count` points, a row each.
    pub fn sample(&self, count: usize, rng: &mut impl Rng) -> Result<Array2<f64>> {
        let dimension = self.dimension();
        let mut points = vec![0.0; check::output_size(count, dimension)?];
        let mut uniforms = Vec::new();
        for points in points.chunks_mut((1 << 16) * dimension) {
            uniforms.clear();
            let count = points.len() / dimension * (dimension + 1);
            uniforms.extend((0..count).map(|_| rng.random::<f64>()));
            kernel::transform(self, dimension, &uniforms, points)?;
        }
        Ok(Array2::from_shape_vec((count, dimension), points).expect("one row a draw"))
    }

    /// Maps each row of `d + 1` uniforms to a point; the last of a row chooses the cell.
    pub fn transform(&self, uniforms: ArrayView2<f64>) -> Result<Array2<f64>> {
        let shape = (uniforms.nrows(), self.dimension());
        let mut points = vec![0.0; check::output_size(shape.0, shape.1)?];
        self.transform_into(uniforms, &mut points)?;
        Ok(Array2::from_shape_vec(shape, points).expect("one row a draw"))
    }

    /// As [`Self::transform`], into row-major memory that the caller holds.
    pub fn transform_into(&self, uniforms: ArrayView2<f64>, points: &mut [f64]) -> Result<()> {
        let uniforms = kernel::flat(&uniforms, self.dimension())?;
        kernel::transform(self, self.dimension(), &uniforms, points)
    }

    /// The cell that each uniform chooses. Corners given as logs come relative to their peak.
    pub fn choose_cells(&self, uniforms: &[f64]) -> Result<Cells> {
        kernel::check_uniforms(uniforms, 0, 1)?;
        let (count, dimension) = (uniforms.len(), self.dimension());
        check::output_size(count, 2 * dimension + (1 << dimension))?;
        let (mut lower, mut upper) =
            (Array2::zeros((count, dimension)), Array2::zeros((count, dimension)));
        let mut corners = Array2::zeros((1 << dimension, count));
        for (row, &uniform) in uniforms.iter().enumerate() {
            if row % 1024 == 1023 {
                batch::checkpoint()?;
            }
            let (patch, cell) = self.choose_cell(uniform);
            let first = patch.layout.place(cell, |axis, from, to| {
                (lower[[row, axis]], upper[[row, axis]]) = (from, to);
            });
            let linear = patch.values.unit.scale == Scale::Linear;
            let values = if linear { patch.values.given() } else { patch.values.relative() };
            for (corner, value) in patch.corners(values, first).enumerate() {
                corners[[corner, row]] = value;
            }
        }
        Ok(Cells { lower, upper, corners })
    }
}
