//! The stored format, which Python's `outward.save` and `outward.load` share.
//!
//! A file is versioned and checksummed, and holds only numbers and text: reading it runs no code.
//! It is a list of parts, of which the first is the object itself, and a description in JSON that
//! Python keeps column names and group labels in.
//!
//! ```
//! use outward::{Transport, store};
//! let scores = ndarray::array![[0.0, 1.0], [1.0, -1.0], [-1.0, 0.0]];
//! let transport = outward::fit(scores.view(), outward::Target::Default)?;
//! let folder = tempfile::tempdir()?;
//! let path = folder.path().join("model.outward");
//! store::save(&transport, &path)?;
//! let loaded: Transport = store::load(&path)?;
//! assert_eq!(loaded.phi(), transport.phi());
//! # Ok::<(), outward::Error>(())
//! ```

mod envelope;
mod file;
#[cfg(test)]
mod tests;

use std::io::{Read, Write};
use std::path::Path;

pub use envelope::FORMAT;
use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, Result};

/// A fitted object that can be a part of a file.
///
/// ```
/// use outward::store::Storable;
/// assert_eq!(outward::Transport::KIND, "Transport");
/// ```
pub trait Storable: Serialize + DeserializeOwned {
    /// The name that a file gives to parts of this type.
    const KIND: &'static str;
}

macro_rules! storable {
    ($($module:path => $($name:ident),+;)+) => {$(const _: () = {
        use $module as module;
        $(impl Storable for module::$name {
            const KIND: &'static str = stringify!($name);
        })+
    };)+};
}

storable! {
    crate::transport => Transport;
    crate::reference => Reference;
    crate::regions => CellRegion, PredictionRegion, Ranking;
    crate::laws => CellLaw, DensityCut;
    crate::smooth => SmoothMap;
    crate::predictive => Predictive;
    crate::conformal => Distributions, Predictor;
    crate::sampling::hermite => HermiteTable;
    crate::sampling::interpolant => Interpolant;
}

/// Writes one object to a file. If that fails, a file already at `path` is left whole.
///
/// ```
/// let folder = tempfile::tempdir()?;
/// outward::store::save(&outward::Reference::new(99, 2)?, folder.path().join("reference"))?;
/// # Ok::<(), outward::Error>(())
/// ```
pub fn save(object: &impl Storable, path: impl AsRef<Path>) -> Result<()> {
    Archive::of(object)?.save(path)
}

/// Reads the object of a file, whether Rust or Python wrote it.
///
/// ```
/// let missing = outward::store::load::<outward::Transport>("no such file");
/// assert!(matches!(missing, Err(outward::Error::Io(_))));
/// ```
pub fn load<T: Storable>(path: impl AsRef<Path>) -> Result<T> {
    Archive::load(path)?.part(0)
}

/// The contents of a file, checked but not yet decoded. Use it to store in something other than
/// a path, to learn what a file holds, or to read the names that Python gave.
///
/// ```
/// use outward::{Reference, store::Archive};
/// let mut bytes = Vec::new();
/// Archive::of(&Reference::new(99, 2)?)?.write(&mut bytes)?;
/// let archive = Archive::read(&bytes[..])?;
/// assert_eq!(archive.parts[0].kind, "Reference");
/// assert_eq!(archive.part::<Reference>(0)?.n(), 99);
/// assert!(Archive::read(&bytes[..30]).unwrap_err().to_string().contains("truncated"));
/// # Ok::<(), outward::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Archive {
    /// What Python adds to the parts, as JSON; empty if Rust wrote the file.
    pub description: String,
    /// The object, and then any others that it needs.
    pub parts: Vec<Part>,
}

/// One encoded object of an [`Archive`].
///
/// ```
/// let archive = outward::store::Archive::of(&outward::Reference::new(99, 2)?)?;
/// assert_eq!(archive.parts[0].bytes, [99, 2]);
/// # Ok::<(), outward::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    /// The [`Storable::KIND`] of its type.
    pub kind: String,
    /// Its serde form, encoded by postcard.
    pub bytes: Vec<u8>,
}

impl Archive {
    /// An archive of one object.
    pub fn of<T: Storable>(object: &T) -> Result<Self> {
        let part = Part { kind: T::KIND.into(), bytes: encode(object)? };
        Ok(Self { description: String::new(), parts: vec![part] })
    }

    /// Decodes and validates a part. The object itself is part zero.
    pub fn part<T: Storable>(&self, index: usize) -> Result<T> {
        let Some(Part { kind, bytes }) = self.parts.get(index) else {
            return Err(Error::Stored(format!("the file has no part {index}")));
        };
        if kind != T::KIND {
            return Err(Error::Stored(format!(
                "the file holds a {kind}, not a {}; load it as that",
                T::KIND
            )));
        }
        postcard::from_bytes_exact(bytes)
            .map_err(|_| envelope::altered(&format!("its {kind} is not a valid one")))
    }

    /// Reads everything that `reader` has, which must be exactly one archive.
    pub fn read(reader: impl Read) -> Result<Self> {
        let body = envelope::open(reader)?;
        let invalid = || envelope::altered("its table of parts is not valid");
        let ((description, table), mut rest): ((String, Vec<(String, usize)>), _) =
            postcard::take_from_bytes(&body).map_err(|_| invalid())?;
        let mut parts = Vec::new();
        for (kind, length) in table {
            let bytes = rest.split_off(..length).ok_or_else(invalid)?;
            parts.push(Part { kind, bytes: bytes.to_vec() });
        }
        if rest.is_empty() { Ok(Self { description, parts }) } else { Err(invalid()) }
    }

    /// Writes the bytes of a file.
    pub fn write(&self, writer: impl Write) -> Result<()> {
        let table: Vec<_> = self.parts.iter().map(|part| (&part.kind, part.bytes.len())).collect();
        let head = encode(&(&self.description, table))?;
        let pieces = std::iter::once(&head).chain(self.parts.iter().map(|part| &part.bytes));
        envelope::seal(&pieces.map(Vec::as_slice).collect::<Vec<_>>(), writer)
    }

    /// Reads a file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let read = || Self::read(std::fs::File::open(&path)?);
        read().map_err(|error| file::naming(path.as_ref(), error))
    }

    /// Writes a file, which takes the place of any at `path` only once it is whole and on disk.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        file::replace(path.as_ref(), |file| self.write(file))
            .map_err(|error| file::naming(path.as_ref(), error))
    }
}

fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_vec(value).map_err(|error| Error::Stored(format!("cannot encode: {error}")))
}
