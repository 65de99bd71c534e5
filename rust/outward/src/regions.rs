//! The regions module.
