use std::io::Write;

use super::*;
use crate::{Reference, Target, Transport};

fn stored() -> Vec<u8> {
    let scores = ndarray::Array2::from_shape_fn((9, 2), |(i, j)| ((i * (j + 2)) as f64).sin());
    let transport = crate::fit(scores.view(), Target::Default).unwrap();
    let mut bytes = Vec::new();
    Archive::of(&transport).unwrap().write(&mut bytes).unwrap();
    bytes
}

fn refusal(bytes: &[u8]) -> String {
    Archive::read(bytes).unwrap_err().to_string()
}

#[test]
fn every_cut_reads_as_truncated() {
    let bytes = stored();
    assert!((0..bytes.len()).all(|length| refusal(&bytes[..length]).contains("truncated")));
}

#[test]
fn every_flipped_bit_reads_as_altered() {
    let bytes = stored();
    for bit in 0..8 * bytes.len() {
        let mut changed = bytes.clone();
        changed[bit / 8] ^= 1 << (bit % 8);
        assert!(refusal(&changed).contains("altered"), "bit {bit}");
    }
}

#[test]
fn another_kind_is_named() {
    let archive = Archive::read(&stored()[..]).unwrap();
    assert!(archive.part::<Transport>(0).is_ok());
    let message = archive.part::<Reference>(0).unwrap_err().to_string();
    assert!(message.contains("holds a Transport, not a Reference"));
}

#[test]
fn a_failed_write_leaves_only_the_old_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model");
    std::fs::write(&path, "old").unwrap();
    let failure = file::replace(&path, |file| {
        file.write_all(b"half of the new")?;
        Err(Error::Interrupted)
    });
    assert!(failure.is_err());
    assert_eq!(std::fs::read(&path).unwrap(), b"old");
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
}
