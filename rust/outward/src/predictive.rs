//! The predictive module.
