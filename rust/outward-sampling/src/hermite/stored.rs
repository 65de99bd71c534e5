//! The stored form of a table.

use outward_runtime::{Error, Result};

use super::{HermiteTable, Piece, Truncation};

#[derive(serde::Serialize, serde::Deserialize)]
pub(super) struct Stored {
    pieces: Vec<Piece>,
    truncation: Truncation,
    max_error: f64,
}

impl From<HermiteTable> for Stored {
    fn from(HermiteTable { pieces, truncation, max_error, .. }: HermiteTable) -> Self {
        Self { pieces, truncation, max_error }
    }
}

impl TryFrom<Stored> for HermiteTable {
    type Error = Error;

    fn try_from(Stored { pieces, truncation, max_error }: Stored) -> Result<Self> {
        let valid = pieces.len() > 2
            && pieces[0].start == 0.0
            && pieces[pieces.len() - 1].start <= 1.0
            && pieces.iter().flat_map(Piece::fields).all(f64::is_finite)
            && pieces.is_sorted_by_key(|piece| piece.start)
            && pieces.is_sorted_by_key(|piece| piece.first_quantile);
        if !valid {
            return Err(Error::Stored("the Hermite table's pieces are out of order".into()));
        }
        Self::assemble(pieces, truncation, max_error)
    }
}
