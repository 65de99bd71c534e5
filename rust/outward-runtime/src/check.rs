//! Input checks, and the limits that more than one area shares.
//!
//! ```
//! use outward_runtime::check;
//! let points = ndarray::array![[1.0, 2.0], [3.0, 4.0]];
//! assert_eq!(*check::points("points", &points.t(), 2)?, [1.0, 3.0, 2.0, 4.0]);
//! assert!(check::output_size(usize::MAX, 2).is_err());
//! # Ok::<(), outward_runtime::Error>(())
//! ```

use std::borrow::Cow;

use ndarray::ArrayView2;

use crate::{Error, Result};

/// The most source points in a fit.
pub const MAX_POINTS: usize = 20_000_000;
/// The most coordinates in a point.
pub const MAX_DIMENSION: usize = 1024;
/// The most numbers in one result: 8 GiB of doubles.
pub const MAX_OUTPUT: usize = 1 << 30;

/// Refuses `requested` above `limit`.
pub fn limit(
    name: &'static str,
    requested: u128,
    limit: usize,
    remedy: &'static str,
) -> Result<()> {
    let limit = limit as u128;
    if requested > limit {
        return Err(Error::Limit { name, requested, limit, remedy });
    }
    Ok(())
}

/// Returns `rows * width`, or refuses a result past [`MAX_OUTPUT`] before memory is taken.
pub fn output_size(rows: usize, width: usize) -> Result<usize> {
    let size = rows as u128 * width as u128;
    limit("the count of numbers in the result", size, MAX_OUTPUT, "ask for it in several calls")?;
    Ok(size as usize)
}

/// Names the first row, of `width` values each, that holds NaN or an infinity.
pub fn finite(name: &'static str, values: &[f64], width: usize) -> Result<()> {
    // A fold has no early exit, so the usual case is vectorised.
    if values.iter().fold(true, |all, value| all & value.is_finite()) {
        return Ok(());
    }
    let index = values.iter().position(|value| !value.is_finite()).unwrap_or(0);
    Err(Error::NotFinite { name, row: index / width.max(1) })
}

/// Finite points with `dimension` columns as one row-major slice, copied only if they must be.
pub fn points<'a>(
    name: &'static str,
    points: &ArrayView2<'a, f64>,
    dimension: usize,
) -> Result<Cow<'a, [f64]>> {
    if points.ncols() != dimension {
        let expected = format!("(rows, {dimension})");
        return Err(Error::Shape { name, expected, found: format!("{:?}", points.dim()) });
    }
    let values = points.to_slice().map_or_else(|| points.iter().copied().collect(), Cow::Borrowed);
    finite(name, &values, dimension)?;
    Ok(values)
}
