//! Cells that the caller chose: the way in for structures other than grids and trees.

use ndarray::{Array2, ArrayView2};
use outward_runtime::{Error, Result, batch};

use super::kernel::{self, Block, CellSource};

/// One cell for each of `n` draws.
///
/// ```
/// use ndarray::array;
/// use outward_sampling::interpolant::Cells;
/// let ramp = Cells { lower: array![[0.0]], upper: array![[2.0]], corners: array![[0.0], [7.0]] };
/// let mut point = [0.0];
/// ramp.transform_into(array![[0.25, 0.0]].view(), &mut point)?;
/// assert_eq!(point, [1.0]);
/// # Ok::<(), outward_sampling::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Cells {
    /// Each cell's lowest corner, with shape `(n, d)`.
    pub lower: Array2<f64>,
    /// Each cell's highest corner, with shape `(n, d)`.
    pub upper: Array2<f64>,
    /// The densities at the corners, with shape `(2^d, n)`.
    pub corners: Array2<f64>,
}

impl Cells {
    /// Draws a point in each cell from its row of `d + 1` uniforms. The last, which is there to
    /// choose the cell, is not used.
    pub fn transform_into(&self, uniforms: ArrayView2<f64>, points: &mut [f64]) -> Result<()> {
        let (count, dimension) = (uniforms.nrows(), uniforms.ncols().clamp(2, 32) - 1);
        let uniforms = kernel::flat(&uniforms, dimension)?;
        for (name, array, expected) in [
            ("the cells' mins", &self.lower, (count, dimension)),
            ("the cells' maxs", &self.upper, (count, dimension)),
            ("the cells' corner densities", &self.corners, (1 << dimension, count)),
        ] {
            if array.dim() != expected {
                let (expected, found) = (format!("{expected:?}"), format!("{:?}", array.dim()));
                return Err(Error::Shape { name, expected, found });
            }
        }
        let mut peaks = vec![0.0; count];
        batch::fill_rows(&mut peaks, 1, (4 << dimension) as f64, |first, peaks| {
            (first..)
                .zip(peaks)
                .try_for_each(|(row, peak)| self.peak(row).map(|value| *peak = value))
        })?;
        kernel::transform(&Checked { cells: self, peaks }, dimension, &uniforms, points)
    }

    /// The largest corner density of a cell that can be drawn from.
    fn peak(&self, row: usize) -> Result<f64> {
        let (lower, upper, corners) =
            (self.lower.row(row), self.upper.row(row), self.corners.column(row));
        let usable = |value: f64| (0.0..f64::INFINITY).contains(&value);
        let peak = corners.iter().fold(0.0, |peak, &value| value.max(peak));
        let reason = if !lower.iter().zip(upper).all(|(lower, upper)| usable(upper - lower)) {
            format!("runs from {lower} to {upper}; its bounds must be finite, and in order")
        } else if peak == 0.0 || !corners.iter().all(|&value| usable(value)) {
            format!(
                "has corner densities {corners}; they must be finite, not negative, and not all zero"
            )
        } else {
            return Ok(peak);
        };
        Err(Error::invalid("a chosen cell", reason))
    }
}

struct Checked<'a> {
    cells: &'a Cells,
    peaks: Vec<f64>,
}

impl CellSource for Checked<'_> {
    fn load<const LANES: usize>(
        &self,
        first_row: usize,
        _: &[f64; LANES],
        block: &mut Block<LANES>,
    ) {
        let Cells { lower, upper, corners } = self.cells;
        for (lane, row) in (first_row..first_row + LANES).enumerate() {
            for axis in 0..lower.ncols() {
                block.set_side(lane, axis, lower[[row, axis]], upper[[row, axis]]);
            }
            let peak = self.peaks[row];
            block.set_corners(
                lane,
                (0..corners.nrows()).map(|corner| corners[[corner, row]] / peak),
            );
        }
    }
}

/// Refuses `(lower, upper)` boxes that overlap or differ in dimension. They may touch.
///
/// ```
/// use outward_sampling::interpolant::check_disjoint;
/// assert!(check_disjoint(&[(&[0.0], &[1.0]), (&[1.0], &[2.0])]).is_ok());
/// assert!(check_disjoint(&[(&[0.0], &[1.0]), (&[0.5], &[2.0])]).is_err());
/// ```
pub fn check_disjoint(boxes: &[(&[f64], &[f64])]) -> Result<()> {
    let refuse = |reason: String| Err(Error::invalid("domain", reason));
    let dimension = boxes.first().map_or(0, |(lower, _)| lower.len());
    if dimension == 0 {
        return refuse("is empty; give at least one grid".into());
    }
    let fits =
        |(lower, upper): &(&[f64], &[f64])| lower.len() == dimension && upper.len() == dimension;
    if let Some(index) = boxes.iter().position(|one| !fits(one)) {
        return refuse(format!(
            "parts must all have dimension {dimension}, but part {index} differs"
        ));
    }
    let mut order: Vec<usize> = (0..boxes.len()).collect();
    order.sort_by(|&a, &b| boxes[a].0[0].total_cmp(&boxes[b].0[0]));
    for (position, &one) in order.iter().enumerate() {
        batch::checkpoint()?;
        let (lower, upper) = boxes[one];
        for &other in
            order[position + 1..].iter().take_while(|&&other| boxes[other].0[0] < upper[0])
        {
            let (from, to) = boxes[other];
            if (0..dimension).all(|axis| from[axis] < upper[axis] && lower[axis] < to[axis]) {
                let (one, other) = (one.min(other), one.max(other));
                return refuse(format!(
                    "parts {one} and {other} overlap; make them disjoint, or for the axes of one \
                     grid pass a tuple instead of a list"
                ));
            }
        }
    }
    Ok(())
}
