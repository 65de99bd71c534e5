//! Densities as users give them, and their values brought to a safe scale.

use ndarray::Array2;
use outward_runtime::{Error, Result, batch};

/// Whether numbers are densities or their logs. Neither need be normalised.
///
/// ```
/// use outward_sampling::interpolant::{Interpolant, Scale};
/// let faint = Interpolant::tabulated(vec![vec![0.0, 1.0]], vec![-5e3; 2], Scale::Logarithmic)?;
/// assert_eq!(faint.log_total_mass(), -5e3);
/// # Ok::<(), outward_sampling::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Scale {
    /// Densities: finite, and not negative.
    Linear,
    /// Natural logs of densities; minus infinity is allowed.
    Logarithmic,
}

impl Scale {
    pub(super) fn zero(self) -> f64 {
        if self == Self::Linear { 0.0 } else { f64::NEG_INFINITY }
    }

    /// The largest of `values`, or an error with the `place` of the first that is not a density.
    pub(super) fn peak(self, values: &[f64], place: impl Fn(usize) -> String) -> Result<f64> {
        let valid = |value: f64| (value >= self.zero()) & (value < f64::INFINITY);
        let (mut peaks, mut all_valid) = ([self.zero(); 8], true);
        for stretch in values.chunks(1 << 20) {
            batch::checkpoint()?;
            for values in stretch.chunks(peaks.len()) {
                for (peak, &value) in peaks.iter_mut().zip(values) {
                    all_valid &= valid(value);
                    *peak = if value > *peak { value } else { *peak };
                }
            }
        }
        if all_valid {
            return Ok(peaks.into_iter().fold(self.zero(), f64::max));
        }
        let index = values.iter().position(|&value| !valid(value)).unwrap_or(0);
        let (name, rule) = match self {
            Self::Linear => ("the density", "finite and not negative"),
            Self::Logarithmic => ("the log density", "a number below infinity"),
        };
        let reason = format!("is {:?} at {}; it must be {rule}", values[index], place(index));
        Err(Error::invalid(name, reason))
    }
}

/// A density that is evaluated in batches and may fail. Any closure of one point is one.
///
/// ```
/// use outward_sampling::Result;
/// use outward_sampling::interpolant::{Density, Interpolant};
/// struct SumOfCoordinates;
/// impl Density for SumOfCoordinates {
///     fn evaluate(&mut self, points: ndarray::Array2<f64>) -> Result<Vec<f64>> {
///         Ok(points.sum_axis(ndarray::Axis(1)).to_vec())
///     }
/// }
/// assert_eq!(Interpolant::on_grid(vec![vec![0.0, 1.0]; 2], SumOfCoordinates)?.total_mass(), 1.0);
/// # Ok::<(), outward_sampling::Error>(())
/// ```
pub trait Density {
    /// The value at each row of `points`. Wrap your own errors in [`Error::Callback`].
    fn evaluate(&mut self, points: Array2<f64>) -> Result<Vec<f64>>;

    /// What the values are.
    fn scale(&self) -> Scale {
        Scale::Linear
    }
}

impl<F: FnMut(&[f64]) -> f64> Density for F {
    fn evaluate(&mut self, points: Array2<f64>) -> Result<Vec<f64>> {
        let mut values = Vec::with_capacity(points.nrows());
        let flat = outward_runtime::check::points("points", &points.view(), points.ncols())?;
        for rows in flat.chunks(1024 * points.ncols().max(1)) {
            batch::checkpoint()?;
            values.extend(rows.chunks_exact(points.ncols()).map(&mut *self));
        }
        Ok(values)
    }
}

/// Marks a [`Density`] as giving logs.
///
/// ```
/// use outward_sampling::interpolant::{Interpolant, LogDensity};
/// let log_likelihood = LogDensity(|x: &[f64]| -1e4 - x[0] * x[0]);
/// let law = Interpolant::on_grid(vec![vec![-1.0, 0.0, 1.0]], log_likelihood)?;
/// assert!(law.mean()?[0].abs() < 1e-15);
/// # Ok::<(), outward_sampling::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct LogDensity<D>(pub D);

impl<D: Density> Density for LogDensity<D> {
    fn evaluate(&mut self, points: Array2<f64>) -> Result<Vec<f64>> {
        self.0.evaluate(points)
    }

    fn scale(&self) -> Scale {
        Scale::Logarithmic
    }
}

/// The density that relative values are multiples of, chosen so that their sums cannot overflow.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Unit {
    pub scale: Scale,
    /// On the scale of the given values.
    pub given: f64,
}

impl Unit {
    const ONE: Self = Self { scale: Scale::Linear, given: 1.0 };

    pub fn for_peak(peak: f64, scale: Scale) -> Result<Self> {
        if peak == scale.zero() {
            let reason = "is zero at every point tried; move the domain onto its mass, use finer \
                          cells, or if it underflows give its log";
            return Err(Error::invalid("the density", reason));
        }
        let moderate = scale == Scale::Linear && (1e-30..1e30).contains(&peak);
        Ok(if moderate { Self::ONE } else { Self { scale, given: peak } })
    }

    #[inline]
    pub fn relative(self, value: f64) -> f64 {
        match self.scale {
            Scale::Linear => value / self.given,
            Scale::Logarithmic => libm::exp(value - self.given),
        }
    }

    pub fn log_relative(self, value: f64) -> f64 {
        Self { given: value, ..self }.log() - self.log()
    }

    pub fn log(self) -> f64 {
        if self.scale == Scale::Linear { libm::log(self.given) } else { self.given }
    }
}

/// The values at the vertices of a grid or tree.
pub(super) struct Values {
    given: Vec<f64>,
    rescaled: Option<Vec<f64>>,
    pub unit: Unit,
}

impl Values {
    pub fn new(given: Vec<f64>, scale: Scale, place: impl Fn(usize) -> String) -> Result<Self> {
        let unit = Unit::for_peak(scale.peak(&given, place)?, scale)?;
        let rescale = || {
            batch::map_rows(&given, 1, 1, 5.0, |_, given, relative: &mut [f64]| {
                relative.iter_mut().zip(given).for_each(|(to, &from)| *to = unit.relative(from));
                Ok(())
            })
        };
        let rescaled = (unit != Unit::ONE).then(rescale).transpose()?;
        Ok(Self { given, rescaled, unit })
    }

    pub fn given(&self) -> &[f64] {
        &self.given
    }

    #[inline(always)]
    pub fn relative(&self) -> &[f64] {
        self.rescaled.as_ref().unwrap_or(&self.given)
    }
}
