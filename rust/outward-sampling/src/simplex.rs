//! Linear interpolants on simplices.
