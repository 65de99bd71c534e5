//! Replacing a file in one step.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use crate::{Error, Result};

/// Has `write` fill a file beside `path`, and renames it to `path` once it is on disk.
/// Links are followed, and a file that was there hands on its permissions.
pub(super) fn replace(path: &Path, write: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let old = fs::metadata(&path).ok();
    if let Some(old) = old.as_ref().filter(|old| !old.is_file()) {
        // A rename would put a plain file in the place of a pipe or a device.
        let kind = if old.is_dir() { io::ErrorKind::IsADirectory } else { io::ErrorKind::Other };
        return Err(io::Error::new(kind, "this is not a regular file; give a file's path").into());
    }
    // Unlike tempfile's default, this leaves the permissions of a new file to the umask.
    let mut draft = tempfile::Builder::new()
        .prefix(".outward-")
        .make_in(path.parent().unwrap_or(&path), |draft| File::create_new(draft))?;
    if let Some(old) = old {
        draft.as_file().set_permissions(old.permissions())?;
    }
    write(draft.as_file_mut())?;
    draft.as_file().sync_all()?;
    draft.persist(&path).map_err(|failure| failure.error)?;
    Ok(())
}

/// Puts the path in an error's message.
pub(super) fn naming(path: &Path, error: Error) -> Error {
    let path = path.display();
    match error {
        Error::Io(inner) => io::Error::new(inner.kind(), format!("{path}: {inner}")).into(),
        Error::Stored(reason) => Error::Stored(format!("{path}: {reason}")),
        other => other,
    }
}
