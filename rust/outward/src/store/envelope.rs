//! The bytes around a file's body. Every format keeps this header, so that any release can tell a
//! newer file from a damaged one. Integers are little-endian.
//!
//! | Bytes | Content |
//! |---|---|
//! | 8 | `MAGIC` |
//! | 4 | the format |
//! | 8 | the body's length |
//! | 4 | the body's CRC-32 |
//! | 4 | the CRC-32 of the 24 bytes above |

use std::io::{Read, Write};

use crate::{Error, Result};

/// The format that this release writes, and the newest that it reads.
///
/// ```
/// assert_eq!(outward::store::FORMAT, 1);
/// ```
pub const FORMAT: u32 = 1;

/// The first byte is not ASCII, so that tools take the file for binary.
const MAGIC: &[u8] = b"\x89OUTWARD";
const HEADER: usize = 28;

pub(super) fn altered(how: &str) -> Error {
    Error::Stored(format!("the file has been altered: {how}; restore it, or save it again"))
}

fn truncated(found: usize, expected: impl std::fmt::Display) -> Error {
    Error::Stored(format!(
        "the file is truncated: it has {found} bytes of {expected}; copy it or save it again"
    ))
}

fn header(format: u32, length: u64, checksum: u32) -> Vec<u8> {
    let mut header =
        [MAGIC, &format.to_le_bytes(), &length.to_le_bytes(), &checksum.to_le_bytes()].concat();
    header.extend(crc32fast::hash(&header).to_le_bytes());
    header
}

/// Writes a header and then the pieces of the body.
pub(super) fn seal(body: &[&[u8]], mut writer: impl Write) -> Result<()> {
    let mut hasher = crc32fast::Hasher::new();
    body.iter().for_each(|piece| hasher.update(piece));
    let length = body.iter().map(|piece| piece.len() as u64).sum();
    writer.write_all(&header(FORMAT, length, hasher.finalize()))?;
    body.iter().try_for_each(|piece| writer.write_all(piece))?;
    Ok(writer.flush()?)
}

/// Returns the checked body. Memory grows with the bytes that arrive, not with the stated length.
pub(super) fn open(mut reader: impl Read) -> Result<Vec<u8>> {
    let mut head = Vec::new();
    reader.by_ref().take(HEADER as u64).read_to_end(&mut head)?;
    let wrong = head.iter().zip(MAGIC).filter(|(found, wanted)| found != wanted).count();
    if wrong > usize::from(head.len() == HEADER) {
        return Err(Error::Stored(
            "this is not a file that outward saved; if it is compressed or a pickle, open it as that"
                .into(),
        ));
    }
    if head.len() < HEADER {
        return Err(truncated(head.len(), format_args!("more than {HEADER}")));
    }
    let number = |at: std::ops::Range<usize>| {
        head[at].iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
    };
    let (format, length, checksum) = (number(8..12) as u32, number(12..20), number(20..24) as u32);
    if format == 0 || head != header(format, length, checksum) {
        return Err(altered("its header does not match its checksum"));
    }
    if format > FORMAT {
        return Err(Error::Stored(format!(
            "the file is from a newer release: it has format {format}, and outward {} reads up to \
             {FORMAT}; upgrade outward",
            env!("CARGO_PKG_VERSION")
        )));
    }
    let mut body = Vec::new();
    reader.take(length.saturating_add(1)).read_to_end(&mut body)?;
    if (body.len() as u64) < length {
        return Err(truncated(HEADER + body.len(), u128::from(length) + HEADER as u128));
    }
    if body.len() as u64 > length {
        return Err(altered("bytes follow its end"));
    }
    if crc32fast::hash(&body) != checksum {
        return Err(altered("its contents do not match their checksum"));
    }
    Ok(body)
}
