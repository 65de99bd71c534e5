//! Shapings and calibrated predictors.

mod batches;

use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3};
use outward::conformal::{
    INTEGRATION_POINTS, Learn, Limits, Options, Predictor, Rows, Shaping, Spreads,
};
use pyo3::prelude::*;
use rand::SeedableRng;
use rand_pcg::Pcg64;

use self::batches::{PyDistributions, PyRegions};
use crate::transport::PyTransport;
use crate::{host, pickle};

type Table<'py> = PyReadonlyArray2<'py, f64>;

/// The fields of Python's `Rows`.
#[derive(FromPyObject)]
struct GivenRows<'py> {
    predictions: Table<'py>,
    features: Option<Table<'py>>,
    groups: Option<PyReadonlyArray1<'py, u32>>,
    scales: Option<Table<'py>>,
    covariances: Option<PyReadonlyArray3<'py, f64>>,
}

impl GivenRows<'_> {
    fn view(&self) -> PyResult<Rows<'_>> {
        let scales = self.scales.as_ref().map(|scales| Spreads::Scales(scales.as_array()));
        let covariances = self.covariances.as_ref().map(|all| Spreads::Covariances(all.as_array()));
        Ok(Rows {
            predictions: self.predictions.as_array(),
            features: self.features.as_ref().map(Table::as_array),
            groups: self.groups.as_ref().map(|groups| groups.as_slice()).transpose()?,
            spreads: scales.or(covariances),
        })
    }
}

fn learn(by_row: bool) -> Learn {
    if by_row { Learn::ByRow } else { Learn::Common }
}

#[pyclass(frozen, name = "Shaping", module = "outward._core.conformal")]
pub struct PyShaping(Shaping);

#[pymethods]
impl PyShaping {
    #[new]
    fn new(rows: GivenRows, outcomes: Table, by_row: bool, seed: u64) -> PyResult<Self> {
        let (py, rows, outcomes) = (outcomes.py(), rows.view()?, outcomes.as_array());
        let mut rng = Pcg64::seed_from_u64(seed);
        host::run(py, || Shaping::fit(rows, outcomes, learn(by_row), &mut rng)).map(Self)
    }

    fn learned(&self) -> (usize, bool, bool, bool, usize) {
        let found = self.0.learned();
        (found.rows, found.location, found.scale, found.correlation, found.components)
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<pickle::Reduced<'py>> {
        pickle::reduce(this, &this.get().0)
    }

    #[staticmethod]
    fn _restore(state: &[u8]) -> PyResult<Self> {
        pickle::restore(state).map(Self)
    }
}

/// The fields of Python's `Settings`.
#[derive(FromPyObject)]
struct Settings<'py> {
    by_row: bool,
    share: Option<f64>,
    shaping: Option<Bound<'py, PyShaping>>,
    limits: Option<(Vec<f64>, Vec<f64>)>,
    rank_weight: f64,
    seed: u64,
}

#[pyclass(frozen, name = "Predictor", module = "outward._core.conformal")]
pub struct PyPredictor(pub Predictor);

#[pymethods]
impl PyPredictor {
    #[new]
    fn new(
        rows: GivenRows,
        outcomes: Table,
        settings: Settings,
        report: Py<PyAny>,
    ) -> PyResult<Self> {
        let (py, rows, outcomes) = (outcomes.py(), rows.view()?, outcomes.as_array());
        let Settings { by_row, share, shaping, limits, rank_weight, seed } = settings;
        let shaping = shaping.map(|shaping| shaping.get().0.clone());
        let progress = |done: f64| {
            Python::attach(|py| report.call1(py, (done,)).map(drop))
                .map_err(crate::errors::from_python)
        };
        host::run(py, || {
            let limits = limits.map(|(lower, upper)| Limits::new(lower, upper)).transpose()?;
            let progress = Some(&progress as _);
            let options =
                Options { learn: learn(by_row), share, shaping, limits, rank_weight, progress };
            Predictor::calibrate(rows, outcomes, &options, &mut Pcg64::seed_from_u64(seed))
                .map(Self)
        })
    }

    fn predict(&self, py: Python<'_>, rows: GivenRows) -> PyResult<PyDistributions> {
        let rows = rows.view()?;
        host::run(py, || self.0.predict(rows)).map(PyDistributions)
    }

    #[getter]
    fn dimension(&self) -> usize {
        self.0.dimension()
    }

    #[getter]
    fn features(&self) -> usize {
        self.0.features()
    }

    #[getter]
    fn ranked(&self) -> Vec<usize> {
        self.0.ranked()
    }

    #[getter]
    fn shaping(&self) -> Option<PyShaping> {
        self.0.shaping().cloned().map(PyShaping)
    }

    #[getter]
    fn limits(&self) -> Option<(&[f64], &[f64])> {
        self.0.limits().map(|limits| (limits.lower(), limits.upper()))
    }

    fn transport(&self, group: usize) -> Option<PyTransport> {
        self.0.transport(group).cloned().map(PyTransport)
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<pickle::Reduced<'py>> {
        pickle::reduce(this, &this.get().0)
    }

    #[staticmethod]
    fn _restore(state: &[u8]) -> PyResult<Self> {
        pickle::restore(state).map(Self)
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("INTEGRATION_POINTS", INTEGRATION_POINTS)?;
    module.add_class::<PyShaping>()?;
    module.add_class::<PyPredictor>()?;
    module.add_class::<PyDistributions>()?;
    module.add_class::<PyRegions>()
}
