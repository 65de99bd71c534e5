//! The laws module.
