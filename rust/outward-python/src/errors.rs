//! Errors between Rust and Python, both ways.

use outward::Error;
use pyo3::exceptions::{PyKeyboardInterrupt, PyValueError};
use pyo3::prelude::*;

/// The exception for an error. One that a Python callback raised comes back as itself.
pub fn to_python(error: Error) -> PyErr {
    match error {
        Error::Callback(inner) => match inner.downcast::<PyErr>() {
            Ok(raised) => *raised,
            Err(other) => PyValueError::new_err(other.to_string()),
        },
        Error::Io(inner) => inner.into(),
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        other => PyValueError::new_err(other.to_string()),
    }
}

/// Carries an exception through the crates.
pub fn from_python(raised: PyErr) -> Error {
    Error::Callback(Box::new(raised))
}
