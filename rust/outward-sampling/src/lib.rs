//! Linear-interpolant sampling and Hermite inversion of a CDF.
#![warn(missing_docs)]

pub mod simplex;

pub use outward_runtime::{Error, Result};
