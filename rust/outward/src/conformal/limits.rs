//! Known limits on the outcomes.

use ndarray::ArrayView2;

use crate::{Error, Result};

/// A box that holds every outcome. Regions are cut to it and draws are clipped to it.
///
/// ```
/// use outward::conformal::{Limits, Options};
/// let never_negative = Limits::new(vec![0.0; 2], vec![f64::INFINITY; 2])?;
/// assert_eq!(never_negative.lower(), [0.0, 0.0]);
/// let options = Options { limits: Some(never_negative), ..Options::default() };
/// # Ok::<(), outward::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(try_from = "StoredLimits", into = "StoredLimits"))]
pub struct Limits(StoredLimits);

type StoredLimits = (Vec<f64>, Vec<f64>);

impl Limits {
    /// The least and the greatest value of each output; an infinite one sets no limit.
    pub fn new(lower: Vec<f64>, upper: Vec<f64>) -> Result<Self> {
        if lower.len() != upper.len() || !lower.iter().zip(&upper).all(|(low, high)| low < high) {
            let reason =
                format!("must have each lower below its upper, but are {lower:?} and {upper:?}");
            return Err(Error::invalid("limits", reason));
        }
        Ok(Self((lower, upper)))
    }

    /// The least value of each output.
    pub fn lower(&self) -> &[f64] {
        &self.0.0
    }

    /// The greatest value of each output.
    pub fn upper(&self) -> &[f64] {
        &self.0.1
    }

    pub(super) fn holds<'a>(&self, point: impl IntoIterator<Item = &'a f64>) -> bool {
        let sides = self.lower().iter().zip(self.upper());
        point.into_iter().zip(sides).all(|(value, (low, high))| low <= value && value <= high)
    }

    pub(super) fn clip(&self, point: &mut [f64]) {
        point.iter_mut().enumerate().for_each(|(axis, value)| *value = self.clip_on(axis, *value));
    }

    pub(super) fn clip_on(&self, axis: usize, value: f64) -> f64 {
        value.max(self.lower()[axis]).min(self.upper()[axis])
    }

    pub(super) fn check(&self, outcomes: ArrayView2<f64>) -> Result<()> {
        let (count, dimension) = (self.lower().len(), outcomes.ncols());
        if count != dimension {
            return Err(Error::invalid(
                "limits",
                format!("are for {count} outputs, not {dimension}"),
            ));
        }
        match outcomes.outer_iter().position(|outcome| !self.holds(outcome)) {
            Some(row) => {
                let reason = format!(
                    "are outside the limits in row {row}; widen the limits or mend that row"
                );
                Err(Error::invalid("outcomes", reason))
            }
            None => Ok(()),
        }
    }
}

impl From<Limits> for StoredLimits {
    fn from(limits: Limits) -> Self {
        limits.0
    }
}

impl TryFrom<StoredLimits> for Limits {
    type Error = Error;

    fn try_from((lower, upper): StoredLimits) -> Result<Self> {
        Self::new(lower, upper)
    }
}
