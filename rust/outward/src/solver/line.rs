//! One dimension, where sorting is the exact assignment.

use super::{Chains, NONE};

/// The indices of `values` in ascending order; equal values keep theirs.
pub(crate) fn ascending(values: &[f64]) -> Vec<u32> {
    let sortable = |value: f64| {
        let bits = (value + 0.0).to_bits();
        if bits >> 63 == 0 { bits | 1 << 63 } else { !bits }
    };
    let mut keys: Vec<u128> = values
        .iter()
        .zip(0..)
        .map(|(&value, index)| u128::from(sortable(value)) << 64 | index)
        .collect();
    keys.sort_unstable();
    keys.into_iter().map(|key| key as u32).collect()
}

impl Chains {
    /// Matches sorted sources to sorted targets. A target is freed by moving every source between
    /// it and the root one place towards the root.
    pub fn on_line(sources: &[u32], targets: &[u32], root_place: usize) -> Self {
        let mut chains = Self {
            occupants: vec![0; targets.len()],
            parents: vec![NONE; targets.len()],
            slack: 0.0,
        };
        for (place, (&source, &target)) in sources.iter().zip(targets).enumerate() {
            chains.occupants[target as usize] = source;
            if place != root_place {
                let next = if place < root_place { place + 1 } else { place - 1 };
                chains.parents[target as usize] = targets[next];
            }
        }
        chains
    }
}
