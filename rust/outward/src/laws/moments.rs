//! Moments in closed form. Within a cell the radius and the angles are independent, so a moment
//! is a product of one-dimensional ones.

use std::collections::HashMap;
use std::f64::consts::PI;
use std::rc::Rc;

use ndarray::{Array1, Array2};
use outward_runtime::check;

use super::CellLaw;
use crate::reference::partition::{Piece, Split};
use crate::reference::{Reference, Shell};
use crate::{Error, Result, batch};

const MAX_DEGREE: usize = 100_000;
/// With more cells than this, it pays to take the moments of a whole split at once.
const FEW_CELLS: usize = 16;

impl CellLaw {
    /// The mean.
    pub fn mean(&self) -> Array1<f64> {
        let mut mean = vec![0.0; self.reference.dimension()];
        if self.support.is_some() {
            for (center, weight) in self.centers() {
                mean.iter_mut().zip(center).for_each(|(sum, value)| *sum += weight * value);
            }
        }
        mean.into()
    }

    /// The raw moment: the mean of the product of each coordinate to its power.
    pub fn moment(&self, powers: &[u32]) -> Result<f64> {
        let dimension = self.reference.dimension();
        if powers.len() != dimension {
            let (expected, found) = (format!("({dimension},)"), format!("({},)", powers.len()));
            return Err(Error::Shape { name: "powers", expected, found });
        }
        let degree = powers.iter().map(|&power| u128::from(power)).sum();
        check::limit("the sum of powers", degree, MAX_DEGREE, "ask for a lower moment")?;
        let degree = degree as u32;
        let Some(support) = &self.support else {
            return Ok(sphere_moment(powers) / f64::from(degree + 1));
        };
        let mut known = HashMap::new();
        let mut total = 0.0;
        for (shell, range) in self.by_shell() {
            let cells =
                support.cells[range.clone()].iter().map(|&cell| cell as usize - shell.first);
            let cells = cells.zip(&support.weights[range]);
            let directions: f64 = if dimension == 1 {
                cells.map(|(_, weight)| weight).sum()
            } else if support.cells.len() <= FEW_CELLS {
                cells.map(|(cell, weight)| weight * cell_moment(shell.split, cell, powers)).sum()
            } else {
                let moments = split_moments(shell.split, powers, &mut known);
                cells.map(|(cell, weight)| weight * moments[cell]).sum()
            };
            total += directions * radial_moment(&self.reference, shell, degree);
        }
        Ok(total)
    }

    /// The covariance matrix. It is built from centred terms, so thin cells lose no digits.
    pub fn covariance(&self) -> Result<Array2<f64>> {
        let dimension = self.reference.dimension();
        if self.support.is_none() {
            return Ok(Array2::eye(dimension) / (3 * dimension) as f64);
        }
        let mean = self.mean().to_vec();
        // Coordinates past these are a whole sphere in every cell, and add only to the diagonal.
        let active = self.centers().map(|(center, _)| used_columns(center)).max().unwrap_or(0);
        let mut upper = vec![0.0; dimension * dimension];
        let mut offset = vec![0.0; active];
        for (index, ((label, _), (center, weight))) in self.cells().zip(self.centers()).enumerate()
        {
            if index % 1024 == 1023 {
                batch::checkpoint()?;
            }
            add_cell_covariance(&self.reference, label, &center[..active], weight, &mut upper);
            offset.iter_mut().zip(center.iter().zip(&mean)).for_each(|(o, (c, m))| *o = c - m);
            for (row, sums) in upper.chunks_exact_mut(dimension).take(active).enumerate() {
                let factor = weight * offset[row];
                sums[row..].iter_mut().zip(&offset[row..]).for_each(|(sum, o)| *sum += factor * o);
            }
        }
        let entry = |(i, k): (usize, usize)| upper[i.min(k) * dimension + i.max(k)];
        Ok(Array2::from_shape_fn((dimension, dimension), entry))
    }

    fn centers(&self) -> impl Iterator<Item = (&[f64], f64)> {
        let width = self.reference.dimension();
        let all = self.reference.centers().to_slice().expect("centres are row-major");
        self.cells().map(move |(label, weight)| (&all[label * width..][..width], weight))
    }
}

fn used_columns(center: &[f64]) -> usize {
    center.iter().rposition(|&value| value != 0.0).map_or(0, |last| last + 1)
}

/// Adds `weight` times a cell's covariance to the upper triangle of a flat matrix. `center` may
/// leave out trailing zeros.
fn add_cell_covariance(
    reference: &Reference,
    label: usize,
    center: &[f64],
    weight: f64,
    upper: &mut [f64],
) {
    let (dimension, shell) = (reference.dimension(), reference.shell_of(label));
    let thickness =
        shell.count as f64 / reference.cells() as f64 * if dimension == 1 { 2.0 } else { 1.0 };
    // The mean and variance of the radius times the sines so far, which scales what remains.
    let (mut mean, mut variance) = (reference.mid_radius(shell), thickness * thickness / 12.0);
    let mut column = 0;
    for (_, piece) in shell.split.path(label - shell.first) {
        let ([cosine, sine], spread) = (piece.angle.mean, piece.angle.spread());
        let square = variance + mean * mean;
        let row = &mut upper[column * dimension..][column..dimension];
        row[0] += weight * (square * spread.cosine + variance * cosine * cosine);
        let shared = weight * (square * spread.both + variance * cosine * sine);
        (mean, variance) = (mean * sine, square * spread.sine + variance * sine * sine);
        column += 1;
        if piece.rest.is_none() {
            row[1] += shared;
        } else {
            let factor = shared / mean;
            row[1..]
                .iter_mut()
                .zip(center.iter().skip(column))
                .for_each(|(sum, c)| *sum += factor * c);
        }
    }
    let remaining = dimension - column;
    let each = if remaining == 1 { variance } else { (variance + mean * mean) / remaining as f64 };
    (column..dimension).for_each(|axis| upper[axis * (dimension + 1)] += weight * each);
}

/// The mean of the radius, which is signed in one dimension, to the power `degree`.
fn radial_moment(reference: &Reference, shell: Shell<'_>, degree: u32) -> f64 {
    let [inner, outer] = reference.radii(shell);
    let odd = degree % 2 == 1;
    let (far, share) = match reference.dimension() {
        1 if inner == -outer => {
            return if odd { 0.0 } else { outer.powi(degree as i32) / f64::from(degree + 1) };
        }
        1 => {
            let far = if outer > 0.0 { outer } else { inner };
            (far, (2.0 / (reference.cells() as f64 * far.abs())).min(1.0))
        }
        _ => (outer, shell.count as f64 / (shell.first + shell.count) as f64),
    };
    let order = f64::from(degree + 1);
    far.powf(f64::from(degree)) * -(order * (-share).ln_1p()).exp_m1() / (order * share)
}

/// The moment of a uniform direction.
fn sphere_moment(powers: &[u32]) -> f64 {
    if powers.iter().any(|power| power % 2 == 1) {
        return 0.0;
    }
    let half = 0.5 * powers.len() as f64;
    let halves = powers.iter().filter(|&&power| power > 0).map(|&power| 0.5 * f64::from(power));
    let log_numerator: f64 = halves.clone().map(|p| libm::lgamma(p + 0.5) - 0.5 * PI.ln()).sum();
    (log_numerator + libm::lgamma(half) - libm::lgamma(half + halves.sum::<f64>())).exp()
}

/// The moment of a piece's angle, given the powers of the coordinates that its split covers.
fn piece_moment(piece: &Piece, powers: &[u32]) -> f64 {
    piece.angle.moment(powers[0], powers[1..].iter().sum())
}

fn cell_moment(split: &Split, cell: usize, mut powers: &[u32]) -> f64 {
    let mut product = 1.0;
    for (_, piece) in split.path(cell) {
        (product, powers) = (product * piece_moment(piece, powers), &powers[1..]);
    }
    if powers.len() == 1 { product } else { product * sphere_moment(powers) }
}

/// [`cell_moment`] for every cell of a split, each distinct split done once.
fn split_moments(
    split: &Split,
    powers: &[u32],
    known: &mut HashMap<(usize, usize), Rc<Vec<f64>>>,
) -> Rc<Vec<f64>> {
    let key = (split.dimension, split.cells);
    if let Some(moments) = known.get(&key) {
        return Rc::clone(moments);
    }
    let mut moments = Vec::with_capacity(split.cells);
    for piece in &split.pieces {
        let factor = piece_moment(piece, powers);
        match &piece.rest {
            Some(rest) => {
                moments.extend(split_moments(rest, &powers[1..], known).iter().map(|m| factor * m))
            }
            None => moments.push(factor),
        }
    }
    if split.pieces.is_empty() {
        moments.push(sphere_moment(powers));
    }
    Rc::clone(known.entry(key).or_insert(Rc::new(moments)))
}
