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

mod cache;
mod cloud;
mod lanes;
mod potential;
mod search;
mod solver;
mod transport;

use outward_runtime::check;
pub use outward_runtime::{Error, Result, batch};
pub use outward_sampling as sampling;
pub use potential::Potential;
pub use reference::Reference;
pub use transport::{Assignment, Target, Transport, assign, fit};
