//! Values that are built on first use, by work that can fail.

use std::sync::OnceLock;

use crate::Result;

/// The value in `slot`, built first if need be. No lock is held meanwhile, so a failure, an
/// interrupt or a fork leaves the slot empty and usable.
#[inline]
pub(crate) fn cached<T>(slot: &OnceLock<T>, build: impl FnOnce() -> Result<T>) -> Result<&T> {
    if let Some(value) = slot.get() {
        return Ok(value);
    }
    let value = build()?;
    Ok(slot.get_or_init(|| value))
}
