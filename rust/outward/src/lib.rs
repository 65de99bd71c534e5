//! Exact optimal transport for joint conformal regions and calibrated distributions.
#![warn(missing_docs)]

pub mod cells;
pub mod conformal;
pub mod laws;
pub mod mixture;
pub mod predictive;
pub mod reference;
pub mod regions;
pub mod smooth;
#[cfg(feature = "serde")]
pub mod store;

pub use outward_runtime::{Error, Result, batch};
pub use outward_sampling as sampling;
