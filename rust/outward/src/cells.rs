//! The cells module.
