/// The result of every call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Each message names the cause and, where there is one, the remedy.
///
/// ```
/// use outward_runtime::{Error, check};
/// let error = check::finite("scores", &[0.0, 1.0, f64::NAN, 2.0], 2).unwrap_err();
/// assert!(matches!(error, Error::NotFinite { row: 1, .. }));
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields mean")]
pub enum Error {
    /// An array has the wrong shape.
    #[error("{name} must have shape {expected}, but has shape {found}")]
    Shape { name: &'static str, expected: String, found: String },
    /// An array holds NaN or an infinity.
    #[error("{name} has NaN or infinity in row {row}; drop or fill that row")]
    NotFinite { name: &'static str, row: usize },
    /// An argument has a value that cannot be used.
    #[error("{name} {reason}")]
    Invalid { name: &'static str, reason: String },
    /// A size is past a stated limit.
    #[error("{name} is {requested}, past the limit of {limit}; {remedy}")]
    Limit { name: &'static str, requested: u128, limit: u128, remedy: &'static str },
    /// The object was built without what this call needs.
    #[error("{0}")]
    Unsupported(String),
    /// Double precision cannot give a trustworthy answer for this input.
    #[error("{0}")]
    Numerical(String),
    /// A fit failed its optimality certificate at a source row.
    #[error(
        "the fit cannot be certified exact at source row {row}: its scale is beyond double \
         precision next to the other rows; rescale, clip or drop that row"
    )]
    NotCertified { row: usize },
    /// Stored bytes are truncated, altered, or from a newer release.
    #[error("{0}")]
    Stored(String),
    /// A file could not be read or written.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The caller's own callback failed; downcast to get its error back.
    #[error(transparent)]
    Callback(Box<dyn std::error::Error + Send + Sync>),
    /// The work was stopped before it ended.
    #[error("the call was interrupted")]
    Interrupted,
}

impl Error {
    /// An [`Error::Invalid`]; `reason` continues the sentence that `name` starts.
    pub fn invalid(name: &'static str, reason: impl Into<String>) -> Self {
        Self::Invalid { name, reason: reason.into() }
    }
}
