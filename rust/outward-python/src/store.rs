//! Stored files. A part crosses as its kind and the bytes that its class pickles to.

use std::path::PathBuf;

use outward::store::{Archive, FORMAT, Part};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::host;
use crate::predictive::PyPredictive;
use crate::transport::PyTransport;

type Contents = (String, Vec<(String, Vec<u8>)>);

fn archive(description: String, parts: Vec<(String, PyBackedBytes)>) -> Archive {
    let parts = parts.into_iter().map(|(kind, bytes)| Part { kind, bytes: bytes.to_vec() });
    Archive { description, parts: parts.collect() }
}

fn contents(Archive { description, parts }: Archive) -> Contents {
    (description, parts.into_iter().map(|part| (part.kind, part.bytes)).collect())
}

#[pyfunction]
fn save(
    py: Python<'_>,
    description: String,
    parts: Vec<(String, PyBackedBytes)>,
    path: PathBuf,
) -> PyResult<()> {
    host::run(py, || archive(description, parts).save(path))
}

#[pyfunction]
fn load(py: Python<'_>, path: PathBuf) -> PyResult<Contents> {
    host::run(py, || Archive::load(path)).map(contents)
}

#[pyfunction]
fn to_bytes(
    py: Python<'_>,
    description: String,
    parts: Vec<(String, PyBackedBytes)>,
) -> PyResult<Vec<u8>> {
    let mut bytes = Vec::new();
    host::run(py, || archive(description, parts).write(&mut bytes))?;
    Ok(bytes)
}

#[pyfunction]
fn from_bytes(py: Python<'_>, data: &[u8]) -> PyResult<Contents> {
    host::run(py, || Archive::read(data)).map(contents)
}

/// The transport inside a loaded distribution.
#[pyfunction]
fn transport_of(law: &PyPredictive) -> PyTransport {
    PyTransport(law.0.transport().clone())
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("FORMAT", FORMAT)?;
    module.add_function(wrap_pyfunction!(transport_of, module)?)?;
    module.add_function(wrap_pyfunction!(save, module)?)?;
    module.add_function(wrap_pyfunction!(load, module)?)?;
    module.add_function(wrap_pyfunction!(to_bytes, module)?)?;
    module.add_function(wrap_pyfunction!(from_bytes, module)?)
}
