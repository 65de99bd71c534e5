//! Tuning a base, a column at a time, until the law has the scores' centres and spreads.
//!
//! Equal masses favour the cells in which the base has little, so a base that fits the scores
//! gives a law that is too wide wherever cells are. By how much is found by trial draws.

use ndarray::{Array2, ArrayView1, ArrayView2, s};
use outward_runtime::batch;
use rand::{Rng, RngExt};

use super::FIXED_SEED;
use super::build;
use super::plan::Plan;
use super::shapes::Filling;
use crate::cells::Cell;
use crate::mixture::Mixture;
use crate::{Result, Transport};

/// A trial takes about this many draws, from at most this many cells.
const TRIAL_DRAWS: usize = 12_288;
const TRIAL_CELLS: usize = 1024;
const MAX_TRIALS: usize = 6;
/// The share of new scores that each column's central interval should hold.
const COVERAGE: f64 = 0.9;
/// A column's centre is its mean with this share of the scores clipped at each end.
const CLIPPED: f64 = 0.01;
/// A miss this small, as a share of the interval's half width, is left alone. It is worth
/// about 0.007 of coverage.
const CLOSE: f64 = 0.02;
/// A miss this large is worth a second way of correcting it.
const FAR: f64 = 0.1;

/// A cell of the trials, with what is known of its shape.
struct Tried {
    label: usize,
    cell: Option<Cell>,
}

/// The map `x -> to + stretch * (x - from)` of one column.
#[derive(Clone, Copy)]
struct Move {
    from: f64,
    to: f64,
    stretch: f64,
}

/// How far a column's draws are from its scores, and two ways to bring them nearer.
struct Correction {
    miss: f64,
    /// Matches the centre and the coverage.
    about_center: Move,
    /// Matches the interval's ends, for a skewed column whose cells hold one end in place.
    by_ends: Move,
}

pub(super) fn tune(base: Mixture, transport: &Transport, rng: &mut impl Rng) -> Result<Mixture> {
    let (cells, dimension) = (transport.n() + 1, base.dimension());
    let count = cells.min(TRIAL_CELLS);
    // One label from each of equal runs, so that every shell and direction has its share.
    let labels: Vec<u32> = (0..count)
        .map(|run| rng.random_range(run * cells / count..(run + 1) * cells / count) as u32)
        .collect();
    let mut filling = Filling::new(transport, base)?;
    let tried = |label, cell| Tried { label, cell };
    let tried: Vec<Tried> = match filling.diagram.has_vertices() {
        true => filling.diagram.map(&labels, |cell| tried(cell.label(), Some(cell)))?,
        false => labels.iter().map(|&label| tried(label as usize, None)).collect(),
    };
    let mut best = (filling.base.centers().to_owned(), filling.base.factors().to_owned());
    let mut least_misses = vec![f64::INFINITY; dimension];
    let mut stalled = vec![false; dimension];
    for _ in 0..MAX_TRIALS {
        let (draws, base) = (trial(&filling, &tried)?, &filling.base);
        let corrections = batch::map(dimension, |axis| {
            Ok(correction(draws.column(axis), transport.source().column(axis)))
        })?;
        let (mut centers, mut factors) = (base.centers().to_owned(), base.factors().to_owned());
        let mut moved = false;
        for (axis, correction) in corrections.into_iter().enumerate() {
            let Some(Correction { miss, about_center, by_ends }) = correction else { continue };
            let (mut center, mut factor) =
                (centers.column_mut(axis), factors.slice_mut(s![.., axis, ..]));
            // Where the cells decide, moving the base does not help, and the move is not kept.
            let better = miss < (0.9 * least_misses[axis]).max(CLOSE);
            if better {
                least_misses[axis] = miss;
                best.0.column_mut(axis).assign(&center);
                best.1.slice_mut(s![.., axis, ..]).assign(&factor);
            }
            stalled[axis] |= !better && miss > FAR;
            if miss > CLOSE && (better || stalled[axis]) {
                let Move { from, to, stretch } = if stalled[axis] { by_ends } else { about_center };
                center.mapv_inplace(|x| to + stretch * (x - from));
                factor *= stretch;
                moved = true;
            }
        }
        if !moved {
            break;
        }
        filling.base =
            Mixture::new(base.weights(), centers.view(), factors.view(), base.freedom())?;
    }
    Mixture::new(filling.base.weights(), best.0.view(), best.1.view(), filling.base.freedom())
}

/// Draws from the tried cells, with the same random numbers each time.
fn trial(filling: &Filling, tried: &[Tried]) -> Result<Array2<f64>> {
    let (per_cell, dimension) = (TRIAL_DRAWS / tried.len(), filling.base.dimension());
    let mut draws = vec![0.0; tried.len() * per_cell * dimension];
    batch::for_each(tried.iter().zip(draws.chunks_mut(per_cell * dimension)), |(tried, draws)| {
        let shape = match &tried.cell {
            Some(cell) => build::from_cell(filling, cell),
            None => build::by_probing(filling, tried.label)?,
        };
        let first = tried.label * per_cell;
        let plan = |row| Plan::stratified(!FIXED_SEED, first + row, per_cell, false);
        filling.draw(plan, |_| Ok(&shape), draws)
    })?;
    Ok(ArrayView2::from_shape((draws.len() / dimension, dimension), &draws)
        .expect("whole rows")
        .to_owned())
}

/// `None` for a column that is mostly one value, which has no interval to match.
fn correction(draws: ArrayView1<f64>, scores: ArrayView1<f64>) -> Option<Correction> {
    let (mut draws, mut scores) = (draws.to_vec(), scores.to_vec());
    let [least, most] = [CLIPPED, 1.0 - CLIPPED].map(|level| quantile(&mut scores, level));
    let [from, to] = [&draws, &scores].map(|values| {
        least
            + values.iter().map(|x| x.clamp(least, most) - least).sum::<f64>() / values.len() as f64
    });
    let ends = |values: &mut [f64]| [-0.5, 0.5].map(|side| quantile(values, 0.5 + side * COVERAGE));
    let ([low, high], [wanted_low, wanted_high]) = (ends(&mut draws), ends(&mut scores));
    if !(least < most && low < from && from < high) {
        return None;
    }
    // The stretch at which the interval would just reach each score.
    scores.iter_mut().for_each(|x| *x = ((*x - to) / (high - from)).max((*x - to) / (low - from)));
    let stretch = quantile(&mut scores, COVERAGE).clamp(0.5, 2.0);
    let miss = libm::hypot(libm::log(stretch), 2.0 * (to - from) / (high - low));
    let widening = ((wanted_high - wanted_low) / (high - low)).clamp(0.5, 2.0);
    let by_ends = Move { from: low, to: wanted_low, stretch: widening };
    Some(Correction { miss, about_center: Move { from, to, stretch }, by_ends })
}

/// The value that a new one is below with about this probability. Reorders `values`.
fn quantile(values: &mut [f64], level: f64) -> f64 {
    let rank = (level * (values.len() + 1) as f64).round() as usize;
    *values.select_nth_unstable_by(rank.clamp(1, values.len()) - 1, f64::total_cmp).1
}
