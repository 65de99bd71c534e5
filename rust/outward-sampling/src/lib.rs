//! Linear-interpolant sampling and Hermite inversion of a CDF.
#![warn(missing_docs)]

mod cumulative;
pub mod hermite;
pub mod interpolant;
pub mod simplex;

pub use cumulative::Cumulative;
pub use outward_runtime::{Error, Result};

fn check_length(name: &'static str, found: usize, expected: usize) -> Result<()> {
    if found != expected {
        let (expected, found) = (format!("({expected},)"), format!("({found},)"));
        return Err(Error::Shape { name, expected, found });
    }
    Ok(())
}
