//! Learning the default score from rows that are set aside. Nothing here reads another row.

use ndarray::{ArrayView2, Axis};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::Ranking;
use super::base::Base;
use crate::mixture::Mixture;
use crate::{Error, Result, Target, Transport};

/// Heavy enough tails to ignore outliers, light enough to lose little on Gaussian rows.
const FREEDOM: u32 = 10;
/// The level at which shell weights are compared.
const TRIAL_COVERAGE: f64 = 0.9;
/// Shell weights to try, as multiples of the radius that holds that share of the rows.
const TRIAL_WEIGHTS: [f64; 2] = [0.5, 1.5];
/// The standard error of the volumes compared, as a share of each.
const TRIAL_PRECISION: f64 = 0.02;
/// A weight must shrink the trial region to this share, or its gain may be noise.
const CLEAR_GAIN: f64 = 0.92;
/// With fewer rows or more columns than these, a trial has too few shells to show a gain.
const TRIAL_LIMITS: (usize, usize) = (40, 8);

/// `count` of the rows below `n`, ascending, from a fixed seed.
pub(super) fn pick_rows(n: usize, count: usize) -> Vec<u32> {
    let mut rng = Pcg64Mcg::seed_from_u64(0);
    let mut keyed: Vec<(u64, u32)> = (0..n as u32).map(|row| (rng.random(), row)).collect();
    let mut rows: Vec<u32> = keyed.select_nth_unstable(count).0.iter().map(|key| key.1).collect();
    rows.sort_unstable();
    rows
}

/// A robust Mahalanobis radius and a shell weight, from the rows `aside`.
pub(super) fn shape(transport: &Transport, aside: &[u32]) -> Result<(Base, f64)> {
    let aside: Vec<usize> = aside.iter().map(|&row| row as usize).collect();
    let rows = transport.source().select(Axis(0), &aside);
    let base = Base::Radius(ellipse(rows.view())?);
    let (least_rows, most_columns) = TRIAL_LIMITS;
    if transport.reference().is_err() || rows.nrows() < least_rows || rows.ncols() > most_columns {
        return Ok((base, 0.0));
    }
    let weight = match best_weight(rows.view(), &base) {
        // Any weight is valid, so rows that defeat a trial fit only settle the choice.
        Err(Error::NotCertified { .. } | Error::Numerical(_)) => 0.0,
        weight => weight?,
    };
    Ok((base, weight))
}

/// A robust centre and scatter. A column that is constant here may vary in the ranked rows, and
/// a hair's width for it would blow the region up along the others; it takes their least spread.
pub(super) fn ellipse(rows: ArrayView2<f64>) -> Result<Mixture> {
    let fitted = Mixture::fit(rows, FREEDOM)?;
    let mut factors = fitted.factors().to_owned();
    let (constant, varying): (Vec<usize>, Vec<usize>) = (0..rows.ncols())
        .partition(|&axis| rows.column(axis).iter().all(|&value| value == rows[[0, axis]]));
    let least = varying.iter().map(|&axis| factors[[0, axis, axis]]).reduce(f64::min);
    for axis in constant {
        factors[[0, axis, axis]] = factors[[0, axis, axis]].max(least.unwrap_or(1.0));
    }
    Mixture::new(fitted.weights(), fitted.centers(), factors.view(), FREEDOM)
}

/// The weight that gives the smallest region on a transport of these rows alone.
fn best_weight(rows: ArrayView2<f64>, base: &Base) -> Result<f64> {
    let trial = crate::fit(rows, Target::Default)?;
    let region =
        |weight| Ranking::shaped(&trial, base.clone(), weight, Vec::new())?.region(TRIAL_COVERAGE);
    let plain = region(0.0)?;
    let radius = plain.highest_limit();
    let mut best = (CLEAR_GAIN * plain.rough_volume(TRIAL_PRECISION)?, 0.0);
    for weight in TRIAL_WEIGHTS.map(|multiple| multiple * radius) {
        if weight > 0.0 && weight.is_finite() {
            let volume = region(weight)?.rough_volume(TRIAL_PRECISION)?;
            best = if volume < best.0 { (volume, weight) } else { best };
        }
    }
    Ok(best.1)
}
