//! What a table asks of a distribution.

use outward_runtime::{Error, Result};

/// One of a distribution's functions.
///
/// ```
/// assert_eq!(outward_sampling::hermite::Function::Sf.name(), "sf");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    /// The cumulative distribution function; always needed.
    Cdf,
    /// The survival function, `1 - cdf`; used for a domain in the upper tail.
    Sf,
    /// The density; needed at orders 3 and 5.
    Pdf,
    /// The density's derivative; needed at order 5.
    Dpdf,
}

impl Function {
    /// The function's usual name, in lower case.
    pub fn name(self) -> &'static str {
        ["cdf", "sf", "pdf", "dpdf"][self as usize]
    }
}

/// A distribution that is evaluated in batches and may fail. [`Closures`] is the simple way.
///
/// ```
/// use outward_sampling::Result;
/// use outward_sampling::hermite::{Distribution, Function, HermiteTable, Options};
/// struct Uniform;
/// impl Distribution for Uniform {
///     fn has(&self, function: Function) -> bool {
///         function == Function::Cdf
///     }
///     fn evaluate(&mut self, _: Function, points: &[f64]) -> Result<Vec<f64>> {
///         Ok(points.iter().map(|x| x.clamp(0.0, 1.0)).collect())
///     }
/// }
/// let table = HermiteTable::new(Uniform, &Options { order: 1, ..Options::default() })?;
/// assert!((table.ppf(0.3) - 0.3).abs() < 1e-12);
/// # Ok::<(), outward_sampling::Error>(())
/// ```
pub trait Distribution {
    /// Whether `function` can be evaluated.
    fn has(&self, function: Function) -> bool;
    /// The value of `function` at each point. Wrap your own errors in [`Error::Callback`].
    fn evaluate(&mut self, function: Function, points: &[f64]) -> Result<Vec<f64>>;
}

type Closure<'a> = Box<dyn Fn(f64) -> f64 + 'a>;

/// A distribution given by closures.
///
/// ```
/// use outward_sampling::hermite::{Closures, HermiteTable, Options};
/// let exponential = Closures::new(|x| -(-x).exp_m1())
///     .sf(|x| (-x).exp())
///     .pdf(|x| (-x).exp())
///     .dpdf(|x| -(-x).exp());
/// let far_tail = Options { domain: (100.0, f64::INFINITY), order: 5, ..Options::default() };
/// let median = HermiteTable::new(exponential, &far_tail)?.ppf(0.5);
/// assert!((median - 100.0 - 2f64.ln()).abs() < 1e-11);
/// # Ok::<(), outward_sampling::Error>(())
/// ```
pub struct Closures<'a>([Option<Closure<'a>>; 4]);

impl<'a> Closures<'a> {
    /// A distribution with only its CDF.
    pub fn new(cdf: impl Fn(f64) -> f64 + 'a) -> Self {
        Self(Default::default()).with(Function::Cdf, Box::new(cdf))
    }

    /// Adds the survival function.
    pub fn sf(self, sf: impl Fn(f64) -> f64 + 'a) -> Self {
        self.with(Function::Sf, Box::new(sf))
    }

    /// Adds the density.
    pub fn pdf(self, pdf: impl Fn(f64) -> f64 + 'a) -> Self {
        self.with(Function::Pdf, Box::new(pdf))
    }

    /// Adds the density's derivative.
    pub fn dpdf(self, dpdf: impl Fn(f64) -> f64 + 'a) -> Self {
        self.with(Function::Dpdf, Box::new(dpdf))
    }

    fn with(mut self, function: Function, closure: Closure<'a>) -> Self {
        self.0[function as usize] = Some(closure);
        self
    }
}

impl Distribution for Closures<'_> {
    fn has(&self, function: Function) -> bool {
        self.0[function as usize].is_some()
    }

    fn evaluate(&mut self, function: Function, points: &[f64]) -> Result<Vec<f64>> {
        let closure = self.0[function as usize].as_ref();
        let closure = closure.ok_or_else(|| Error::invalid(function.name(), "was not given"))?;
        Ok(points.iter().map(|&x| closure(x)).collect())
    }
}
