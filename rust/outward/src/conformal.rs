//! The conformal module.
