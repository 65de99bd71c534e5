//! One dimension, where sorting is the exact assignment.

use super::{Chains, NONE};

/// The indices of `values` in ascending order; equal values keep theirs.
pub(crate) fn ascending(values: &[f64]) -> Vec<u32> {
    let sortable = |value: f64| {
        let bits = (value + 0.0).to_bits();
        if bits >> 63 == 0 { bits | 1 << 63 } else { !bits }
    };
    // Keys of one word sort twice as fast, so the index takes the place of the last digits.
    let mask = values.len().next_power_of_two() as u64 - 1;
    let mut keys: Vec<u64> =
        values.iter().zip(0..).map(|(&value, index)| sortable(value) & !mask | index).collect();
    keys.sort_unstable();
    for close in keys.chunk_by_mut(|a, b| a | mask == b | mask).filter(|close| close.len() > 1) {
        close.sort_by_key(|key| sortable(values[(key & mask) as usize]));
    }
    keys.into_iter().map(|key| (key & mask) as u32).collect()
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

#[cfg(test)]
mod tests {
    #[test]
    fn values_that_differ_in_their_last_digits_are_ordered() {
        let (low, high) = (1.0f64.next_up(), 1.0f64.next_up().next_up());
        let values = [high, -low, 0.0, low, 1.0, -0.0, high, -1.0];
        assert_eq!(super::ascending(&values), [1, 7, 2, 5, 4, 3, 0, 6]);
    }
}
