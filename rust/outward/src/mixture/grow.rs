//! A fit by EM, with as many components as cross-validation supports.

use nalgebra::DMatrix;
use ndarray::{Array1, Array2, Array3, ArrayView2, Axis};
use outward_runtime::batch;
use rand::{Rng, RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::{MIN_FREEDOM, Mixture};
use crate::{Error, Result};

const FREEDOM: u32 = 12;
const FOLDS: usize = 4;
const ROUNDS: usize = 20;
/// The log likelihood that a mixture must gain over one component.
const CHARGE: f64 = 2.0;
/// Added to each sum of squares.
const LEAST_SCATTER: f64 = 0.3;
const COMPONENTS: [usize; 6] = [2, 3, 4, 6, 8, 12];
/// More rows than this add time and little else.
const ENOUGH_ROWS: usize = 4000;
/// Above this a second scatter costs more, in rows and in time, than it gives.
const MOST_DIMENSIONS: usize = 64;
const FARTHEST: f64 = 1e3;

impl Mixture {
    /// Fits finite points that are white and in random order. Where more components do not help,
    /// the result is one component with the identity as its factor.
    pub(crate) fn grow(points: ArrayView2<f64>, rng: &mut impl Rng) -> Result<Self> {
        let shape = (points.nrows().min(ENOUGH_ROWS), points.ncols());
        let points = Array2::from_shape_fn(shape, |at| points[at].clamp(-FARTHEST, FARTHEST));
        let (rows, dimension) = points.dim();
        let seed: u64 = rng.random();
        let folds: Vec<(Array2<f64>, Array2<f64>)> = (0..FOLDS)
            .map(|fold| {
                let (unseen, seen): (Vec<_>, Vec<_>) =
                    (0..rows).partition(|row| row % FOLDS == fold);
                (points.select(Axis(0), &seen), points.select(Axis(0), &unseen))
            })
            .collect();
        let unit = |freedom| {
            let (center, factor) =
                (Array2::zeros((1, dimension)), Array2::eye(dimension).insert_axis(Axis(0)));
            Mixture::new(ndarray::aview1(&[1.0]), center.view(), factor.view(), freedom)
        };
        if rows < 40 || dimension > MOST_DIMENSIONS {
            return unit(FREEDOM);
        }
        let single =
            |freedom| batch::map(FOLDS, |fold| improve(unit(freedom)?, folds[fold].0.view(), 4));
        let mut fits = single(FREEDOM)?;
        // Components that only mend the weight of the tails would change no level set.
        let mut first = held_out(&fits, &folds)?;
        for freedom in [MIN_FREEDOM, 100] {
            first = first.max(held_out(&single(freedom)?, &folds)?);
        }
        let (mut best, mut best_gain, mut misses) = (fits.clone(), CHARGE, 0);
        for count in COMPONENTS.into_iter().take_while(|count| count * (dimension + 10) <= rows) {
            fits = batch::map(FOLDS, |fold| {
                let mut rng =
                    Pcg64Mcg::seed_from_u64(seed.wrapping_add((count * FOLDS + fold) as u64));
                let seen = folds[fold].0.view();
                improve(split(&fits[fold], count, seen, &mut rng)?, seen, ROUNDS)
            })?;
            let gain = held_out(&fits, &folds)? - first;
            if gain > best_gain {
                (best, best_gain, misses) = (fits.clone(), gain, 0);
            } else {
                misses += 1;
                if misses == 2 + usize::from(best[0].components() == 1) {
                    break;
                }
            }
        }
        if best[0].components() == 1 {
            return unit(FREEDOM);
        }
        improve(best.swap_remove(0), points.view(), ROUNDS)
    }
}

/// The log likelihood of every row under the fit that did not see it. The farthest rows lie
/// outside any useful region, so how far they are is not counted.
fn held_out(fits: &[Mixture], folds: &[(Array2<f64>, Array2<f64>)]) -> Result<f64> {
    let mut logs = Vec::new();
    for (fit, (_, unseen)) in fits.iter().zip(folds) {
        logs.extend(fit.log_density(unseen.view())?);
    }
    let rank = logs.len() * 3 / 100;
    let floor = *logs.select_nth_unstable_by(rank, f64::total_cmp).1;
    Ok(logs.iter().map(|log| log.max(floor)).sum())
}

/// Splits the largest components until there are `count`. The halves differ in place and in size,
/// so that EM can find a second peak, a skew or a heavier tail.
fn split(
    mixture: &Mixture,
    count: usize,
    points: ArrayView2<f64>,
    rng: &mut impl Rng,
) -> Result<Mixture> {
    let mut order: Vec<usize> = (0..mixture.components()).collect();
    let mass = |k: usize| {
        mixture.weights()[k].ln() + 0.5 * mixture.log_determinant(k) / mixture.dimension() as f64
    };
    order.sort_by(|&a, &b| mass(b).total_cmp(&mass(a)));
    let kept = order.len();
    order.extend_from_within(..count - kept);
    let mut weights = mixture.weights().select(Axis(0), &order);
    let mut centers = mixture.centers().select(Axis(0), &order);
    let mut factors = mixture.factors().select(Axis(0), &order);
    let (shares, _) = responsibilities(mixture, points);
    for (old, new) in (kept..count).enumerate() {
        // Cut along a wide, long-tailed axis, found by power iteration from a random start.
        let deviations = &points - &centers.row(old);
        let mut axis = Array1::from_shape_simple_fn(points.ncols(), || rng.random_range(-1.0..1.0));
        for _ in 0..3 {
            let along = deviations.dot(&axis).mapv(|along| along.clamp(-9.0, 9.0));
            axis = (along.mapv(|along| along * (1.0 + along.abs())) * shares.column(order[old]))
                .dot(&deviations);
            axis /= axis.dot(&axis).sqrt().max(f64::MIN_POSITIVE);
        }
        let factor = factors.index_axis(Axis(0), old).to_owned();
        let white = axis.dot(&factor);
        let step = factor.dot(&white) * (0.6 / white.dot(&white).sqrt().max(f64::MIN_POSITIVE));
        for (at, shift, stretch) in [(old, -1.0, 0.8), (new, 1.0, 1.1)] {
            weights[at] /= 2.0;
            centers.row_mut(at).scaled_add(shift, &step);
            factors.index_axis_mut(Axis(0), at).mapv_inplace(|entry| stretch * entry);
        }
    }
    Mixture::new(weights.view(), centers.view(), factors.view(), mixture.freedom())
}

/// Each component's share of each row, and the weight that a Student t gives the row there.
fn responsibilities(mixture: &Mixture, points: ArrayView2<f64>) -> (Array2<f64>, Array2<f64>) {
    let (count, freedom) = (mixture.components(), f64::from(mixture.freedom()));
    let total = mixture.freedom() as i32 + mixture.dimension() as i32;
    // A component's density is in proportion to (ease * damping)^(total / 2).
    let eases: Vec<f64> = (0..count)
        .map(|k| {
            libm::exp(
                (libm::log(mixture.weights()[k]) - mixture.log_determinant(k)) * 2.0
                    / f64::from(total),
            )
        })
        .collect();
    let mut shares = Array2::zeros((points.nrows(), count));
    let mut dampings = shares.clone();
    let flat = "standard layout";
    let rows = (shares.as_slice_mut().expect(flat).chunks_exact_mut(count))
        .zip(dampings.as_slice_mut().expect(flat).chunks_exact_mut(count));
    for ((shares, dampings), point) in
        rows.zip(points.as_slice().expect(flat).chunks_exact(points.ncols()))
    {
        for k in 0..count {
            dampings[k] = f64::from(total) / (freedom + mixture.squared_radius(k, point));
            shares[k] = eases[k] * dampings[k];
        }
        let most = shares.iter().copied().fold(0.0, f64::max);
        shares.iter_mut().for_each(|share| *share = (*share / most).sqrt().powi(total));
        let sum: f64 = shares.iter().sum();
        shares.iter_mut().for_each(|share| *share /= sum);
    }
    (shares, dampings)
}

/// Rounds of EM. Each scatter is drawn toward a sphere of its own size by a few rows' worth, and
/// kept from collapsing on repeated rows.
fn improve(mut mixture: Mixture, points: ArrayView2<f64>, rounds: usize) -> Result<Mixture> {
    let ((rows, dimension), count) = (points.dim(), mixture.components());
    let prior = 0.5 * dimension as f64 * (dimension as f64).sqrt();
    let mut work = DMatrix::zeros(dimension, dimension);
    let columns = points.t().as_standard_layout().into_owned();
    for _ in 0..rounds {
        batch::checkpoint()?;
        let (shares, dampings) = responsibilities(&mixture, points);
        let sizes = shares.sum_axis(Axis(0)) + 1.0;
        let pulls = (shares * dampings).t().as_standard_layout().into_owned();
        let mut centers = Array2::zeros((count, dimension));
        let mut factors = Array3::zeros((count, dimension, dimension));
        for (k, mut factor) in factors.outer_iter_mut().enumerate() {
            let pull = pulls.row(k);
            let center = columns.dot(&pull) / (pull.sum() + 0.1);
            let deviations = &columns - &center.view().insert_axis(Axis(1));
            let pulled = &deviations * &pull;
            for i in 0..dimension {
                (0..=i).for_each(|j| factor[[i, j]] = pulled.row(i).dot(&deviations.row(j)));
            }
            let sphere = factor.diag().sum() / (dimension as f64 * sizes[k]);
            factor.diag_mut().mapv_inplace(|sum| sum + prior * sphere + LEAST_SCATTER);
            factor /= sizes[k] + prior;
            if !factorize(factor.as_slice_mut().expect("standard layout"), &mut work) {
                return Err(Error::Numerical("the errors' scatter overflows; rescale them".into()));
            }
            centers.row_mut(k).assign(&center);
        }
        let weights = sizes / (rows + count) as f64;
        mixture = Mixture::new(weights.view(), centers.view(), factors.view(), mixture.freedom())?;
    }
    Ok(mixture)
}

/// Replaces a symmetric matrix, read from its lower triangle, by its Cholesky factor. `work` is
/// scratch of the same size. Gives false unless the matrix is positive definite.
pub(crate) fn factorize(matrix: &mut [f64], work: &mut DMatrix<f64>) -> bool {
    let dimension = work.nrows();
    work.as_mut_slice().copy_from_slice(matrix);
    work.transpose_mut();
    let Some(cholesky) = std::mem::replace(work, DMatrix::zeros(0, 0)).cholesky() else {
        *work = DMatrix::zeros(dimension, dimension);
        return false;
    };
    *work = cholesky.unpack();
    work.transpose_mut();
    matrix.copy_from_slice(work.as_slice());
    true
}
