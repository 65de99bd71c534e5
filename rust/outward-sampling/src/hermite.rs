//! Inverting a CDF by piecewise Hermite interpolation, after Hörmann and Leydold (2003).
//!
//! The accuracy of a table is its u-error, the largest `|u - cdf(ppf(u))|`.
//!
//! ```
//! use outward_sampling::hermite::{Closures, HermiteTable, Options};
//! let exponential = Closures::new(|x| -(-x).exp_m1()).pdf(|x| (-x).exp());
//! let options = Options { domain: (0.0, f64::INFINITY), ..Options::default() };
//! let table = HermiteTable::new(exponential, &options)?;
//! assert!((table.ppf(0.5) - 2f64.ln()).abs() < 1e-11);
//! assert!(table.max_error() <= 1e-12);
//! # Ok::<(), outward_sampling::Error>(())
//! ```

mod distribution;
mod piece;
mod refine;
mod span;
#[cfg(feature = "serde")]
mod stored;
#[cfg(test)]
mod tests;
mod truncation;

pub use distribution::{Closures, Distribution, Function};
use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use outward_runtime::{Error, Result, batch, check};
use piece::Piece;
use rand::{Rng, RngExt};
use truncation::{Truncated, Truncation};

use crate::cumulative::Cumulative;

/// The most intervals in a table.
pub const MAX_INTERVALS: usize = 100_000;

const NANOSECONDS_PER_VALUE: f64 = 1.5;

/// How to build a [`HermiteTable`].
///
/// ```
/// use outward_sampling::hermite::{Closures, HermiteTable, Options};
/// let options = Options { domain: (0.0, 1.0), order: 1, u_resolution: 1e-6, ..Options::default() };
/// let table = HermiteTable::new(Closures::new(|x| x * x), &options)?;
/// assert!((table.ppf(0.25) - 0.5).abs() < 1e-6);
/// # Ok::<(), outward_sampling::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Options {
    /// The closed interval that the distribution is truncated to; the whole line by default.
    pub domain: (f64, f64),
    /// The degree of the pieces: 1, 3 (the default; needs the density) or 5 (and its slope).
    pub order: usize,
    /// The u-error to stay within, from 1e-15 to 1e-2; 1e-12 by default.
    pub u_resolution: f64,
    /// Points to use as knots, such as kinks of the density.
    pub construction_points: Vec<f64>,
}

impl Default for Options {
    fn default() -> Self {
        let domain = (f64::NEG_INFINITY, f64::INFINITY);
        Self { domain, order: 3, u_resolution: 1e-12, construction_points: Vec::new() }
    }
}

impl Options {
    fn check(&self, distribution: &impl Distribution) -> Result<()> {
        let Self { domain: (lower, upper), order, u_resolution, construction_points } = self;
        if ![1, 3, 5].contains(order) {
            return Err(Error::invalid("order", format!("must be 1, 3 or 5, but is {order}")));
        }
        if !(1e-15..=1e-2).contains(u_resolution) {
            let reason = format!("must be from 1e-15 to 1e-2, but is {u_resolution:?}");
            return Err(Error::invalid("u_resolution", reason));
        }
        if lower.is_nan() || upper.is_nan() || lower >= upper {
            let reason = format!("must have lower < upper, but is ({lower:?}, {upper:?})");
            return Err(Error::invalid("domain", reason));
        }
        for (function, enough_without) in [(Function::Pdf, 1), (Function::Dpdf, 3)] {
            if *order > enough_without && !distribution.has(function) {
                let name = function.name();
                let reason = format!(
                    "{order} needs the distribution's {name}; add it, or use order {enough_without}"
                );
                return Err(Error::invalid("order", reason));
            }
        }
        let count = construction_points.len() as u128;
        check::limit("the count of construction points", count, MAX_INTERVALS, "pass fewer")?;
        check::finite("construction_points", construction_points, 1)
    }
}

/// An approximate quantile function that never decreases, not even by rounding.
///
/// ```
/// use outward_sampling::hermite::{Closures, HermiteTable, Options};
/// use rand::SeedableRng;
/// let logistic = Closures::new(|x| 1.0 / (1.0 + (-x).exp())).pdf(|x| 0.5 / (1.0 + x.cosh()));
/// let table = HermiteTable::new(logistic, &Options::default())?;
/// let draws = table.sample(10_000, &mut rand_pcg::Pcg64::seed_from_u64(1))?;
/// assert!(draws.iter().sum::<f64>().abs() / 10_000.0 < 0.1);
///
/// let mut quantiles = [0.0; 3];
/// table.quantiles(&[0.0, 0.75, 1.0], &mut quantiles)?;
/// assert!(quantiles[0].is_infinite() && (quantiles[1] - 3f64.ln()).abs() < 1e-10);
/// # Ok::<(), outward_sampling::Error>(())
/// ```
#[derive(Clone)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(try_from = "stored::Stored", into = "stored::Stored"))]
pub struct HermiteTable {
    /// The first and last are constants that stand for the cut tails.
    pieces: Vec<Piece>,
    choice: Cumulative,
    truncation: Truncation,
    max_error: f64,
}

impl HermiteTable {
    /// Builds the table, refining all intervals of one level with a few calls of `distribution`.
    ///
    /// Where doubles are too coarse for the resolution, [`Self::max_error`] tells what they allow.
    pub fn new(distribution: impl Distribution, options: &Options) -> Result<Self> {
        options.check(&distribution)?;
        let mut truncated = Truncated::new(distribution, options.domain)?;
        let (pieces, max_error) = refine::pieces(&mut truncated, options)?;
        Self::assemble(pieces, truncated.truncation, max_error)
    }

    fn assemble(pieces: Vec<Piece>, truncation: Truncation, max_error: f64) -> Result<Self> {
        let bounds = pieces.iter().map(|piece| piece.start).chain([1.0]).collect();
        Ok(Self { choice: Cumulative::from_bounds(bounds)?, pieces, truncation, max_error })
    }

    /// The count of polynomial pieces.
    pub fn intervals(&self) -> usize {
        self.pieces.len() - 2
    }

    /// The u-error over the whole of [0, 1], as estimated from checks in every interval.
    pub fn max_error(&self) -> f64 {
        self.max_error
    }

    /// The quantile of `u` in [0, 1]. It is finite: 0 and 1 give the points where tails are cut.
    #[inline]
    pub fn ppf(&self, u: f64) -> f64 {
        self.pieces[self.choice.find(u)].at(u)
    }

    /// Replaces each uniform by its [`Self::ppf`], on the calling thread.
    pub fn ppf_in_place(&self, uniforms: &mut [f64]) {
        let (blocks, rest) = uniforms.as_chunks_mut();
        dispatch!(Level::new(), simd => invert_blocks(simd, self, blocks));
        rest.iter_mut().for_each(|u| *u = self.ppf(*u));
    }

    /// Replaces each uniform by its [`Self::ppf`], on all threads.
    pub fn transform(&self, uniforms: &mut [f64]) -> Result<()> {
        batch::fill_rows(uniforms, 1, NANOSECONDS_PER_VALUE, |_, uniforms| {
            self.ppf_in_place(uniforms);
            Ok(())
        })
    }

    /// As [`Self::ppf`], but 0 and 1 give the domain's ends, and anything beyond them NaN.
    #[inline]
    pub fn quantile(&self, u: f64) -> f64 {
        match u {
            _ if u > 0.0 && u < 1.0 => self.ppf(u),
            0.0 => self.truncation.domain.0,
            1.0 => self.truncation.domain.1,
            _ => f64::NAN,
        }
    }

    /// Writes the [`Self::quantile`] of each level to `output`, on all threads.
    pub fn quantiles(&self, levels: &[f64], output: &mut [f64]) -> Result<()> {
        crate::check_length("output", output.len(), levels.len())?;
        batch::fill_rows(output, 1, NANOSECONDS_PER_VALUE, |first, output| {
            for (output, levels) in output.chunks_mut(1024).zip(levels[first..].chunks(1024)) {
                output.copy_from_slice(&levels[..output.len()]);
                if output.iter().filter(|&&u| (u > 0.0) & (u < 1.0)).count() == output.len() {
                    self.ppf_in_place(output);
                } else {
                    output.iter_mut().for_each(|u| *u = self.quantile(*u));
                }
            }
            Ok(())
        })
    }

    /// Draws `count` values, one uniform of `rng` each.
    pub fn sample(&self, count: usize, rng: &mut impl Rng) -> Result<Vec<f64>> {
        let mut draws = Vec::with_capacity(check::output_size(count, 1)?);
        while draws.len() < count {
            let first = draws.len();
            draws.extend((first..count.min(first + (1 << 17))).map(|_| rng.random::<f64>()));
            self.transform(&mut draws[first..])?;
        }
        Ok(draws)
    }

    /// `|u - cdf(ppf(u))|` at each uniform, for the distribution that the table was built from.
    pub fn u_errors(&self, distribution: impl Distribution, uniforms: &[f64]) -> Result<Vec<f64>> {
        let points: Vec<f64> = uniforms.iter().map(|&u| self.ppf(u)).collect();
        let levels = Truncated { distribution, truncation: self.truncation }.cdf(&points)?;
        Ok(levels.iter().zip(uniforms).map(|(level, u)| (level - u).abs()).collect())
    }
}

#[simd]
fn invert_blocks<S: Simd>(simd: S, table: &HermiteTable, blocks: &mut [[f64; 64]]) {
    for block in blocks {
        let indices = table.choice.find_each(block);
        for (levels, indices) in block.as_chunks_mut().0.iter_mut().zip(indices.as_chunks().0) {
            Piece::each_at(simd, &table.pieces, indices, levels);
        }
    }
}

impl std::fmt::Debug for HermiteTable {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        (formatter.debug_struct("HermiteTable"))
            .field("domain", &self.truncation.domain)
            .field("intervals", &self.intervals())
            .field("max_error", &self.max_error)
            .finish()
    }
}
