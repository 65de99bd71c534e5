//! Pickling through serde. A class has `__reduce__` return [`reduce`], and a static method
//! `_restore(state: &[u8])` call [`restore`].

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use serde::{Serialize, de::DeserializeOwned};

pub type Reduced<'py> = (Bound<'py, PyAny>, (Bound<'py, PyBytes>,));

pub fn reduce<'py>(object: &Bound<'py, PyAny>, state: &impl Serialize) -> PyResult<Reduced<'py>> {
    let bytes = postcard::to_vec(state).map_err(|e| PyValueError::new_err(e.to_string()))?;
    Ok((object.get_type().getattr("_restore")?, (PyBytes::new(object.py(), &bytes),)))
}

pub fn restore<T: DeserializeOwned + Send>(state: &[u8]) -> PyResult<T> {
    let damaged = |error| outward::Error::Stored(format!("damaged pickle: {error}"));
    Python::attach(|py| crate::host::run(py, || postcard::from_bytes_exact(state).map_err(damaged)))
}
