//! The one driver that splits work across threads and lets a host interrupt it.
//!
//! Work is cut into pieces whose bounds never depend on the thread count, so neither do results.
//! The calling thread works too: a small batch never waits for another thread.
//!
//! ```
//! use outward_runtime::batch;
//! let pairs = [1.0, 2.0, 3.0, 4.0];
//! let sums = batch::map_rows(&pairs, 2, 1, 1.0, |_, pairs, sums: &mut [f64]| {
//!     pairs.chunks(2).zip(sums).for_each(|(pair, sum)| *sum = pair[0] + pair[1]);
//!     Ok(())
//! })?;
//! assert_eq!(sums, [3.0, 7.0]);
//! # Ok::<(), outward_runtime::Error>(())
//! ```

#[cfg(feature = "rayon")]
mod threads;

use std::sync::OnceLock;

#[cfg(feature = "rayon")]
pub use threads::{Pool, set_pool};

use crate::{Result, check};

/// Long enough to hide the cost of handing a piece out, short enough to balance two threads.
const PIECE_NANOSECONDS: f64 = 60_000.0;

static POLL: OnceLock<fn() -> Result<()>> = OnceLock::new();

/// Has every long call run `poll` often on its calling thread, and stop with the error it gives.
/// Only the first call in a process has an effect.
pub fn set_poll(poll: fn() -> Result<()>) {
    POLL.get_or_init(|| poll);
}

/// Lets the host interrupt. Long serial loops call this about once a millisecond.
pub fn checkpoint() -> Result<()> {
    #[cfg(feature = "rayon")]
    if let Some(verdict) = threads::helper_checkpoint() {
        return verdict;
    }
    POLL.get().map_or(Ok(()), |poll| poll())
}

/// How many rows make a good piece, given a rough cost of one row.
pub fn rows_per_piece(nanoseconds_per_row: f64) -> usize {
    ((PIECE_NANOSECONDS / nanoseconds_per_row.max(0.1)) as usize).max(1)
}

/// Runs `work` on every piece. Of several errors, the earliest piece's is returned.
/// Batches started inside `work` stay on their thread.
pub fn for_each<I>(mut pieces: I, work: impl Fn(I::Item) -> Result<()> + Sync) -> Result<()>
where
    I: ExactSizeIterator + Send,
{
    if pieces.len() <= 1 {
        return pieces.try_for_each(work);
    }
    #[cfg(feature = "rayon")]
    if let Some(crew) = threads::Crew::hire(pieces.len() - 1) {
        return crew.for_each(pieces, work);
    }
    pieces.try_for_each(|piece| checkpoint().and_then(|()| work(piece)))
}

/// Collects `work(index)` for each index below `count`, one piece an index.
pub fn map<T: Send>(count: usize, work: impl Fn(usize) -> Result<T> + Sync) -> Result<Vec<T>> {
    let mut results: Vec<Option<T>> = (0..count).map(|_| None).collect();
    for_each(results.iter_mut().enumerate(), |(index, slot)| {
        *slot = Some(work(index)?);
        Ok(())
    })?;
    Ok(results.into_iter().flatten().collect())
}

/// Fills `output`, `width` values a row, by `work(first_row, piece)`.
pub fn fill_rows<T: Send>(
    output: &mut [T],
    width: usize,
    nanoseconds_per_row: f64,
    work: impl Fn(usize, &mut [T]) -> Result<()> + Sync,
) -> Result<()> {
    let rows = rows_per_piece(nanoseconds_per_row);
    let pieces = output.chunks_mut(rows * width.max(1)).enumerate();
    for_each(pieces, |(index, piece)| work(index * rows, piece))
}

/// Maps rows of `input` to rows of a new vector by `work(first_row, inputs, outputs)`.
pub fn map_rows<S: Sync, T: Clone + Default + Send>(
    input: &[S],
    input_width: usize,
    output_width: usize,
    nanoseconds_per_row: f64,
    work: impl Fn(usize, &[S], &mut [T]) -> Result<()> + Sync,
) -> Result<Vec<T>> {
    let rows = input.len() / input_width.max(1);
    let mut output = vec![T::default(); check::output_size(rows, output_width)?];
    fill_rows(&mut output, output_width, nanoseconds_per_row, |first, piece| {
        let end = first + piece.len() / output_width;
        work(first, &input[first * input_width..end * input_width], piece)
    })?;
    Ok(output)
}
