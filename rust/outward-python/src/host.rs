//! Running Rust inside Python: the thread pool, the GIL and Ctrl-C.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use outward::batch::{self, Pool};
use pyo3::prelude::*;

use crate::errors::{from_python, to_python};

const POLL_INTERVAL: Duration = Duration::from_millis(50);

static THREADS: AtomicUsize = AtomicUsize::new(1);
/// The helper threads, with the id of the process that started them.
static POOL: Mutex<Option<(u32, Arc<Pool>)>> = Mutex::new(None);

thread_local! {
    static LAST_POLL: Cell<Option<Instant>> = const { Cell::new(None) };
    /// What a signal handler raised, which serde would flatten into its own error.
    static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// Runs `work` with the GIL released, and turns its error into an exception.
pub fn run<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> outward::Result<T> + Send,
) -> PyResult<T> {
    // Work that did not go through here may have left one behind.
    RAISED.take();
    py.detach(work).map_err(|error| RAISED.take().unwrap_or_else(|| to_python(error)))
}

fn pool() -> Option<Arc<Pool>> {
    let helpers = THREADS.load(Relaxed).checked_sub(1).filter(|&helpers| helpers > 0)?;
    // A fork can copy the lock while it is held; working alone is always right.
    let mut slot = POOL.try_lock().ok()?;
    let process = std::process::id();
    // Threads do not survive a fork, so an inherited pool can be neither used nor dropped.
    std::mem::forget(slot.take_if(|(owner, _)| *owner != process));
    slot.take_if(|(_, pool)| pool.helpers() != helpers);
    if slot.is_none() {
        *slot = Some((process, Arc::new(Pool::new(helpers)?)));
    }
    slot.as_ref().map(|(_, pool)| Arc::clone(pool))
}

fn poll_signals() -> outward::Result<()> {
    let now = Instant::now();
    if LAST_POLL.get().is_some_and(|last| now - last < POLL_INTERVAL) {
        return Ok(());
    }
    LAST_POLL.set(Some(now));
    let check = |py: Python<'_>| {
        py.check_signals().inspect_err(|raised| RAISED.set(Some(raised.clone_ref(py))))
    };
    Python::try_attach(check).unwrap_or(Ok(())).map_err(from_python)
}

#[pyfunction]
fn set_n_threads(n_threads: usize) {
    THREADS.store(n_threads, Relaxed);
}

#[pyfunction]
fn get_n_threads() -> usize {
    THREADS.load(Relaxed)
}

/// The cores this process may use, with affinity masks and container quotas counted in.
#[pyfunction]
fn available_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    set_n_threads(available_cores());
    batch::set_pool(pool);
    batch::set_poll(poll_signals);
    module.add_function(wrap_pyfunction!(set_n_threads, module)?)?;
    module.add_function(wrap_pyfunction!(get_n_threads, module)?)?;
    module.add_function(wrap_pyfunction!(available_cores, module)?)
}
