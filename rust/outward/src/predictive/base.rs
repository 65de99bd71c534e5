//! The default base density, fitted to the scores themselves.
//!
//! Cells set how mass is spread in the directions in which they are narrow. In the others, such
//! as a column in far smaller units than the rest, the base does, so it must fit well.

use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use outward_runtime::batch;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64Mcg;

use super::{FIXED_SEED, marginals};
use crate::mixture::Mixture;
use crate::{Result, Transport};

/// The tail weights tried for a single component.
const FREEDOMS: [u32; 3] = [5, 10, 30];
/// Rows past this many add time and little else.
const ENOUGH_ROWS: usize = 4000;
/// Fewer rows than this support one component and no more.
const FEW_ROWS: usize = 40;
/// A row is stray beyond this radius, times the root of the dimension, from every component.
const STRAY_RADIUS: f64 = 12.0;
/// Walls are placed to about this share of the widest column. A base thinner than that could
/// miss a cell by many deviations, and so be wide there in every column.
const RESOLUTION: f64 = 1e-11;

pub(super) fn fit(transport: &Transport) -> Result<Mixture> {
    let scores = transport.source();
    let mut rng = Pcg64Mcg::seed_from_u64(FIXED_SEED);
    let mut order: Vec<usize> = (0..scores.nrows()).collect();
    let rows = scores.select(Axis(0), order.partial_shuffle(&mut rng, ENOUGH_ROWS).0);
    let single = best_single(rows.view())?;
    if scores.ncols() == 1 {
        return Ok(single);
    }
    let least = RESOLUTION * single.factors().fold(0.0, |most: f64, x| most.max(x.abs()));
    let base = if scores.nrows() < FEW_ROWS {
        cover_strays(single, scores)?
    } else {
        let base = cover_strays(grown(single, rows.view(), &mut rng)?, scores)?;
        marginals::tune(base, transport, &mut rng)?
    };
    let mut factors = base.factors().to_owned();
    for axis in 0..base.dimension() {
        // Components widen in proportion, or a broad one would gain on the rest.
        let mut spreads = factors.slice_mut(s![.., axis, axis]);
        let thinnest = spreads.fold(f64::INFINITY, |thinnest, &spread| thinnest.min(spread));
        spreads.mapv_inplace(|spread| spread.max(least * (spread / thinnest).min(100.0)));
    }
    Mixture::new(base.weights(), base.centers(), factors.view(), base.freedom())
}

/// The likeliest single component.
fn best_single(rows: ArrayView2<f64>) -> Result<Mixture> {
    let fits = batch::map(FREEDOMS.len(), |index| {
        let fit = Mixture::fit(rows, FREEDOMS[index])?;
        Ok((-fit.log_density(rows)?.sum(), fit))
    })?;
    Ok(fits.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are freedoms").1)
}

/// Several components in place of `single`, if they predict unseen rows better.
fn grown(single: Mixture, rows: ArrayView2<f64>, rng: &mut Pcg64Mcg) -> Result<Mixture> {
    let (center, factor) = (single.centers(), single.factors().index_axis_move(Axis(0), 0));
    let white = (&rows - &center).dot(&single.whiteners().index_axis(Axis(0), 0).t());
    let grown = Mixture::grow(white.view(), rng)?;
    if grown.components() == 1 {
        return Ok(single);
    }
    let centers = grown.centers().dot(&factor.t()) + center;
    let mut factors = grown.factors().to_owned();
    for mut own in factors.outer_iter_mut() {
        factor.dot(&own).assign_to(&mut own);
    }
    Mixture::new(grown.weights(), centers.view(), factors.view(), grown.freedom())
}

/// Adds a component for the rows that the robust fit ignored. Far from its centre in one column,
/// a Student t is as wide in all the others; this one is as wide in each as those rows are.
fn cover_strays(base: Mixture, scores: ArrayView2<f64>) -> Result<Mixture> {
    let (count, dimension) = (base.components(), base.dimension());
    let far = STRAY_RADIUS * STRAY_RADIUS * dimension as f64;
    let center = base.weights().dot(&base.centers());
    let widest =
        |axis| base.factors().slice(s![.., axis, ..]).fold(0.0, |a: f64, b| a.max(b.abs()));
    let (mut strays, mut lengths) = (0.0, Array1::<f64>::zeros(dimension));
    for (index, row) in scores.rows().into_iter().enumerate() {
        if index % 1024 == 0 {
            batch::checkpoint()?;
        }
        let row = row.to_slice().expect("the source is row-major");
        if !(0..count).any(|k| base.squared_radius(k, row) <= far) {
            strays += 1.0;
            (0..dimension).for_each(|i| lengths[i] = libm::hypot(lengths[i], row[i] - center[i]));
        }
    }
    if strays == 0.0 {
        return Ok(base);
    }
    let spread = |axis: usize| (lengths[axis] / f64::sqrt(strays)).max(widest(axis));
    let share = strays / (scores.nrows() + 1) as f64;
    let weights =
        Array1::from_iter(base.weights().iter().map(|w| w * (1.0 - share)).chain([share]));
    let (mut centers, mut factors) = (base.centers().to_owned(), base.factors().to_owned());
    let factor = Array2::from_diag(&Array1::from_shape_fn(dimension, spread));
    centers
        .push(Axis(0), center.view())
        .and(factors.push(Axis(0), factor.view()))
        .expect("same shapes");
    Mixture::new(weights.view(), centers.view(), factors.view(), base.freedom())
}
