//! The default base density, fitted to the scores themselves.
//!
//! Cells set how mass is spread in the directions in which they are narrow. In the others, such
//! as a column in far smaller units than the rest, the base alone does, so it must fit well.

use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64Mcg;

use super::FIXED_SEED;
use crate::Result;
use crate::mixture::Mixture;

/// The tail weights tried for a single component.
const FREEDOMS: [u32; 3] = [5, 10, 30];
/// Rows past this many add time and little else.
const ENOUGH_ROWS: usize = 4000;
/// Fewer rows than this support one component and no more.
const FEW_ROWS: usize = 40;
/// The base's own marginal quantiles come from this many draws.
const DRAWS: usize = 16_384;
/// The share of each marginal beyond each of the two quantiles that are matched.
const TAIL: f64 = 0.05;

pub(super) fn fit(scores: ArrayView2<f64>) -> Result<Mixture> {
    let mut rng = Pcg64Mcg::seed_from_u64(FIXED_SEED);
    let mut order: Vec<usize> = (0..scores.nrows()).collect();
    let rows = scores.select(Axis(0), order.partial_shuffle(&mut rng, ENOUGH_ROWS).0);
    let single = best_single(rows.view())?;
    if scores.ncols() == 1 || scores.nrows() < FEW_ROWS {
        return Ok(single);
    }
    let (center, factor) = (single.centers(), single.factors().index_axis_move(Axis(0), 0));
    let white = (&rows - &center).dot(&single.whiteners().index_axis(Axis(0), 0).t());
    let white = white.mapv(|x| x.clamp(-1e3, 1e3));
    let grown = Mixture::grow(white.as_standard_layout().view(), &mut rng)?;
    if grown.components() == 1 {
        return match_marginals(&single, scores, &mut rng);
    }
    let centers = grown.centers().dot(&factor.t()) + center;
    let mut factors = grown.factors().to_owned();
    for mut own in factors.outer_iter_mut() {
        factor.dot(&own).assign_to(&mut own);
    }
    let base = Mixture::new(grown.weights(), centers.view(), factors.view(), grown.freedom())?;
    match_marginals(&base, scores, &mut rng)
}

/// The likeliest single component.
fn best_single(rows: ArrayView2<f64>) -> Result<Mixture> {
    let mut fits = Vec::new();
    for freedom in FREEDOMS {
        let fit = Mixture::fit(rows, freedom)?;
        fits.push((-fit.log_density(rows)?.sum(), fit));
    }
    Ok(fits.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are freedoms").1)
}

/// Shifts and stretches each column so that its central interval is that of the scores.
fn match_marginals(base: &Mixture, scores: ArrayView2<f64>, rng: &mut Pcg64Mcg) -> Result<Mixture> {
    let mut draws = Array2::zeros((DRAWS, base.dimension()));
    for mut draw in draws.rows_mut() {
        base.draw(rng, draw.as_slice_mut().expect("standard layout"));
    }
    let (mut centers, mut factors) = (base.centers().to_owned(), base.factors().to_owned());
    for axis in 0..base.dimension() {
        let (middle, width) = central_interval(draws.column(axis).to_owned());
        let (wanted_middle, wanted_width) = central_interval(scores.column(axis).to_owned());
        // A column that is mostly one value has no interval to match.
        if wanted_width > 0.0 && width > 0.0 {
            let stretch = (wanted_width / width).clamp(0.25, 4.0);
            centers.column_mut(axis).mapv_inplace(|x| wanted_middle + stretch * (x - middle));
            factors.slice_mut(s![.., axis, ..]).mapv_inplace(|x| stretch * x);
        }
    }
    Mixture::new(base.weights(), centers.view(), factors.view(), base.freedom())
}

/// The middle and the width of the interval that leaves out [`TAIL`] of new values at each end.
fn central_interval(values: Array1<f64>) -> (f64, f64) {
    let mut values = values.to_vec();
    let cells = (values.len() + 1) as f64;
    let [low, high] = [TAIL, 1.0 - TAIL].map(|level| {
        let position = level * cells - 1.0;
        let (_, &mut below, rest) =
            values.select_nth_unstable_by(position as usize, f64::total_cmp);
        below + position.fract() * (rest.iter().copied().fold(f64::INFINITY, f64::min) - below)
    });
    (low + (high - low) / 2.0, high - low)
}
