//! The exact assignment between two clouds of equal size, in memory linear in that size.
//!
//! Least squared distance is greatest total `<source, target>`. The solver works on a sparse
//! graph of likely pairs, which it takes from the same problem on clouds a quarter the size. It
//! matches that graph exactly, searches all pairs for any that would do better, and repeats until
//! the certificate holds.

mod candidates;
mod certificate;
mod chains;
mod dense;
mod frontier;
mod graph;
mod line;
mod lists;
mod matching;
mod paths;
mod problem;
mod queue;

pub(crate) use chains::{Chains, Offsets};
pub(crate) use line::ascending;

use crate::cloud::Cloud;
use crate::search::Frame;
use crate::{Error, Result};
use graph::Pair;
use matching::Matching;
use problem::Problem;

/// No row or target.
pub(crate) const NONE: u32 = u32::MAX;
/// Problems up to this size are solved on all their pairs.
const LARGEST_DENSE: usize = 512;
/// Coarsening stops at this size.
const LARGEST_COARSEST: usize = 160;
/// The graph is good enough once fresh pairs undo no more than this share of the matching.
const SETTLED_SHARE: f64 = 0.06;
/// Prices that have lost digits never settle; the certificate's rounds mend those.
const MOST_ROUNDS: usize = 12;
/// Rounds that rounding may spoil before the fit is refused.
const MOST_STALLS: usize = 12;
/// After this many, the rows differ by less than their own rounding, as when a column holds only
/// noise around one value. Offsets are then allowed the rounding of a usual row.
const PATIENT_STALLS: usize = 4;

/// Assigns centred `source` to centred `targets`; the chains lead to the target of `root`.
pub(crate) fn solve(source: &Cloud, targets: &Cloud, root: usize) -> Result<Chains> {
    if source.len() <= LARGEST_DENSE {
        let frame = Frame::COORDINATES;
        let problem = Problem::new(source, targets.clone(), &frame);
        let chains = dense::chains(source, targets, root);
        // The table loses digits beside a huge row; the graph does not.
        if certify(&problem, &chains).is_ok_and(|(_, faults)| faults.is_empty()) {
            return Ok(chains);
        }
    }
    let (frame, orders) = Frame::for_solving([source, targets])?;
    let [source_order, target_order] = &orders;
    let problem = Problem::new(&source.select(source_order), targets.select(target_order), &frame);
    let root_slot = source_order.iter().position(|&row| row as usize == root).unwrap_or(0);
    let chains = certified(&problem, root_slot).map_err(|error| match error {
        Error::NotCertified { row } => Error::NotCertified { row: source_order[row] as usize },
        other => other,
    })?;
    Ok(chains.renumbered(source_order, target_order))
}

/// A matching that is best on its graph and close to the best on all pairs, and whether it took
/// more than one round to settle.
fn approximate(problem: &Problem) -> Result<(Matching, bool)> {
    let mut matching = {
        let coarse = problem.coarsened();
        let (solved, distant) = if coarse.len() <= LARGEST_COARSEST {
            (dense::solve(&coarse), vec![])
        } else {
            let (matching, hard) = approximate(&coarse)?;
            let distant = hard.then(|| candidates::distant(problem, &coarse, &matching.graph));
            (matching.solved(), distant.unwrap_or_default())
        };
        candidates::refine(problem, &coarse, &solved, distant)?
    };
    matching.complete()?;
    for round in 0..MOST_ROUNDS {
        matching.extend(problem, &candidates::favourites(problem, &matching)?)?;
        let undone: u32 = matching.lacking.iter().sum();
        matching.complete()?;
        if f64::from(undone) <= SETTLED_SHARE * problem.len() as f64 {
            return Ok((matching, round > 0));
        }
    }
    Ok((matching, true))
}

fn certified(problem: &Problem, root_slot: usize) -> Result<Chains> {
    let Some(tamed) = problem.tamed() else {
        return finish(problem, &mut approximate(problem)?.0, root_slot, None);
    };
    let (mut matching, _) = approximate(&tamed)?;
    let chains = finish(&tamed, &mut matching, root_slot, None)?;
    finish(problem, &mut matching, root_slot, Some(chains))
}

/// Mends a complete matching until its chains are certified. `guess` is its chains on a like
/// problem, for which it is still priced.
fn finish(
    problem: &Problem,
    matching: &mut Matching,
    root_slot: usize,
    mut guess: Option<Chains>,
) -> Result<Chains> {
    let (mut round, mut stalls) = (0, 0);
    loop {
        round += 1;
        let guessed = guess.is_some();
        let shortest = || Chains::shortest(problem, matching, root_slot);
        let mut chains = guess.take().map_or_else(shortest, Ok)?;
        if stalls >= PATIENT_STALLS {
            chains.slack = f64::EPSILON * problem.size(0.5) * problem.targets.reach();
        }
        let (offsets, mut pairs) = certify(problem, &chains)?;
        let Some(&fault) = pairs.first() else { return Ok(chains) };
        if pairs.len() > problem.len() {
            pairs.extend(candidates::scattered(problem, matching, &offsets.values, round)?);
        }
        let shortcuts = chains.moves_outside(matching);
        // But for rounding, no pair of the graph could be a fault. The offsets have kept their
        // digits, since they are summed afresh from small differences.
        if guessed || (shortcuts.is_empty() && matching.graph.contains(fault)) {
            stalls += 1;
            if stalls > MOST_STALLS {
                return Err(Error::NotCertified { row: problem.largest_slot() });
            }
            matching.reprice(problem, &offsets.values)?;
        }
        pairs.extend(shortcuts);
        matching.extend(problem, &pairs)?;
        matching.complete()?;
    }
}

/// The chains' offsets, and the pairs that show them not to be the cheapest, if there are any.
fn certify(problem: &Problem, chains: &Chains) -> Result<(Offsets, Vec<Pair>)> {
    let offsets = chains.offsets(|slot| problem.source(slot), &problem.targets)?;
    let faults = certificate::faults(problem, chains, &offsets)?;
    if faults.is_empty() {
        certificate::check_precision(problem, chains, &offsets)?;
    }
    Ok((offsets, faults))
}
