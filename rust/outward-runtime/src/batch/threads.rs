//! The threaded half of the driver: helpers from a rayon pool share pieces with the caller.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use rayon::{Scope, ThreadPool, ThreadPoolBuilder};

use super::checkpoint;
use crate::{Error, Result};

/// Helper threads that a host owns.
#[derive(Debug)]
pub struct Pool {
    threads: ThreadPool,
    /// A batch takes only idle helpers, so it never waits behind another thread's batch.
    idle: AtomicUsize,
}

impl Pool {
    /// Starts `helpers` threads; `None` if the system refuses.
    pub fn new(helpers: usize) -> Option<Self> {
        let threads = ThreadPoolBuilder::new().num_threads(helpers).build().ok()?;
        Some(Self { idle: threads.current_num_threads().into(), threads })
    }

    /// The number of threads.
    pub fn helpers(&self) -> usize {
        self.threads.current_num_threads()
    }
}

type PoolSource = fn() -> Option<Arc<Pool>>;

static POOL: OnceLock<PoolSource> = OnceLock::new();

/// Takes helper threads from `pool()` instead of rayon's current pool. The caller works beside
/// them, and alone if it gives `None`. Only the first call in a process has an effect.
pub fn set_pool(pool: PoolSource) {
    POOL.get_or_init(|| pool);
}

#[derive(Clone)]
enum Role {
    Outside,
    Caller,
    Helper { cancelled: Arc<AtomicBool> },
}

thread_local!(static ROLE: RefCell<Role> = const { RefCell::new(Role::Outside) });

/// Restores the thread's role, even after a panic in a user's closure.
struct RoleGuard(Role);

impl Drop for RoleGuard {
    fn drop(&mut self) {
        ROLE.set(self.0.clone());
    }
}

pub(super) fn helper_checkpoint() -> Option<Result<()>> {
    ROLE.with_borrow(|role| match role {
        Role::Helper { cancelled } if cancelled.load(SeqCst) => Some(Err(Error::Interrupted)),
        Role::Helper { .. } => Some(Ok(())),
        _ => None,
    })
}

pub(super) struct Crew {
    pool: Option<Arc<Pool>>,
    helpers: usize,
}

impl Drop for Crew {
    fn drop(&mut self) {
        if let Some(pool) = &self.pool {
            pool.idle.fetch_add(self.helpers, SeqCst);
        }
    }
}

impl Crew {
    /// Up to `wanted` helpers, if there are any to be had.
    pub(super) fn hire(wanted: usize) -> Option<Self> {
        if !ROLE.with_borrow(|role| matches!(role, Role::Outside)) {
            return None;
        }
        let crew = match POOL.get() {
            Some(source) => {
                let pool = source()?;
                let take = |idle: usize| Some(idle.saturating_sub(wanted));
                let idle = pool.idle.try_update(SeqCst, SeqCst, take).ok()?;
                Self { helpers: idle.min(wanted), pool: Some(pool) }
            }
            None => Self { helpers: wanted.min(rayon::current_num_threads() - 1), pool: None },
        };
        (crew.helpers > 0).then_some(crew)
    }

    fn scope<'scope>(&self, body: impl FnOnce(&Scope<'scope>)) {
        match &self.pool {
            Some(pool) => pool.threads.in_place_scope(body),
            None => rayon::in_place_scope(body),
        }
    }

    pub(super) fn for_each<I>(
        &self,
        pieces: I,
        work: impl Fn(I::Item) -> Result<()> + Sync,
    ) -> Result<()>
    where
        I: ExactSizeIterator + Send,
    {
        let helpers = self.helpers;
        let queue = Mutex::new(Some(pieces.enumerate()));
        let errors = Mutex::new(Vec::new());
        let cancelled = Arc::new(AtomicBool::new(false));
        // Each running helper holds a clone, which is dropped even if it panics.
        let running = Arc::new(());
        let finished = AtomicUsize::new(0);
        let caller = std::thread::current();

        let fail = |index: usize, error: Error| {
            *queue.lock().unwrap_or_else(PoisonError::into_inner) = None;
            if matches!(error, Error::Callback(_) | Error::Interrupted) {
                cancelled.store(true, SeqCst);
            }
            errors.lock().unwrap_or_else(PoisonError::into_inner).push((index, error));
        };
        let next = || queue.lock().ok()?.as_mut()?.next();
        let drain = |role: Role| {
            let _restore = RoleGuard(ROLE.replace(role));
            while let Some((index, piece)) = next() {
                if let Err(error) = checkpoint().and_then(|()| work(piece)) {
                    fail(index, error);
                }
            }
        };
        self.scope(|scope| {
            for _ in 0..helpers {
                scope.spawn(|_| {
                    let token = Arc::clone(&running);
                    drain(Role::Helper { cancelled: Arc::clone(&cancelled) });
                    drop(token);
                    finished.fetch_add(1, SeqCst);
                    caller.unpark();
                });
            }
            drain(Role::Caller);
            // Waking a parked thread costs as much as a piece, so spin through the last one.
            for _ in 0..2000 {
                if finished.load(SeqCst) == helpers {
                    break;
                }
                std::hint::spin_loop();
            }
            while Arc::strong_count(&running) > 1 {
                std::thread::park_timeout(Duration::from_millis(10));
                if let Err(error) = checkpoint() {
                    fail(0, error);
                }
            }
        });
        let errors = errors.into_inner().unwrap_or_else(PoisonError::into_inner);
        let by_cause =
            |(index, error): &(usize, Error)| (matches!(error, Error::Interrupted), *index);
        errors.into_iter().min_by_key(by_cause).map_or(Ok(()), |(_, error)| Err(error))
    }
}
