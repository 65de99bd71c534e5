//! The smooth module.
