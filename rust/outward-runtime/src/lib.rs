//! What the `outward` crates share: one error type, the input checks and the batch driver.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

pub mod batch;
pub mod check;
mod error;

pub use error::{Error, Result};
