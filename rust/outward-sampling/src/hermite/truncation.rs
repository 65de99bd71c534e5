//! A distribution restricted to a domain, with its values checked and normalised.

use outward_runtime::{Error, Result, batch};

use super::{Distribution, Function};

/// How a raw CDF value becomes a level in [0, 1].
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Truncation {
    pub domain: (f64, f64),
    /// Whether minus the survival function stands in for the CDF, to keep an upper tail's digits.
    survival: bool,
    base: f64,
    mass: f64,
}

impl Truncation {
    /// What one rounding of the raw CDF does to a level.
    pub fn noise(&self) -> f64 {
        f64::EPSILON / 2.0 * self.base.abs().max((self.base + self.mass).abs()) / self.mass
    }
}

pub(super) struct Truncated<D> {
    pub distribution: D,
    pub truncation: Truncation,
}

impl<D: Distribution> Truncated<D> {
    pub fn new(distribution: D, domain: (f64, f64)) -> Result<Self> {
        let truncation = Truncation { domain, survival: false, base: 0.0, mass: 1.0 };
        let mut this = Self { distribution, truncation };
        let (lower, upper) = domain;
        let at_lower = this.level_at(lower)?;
        let survival = at_lower > 0.5 && this.distribution.has(Function::Sf);
        this.truncation.survival = survival;
        let (mut base, top) = (this.level_at(lower)?, this.level_at(upper)?);
        if at_lower > 0.0 {
            // The domain is closed, so an atom on its lower end belongs to it.
            let just_below = this.raw(&[lower.next_down()])?[0];
            if base - just_below > 1e-9 * (top - base) {
                base = just_below;
            }
        }
        this.truncation = Truncation { domain, survival, base, mass: top - base };
        if top < base {
            let reason = format!("decreases from x = {lower:?} to x = {upper:?}");
            return Err(Error::invalid("cdf", reason + "; it must rise from 0 to 1"));
        }
        if !(top - base).is_normal() || this.truncation.noise() > 1e-5 {
            return Err(Error::invalid(
                "domain",
                format!(
                    "({lower:?}, {upper:?}) holds probability {:.1e}, too little for the cdf's \
                     digits; widen it, or for an upper tail give the distribution an sf",
                    top - base
                ),
            ));
        }
        Ok(this)
    }

    fn level_at(&mut self, x: f64) -> Result<f64> {
        if x.is_infinite() {
            return Ok(f64::from(x > 0.0) - f64::from(self.truncation.survival));
        }
        Ok(self.cdf(&[x])?[0])
    }

    fn evaluate(&mut self, function: Function, points: &[f64]) -> Result<Vec<f64>> {
        let mut values = Vec::with_capacity(points.len());
        for points in points.chunks(1 << 15) {
            batch::checkpoint()?;
            let batch = self.distribution.evaluate(function, points)?;
            crate::check_length(function.name(), batch.len(), points.len())?;
            values.extend(batch);
        }
        Ok(values)
    }

    fn raw(&mut self, points: &[f64]) -> Result<Vec<f64>> {
        if self.truncation.survival {
            return Ok(self.evaluate(Function::Sf, points)?.iter().map(|tail| -tail).collect());
        }
        self.evaluate(Function::Cdf, points)
    }

    pub fn cdf(&mut self, points: &[f64]) -> Result<Vec<f64>> {
        let Truncation { survival, base, mass, .. } = self.truncation;
        let mut levels = self.raw(points)?;
        for (level, x) in levels.iter_mut().zip(points) {
            if !level.is_finite() {
                let reason = format!("is {level} at x = {x:?}; fix it there, or narrow the domain");
                return Err(Error::invalid(if survival { "sf" } else { "cdf" }, reason));
            }
            *level = (*level - base) / mass;
        }
        Ok(levels)
    }

    /// The density, or its slope. Either may be NaN or infinite: pieces then do without it.
    pub fn derivative(&mut self, function: Function, points: &[f64]) -> Result<Vec<f64>> {
        let mut values = self.evaluate(function, points)?;
        values.iter_mut().for_each(|value| *value /= self.truncation.mass);
        Ok(values)
    }
}
