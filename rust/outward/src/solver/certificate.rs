//! The proof that a fit is exact, over all pairs.
//!
//! It has two parts. A chain of tight moves joins every target to the free one: [`Chains::offsets`]
//! checks that, and sums the offsets along those moves. And no source prefers another target under
//! the offsets, which is checked here. The second alone would prove the assignment, but not the
//! cost of leaving each target out.

use super::candidates::offers;
use super::graph::Pair;
use super::problem::Problem;
use super::{Chains, Offsets};
use crate::cloud::{absolute_sum, dot, rounding};
use crate::search::{Finds, Index};
use crate::{Error, Result, batch};

/// Better pairs for every row that prefers another target by more than the rounding in that
/// comparison. None means that the chains are certified.
pub(super) fn faults(problem: &Problem, chains: &Chains, offsets: &Offsets) -> Result<Vec<Pair>> {
    let Problem { rows, targets, .. } = problem;
    let Offsets { values, errors } = offsets;
    let dearest: Vec<f64> = values.iter().zip(errors).map(|(value, error)| value + error).collect();
    let owner = |target: usize| problem.source(chains.occupants[target] as usize);
    let index = Index::new(targets, &dearest, owner, problem.frame);
    let held = problem.held(&problem.rows_of(&chains.occupants));

    let cost = index.nanoseconds_per_query();
    let rivals =
        batch::map_rows(&rows.values, rows.dimension, 1, cost, |first, points, rivals| {
            // The search only screens; the rivals it finds are judged by differences.
            let ask = |row: usize, point: &[f64], finds: &mut Finds| {
                let own = held[first + row] as usize;
                let value = dot(point, targets.row(own)) - values[own];
                let blur = 4.0 * index.error(point) + 2.0 * rounding(rows.dimension) * value.abs();
                finds.want_all(2.0 * blur, value + errors[own] - blur);
            };
            index.search(points, &[], ask, |row, point, found| {
                let own = held[first + row] as usize;
                rivals[row] = found.iter().map(|&(rival, _)| rival).find(|&rival| {
                    let rival = rival as usize;
                    let excess = targets.gain(point, own, rival) - (values[rival] - values[own]);
                    excess > errors[own] + errors[rival] + targets.gain_error(point, own, rival)
                });
            });
            Ok(())
        })?;

    let mut pairs: Vec<_> =
        (0..).zip(rivals).filter_map(|(row, rival)| Some((row, rival?))).collect();
    let faulty: Vec<u32> = pairs.iter().map(|&(row, _)| row).collect();
    pairs.extend(offers(problem, &index, &faulty)?);
    Ok(pairs)
}

/// Refuses a fit in which a huge row's rounding has leaked into an offset of ordinary size.
pub(super) fn check_precision(problem: &Problem, chains: &Chains, offsets: &Offsets) -> Result<()> {
    let size = |target: usize| absolute_sum(problem.source(chains.occupants[target] as usize));
    let reach = problem.targets.reach();
    let leaks = |target: usize| offsets.errors[target] > 1e-6 * offsets.values[target].abs();
    if !(0..problem.len()).any(leaks) {
        return Ok(());
    }
    let (usual, large) = (problem.size(0.5), problem.size(0.9));
    let blurred = |&target: &usize| {
        let scale = size(target).min(large).max(usual) * reach + offsets.values[target].abs();
        offsets.errors[target] > 1e-6 * scale
    };
    match (0..problem.len()).find(blurred) {
        None => Ok(()),
        Some(target) => {
            let largest = chains.path(target).max_by(|&a, &b| size(a).total_cmp(&size(b)));
            Err(Error::NotCertified { row: chains.occupants[largest.unwrap_or(target)] as usize })
        }
    }
}
