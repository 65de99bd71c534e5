//! The exact assignment between two clouds, on the solver of a fit.

use ndarray::{Array1, ArrayView2};

use super::fit::{centre, checked_cloud};
use crate::cloud::{Cloud, absolute_sum, dot};
use crate::solver::{self, Chains, ascending};
use crate::{Error, Result};

/// The result of [`assign`].
///
/// ```
/// let best = outward::assign(ndarray::array![[1.0]].view(), ndarray::array![[4.0]].view())?;
/// assert_eq!(best.potentials.0[0] + best.potentials.1[0], best.cost);
/// # Ok::<(), outward::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Assignment {
    /// `x[i]` goes to `y[permutation[i]]`.
    pub permutation: Array1<usize>,
    /// The sum of the squared distances.
    pub cost: f64,
    /// The dual solution `(u, v)`: `u[i] + v[j] <= |x[i] - y[j]|^2`, equal on matched pairs.
    pub potentials: (Array1<f64>, Array1<f64>),
}

/// Matches the rows of `x` to those of `y` with the least total squared distance, certified exact.
///
/// ```
/// use ndarray::array;
/// let (x, y) = (array![[0.0, 0.0], [5.0, 0.0]], array![[5.0, 1.0], [0.0, 2.0]]);
/// let best = outward::assign(x.view(), y.view())?;
/// assert_eq!((best.permutation, best.cost), (array![1, 0], 5.0));
/// # Ok::<(), outward::Error>(())
/// ```
pub fn assign(x: ArrayView2<f64>, y: ArrayView2<f64>) -> Result<Assignment> {
    if x.dim() != y.dim() {
        let expected = format!("{:?}, the same as x", x.dim());
        return Err(Error::Shape { name: "y", expected, found: format!("{:?}", y.dim()) });
    }
    let (x, y) = (checked_cloud("x", x)?, checked_cloud("y", y)?);
    // The solver merges equal sources but not equal targets, so the side with more repeats leads.
    let repeats =
        |cloud: &Cloud| (0..).zip(cloud.first_equal()).filter(|(row, first)| row != first).count();
    if x.dimension == 1 || repeats(&x) >= repeats(&y) {
        return assign_clouds(&x, &y);
    }
    let Assignment { permutation: inverse, cost, potentials: (v, u) } = assign_clouds(&y, &x)?;
    let mut permutation = inverse.clone();
    inverse.iter().enumerate().for_each(|(target, &row)| permutation[row] = target);
    Ok(Assignment { permutation, cost, potentials: (u, v) })
}

fn assign_clouds(x: &Cloud, y: &Cloud) -> Result<Assignment> {
    let centred = centre(x, y, y.medians())?;
    let len = x.len();
    let chains = if x.dimension == 1 {
        Chains::on_line(&ascending(&x.values), &ascending(&y.values), (len - 1) / 2)
    } else {
        let size = |&row: &usize| absolute_sum(centred.source.row(row));
        let central = (0..len).min_by(|a, b| size(a).total_cmp(&size(b))).unwrap_or(0);
        solver::solve(&centred.source, &centred.targets, central)?
    };
    let offsets = chains.offsets(|row| centred.source.row(row), &centred.targets)?.values;

    let apart: Vec<f64> =
        centred.target_origin.iter().zip(&centred.origin).map(|(to, from)| to - from).collect();
    let (mut permutation, mut cost) = (Array1::zeros(len), 0.0);
    let (mut u, mut v) = (Array1::zeros(len), Array1::zeros(len));
    for (target, &row) in chains.occupants.iter().enumerate() {
        let (row, point) = (row as usize, centred.targets.row(target));
        let distance: f64 =
            x.row(row).iter().zip(y.row(target)).map(|(a, b)| (a - b) * (a - b)).sum();
        v[target] = dot(point, point) + 2.0 * (dot(point, &apart) - offsets[target]);
        u[row] = distance - v[target];
        permutation[row] = target;
        cost += distance;
    }
    if !cost.is_finite() {
        return Err(Error::Numerical("the squared distances overflow; rescale x and y".into()));
    }
    Ok(Assignment { permutation, cost, potentials: (u, v) })
}
