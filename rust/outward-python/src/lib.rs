//! The extension module `outward._core`: one submodule an area, each only unwrapping, calling
//! and wrapping.

mod conformal;
mod errors;
mod host;
mod laws;
mod pickle;
mod predictive;
mod regions;
mod sampling;
mod store;
mod transport;

use pyo3::prelude::*;

type Register = fn(&Bound<'_, PyModule>) -> PyResult<()>;

#[pymodule]
fn _core(core: &Bound<'_, PyModule>) -> PyResult<()> {
    let areas: [(&str, Register); 8] = [
        ("conformal", conformal::register),
        ("host", host::register),
        ("laws", laws::register),
        ("predictive", predictive::register),
        ("regions", regions::register),
        ("sampling", sampling::register),
        ("store", store::register),
        ("transport", transport::register),
    ];
    let modules = core.py().import("sys")?.getattr("modules")?;
    for (name, register) in areas {
        let path = format!("outward._core.{name}");
        let area = PyModule::new(core.py(), &path)?;
        register(&area)?;
        core.add(name, &area)?;
        // Pickle finds classes by importing their module.
        modules.set_item(path, area)?;
    }
    core.add("__version__", env!("CARGO_PKG_VERSION"))
}
