//! The samplers. Their callbacks need the GIL, so building holds it; drawing releases it.

mod hermite;
mod interpolant;
mod tree;

use numpy::{PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::errors::from_python;

/// The numbers that a Python callback returned.
fn returned(values: PyResult<Bound<'_, PyAny>>) -> outward::Result<Vec<f64>> {
    let extract =
        |values: Bound<'_, PyAny>| Ok(values.extract::<PyReadonlyArray1<f64>>()?.to_vec()?);
    values.and_then(extract).map_err(from_python)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("MAX_OUTPUT", outward_runtime::check::MAX_OUTPUT)?;
    module.add_class::<hermite::PyHermiteTable>()?;
    module.add_class::<interpolant::PyInterpolant>()?;
    module.add_class::<tree::PyTree>()?;
    module.add_function(wrap_pyfunction!(interpolant::check_disjoint, module)?)?;
    module.add_function(wrap_pyfunction!(interpolant::grid_points, module)?)?;
    module.add_function(wrap_pyfunction!(interpolant::transform_cells, module)?)
}
