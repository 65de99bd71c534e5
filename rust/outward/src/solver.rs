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
/// Rounds that may find a fault but no new pair before rounding is blamed.
const MOST_STALLS: usize = 8;

/// Assigns centred `source` to centred `targets`; the chains lead to the target of `root`.
pub(crate) fn solve(source: &Cloud, targets: &Cloud, root: usize) -> Result<Chains> {
    if source.len() <= LARGEST_DENSE {
        let frame = Frame::COORDINATES;
        let problem = Problem::new(source, targets.clone(), &frame);
        let chains = dense::chains(&problem, root);
        // The table loses digits beside a huge row; the graph does not.
        if certify(&problem, &chains).is_ok_and(|(_, faults)| faults.is_empty()) {
            return Ok(chains);
        }
    }
    let frame = Frame::principal(source);
    let [source_order, target_order] = &frame.orders([source, targets])?;
    let problem = Problem::new(&source.select(source_order), targets.select(target_order), &frame);
    let root_slot = source_order.iter().position(|&row| row as usize == root).unwrap_or(0);
    let chains = certified(&problem, root_slot).map_err(|error| match error {
        Error::NotCertified { row } => Error::NotCertified { row: source_order[row] as usize },
        other => other,
    })?;
    Ok(chains.renumbered(source_order, target_order))
}

/// A matching that is best on its graph, and close to the best on all pairs.
fn approximate(problem: &Problem) -> Result<Matching> {
    let mut matching = {
        let coarse = problem.coarsened();
        let solved = if coarse.len() <= LARGEST_COARSEST {
            dense::solve(&coarse)
        } else {
            approximate(&coarse)?.solved()
        };
        candidates::refine(problem, &coarse, &solved)?
    };
    matching.complete()?;
    loop {
        matching.extend(problem, &candidates::favourites(problem, &matching)?)?;
        let undone: u32 = matching.lacking.iter().sum();
        matching.complete()?;
        if f64::from(undone) <= SETTLED_SHARE * problem.len() as f64 {
            return Ok(matching);
        }
    }
}

fn certified(problem: &Problem, root_slot: usize) -> Result<Chains> {
    let mut matching = approximate(problem)?;
    let mut stalls = 0;
    loop {
        let chains = Chains::shortest(problem, &matching, root_slot)?;
        let (offsets, faults) = certify(problem, &chains)?;
        let Some(&(faulty, _)) = faults.first() else { return Ok(chains) };
        if !matching.extend(problem, &faults)? {
            // The graph had every pair, so the matching's prices have lost digits. The offsets
            // were summed afresh from small differences.
            stalls += 1;
            if stalls > MOST_STALLS {
                return Err(Error::NotCertified { row: problem.first_slot(faulty) });
            }
            matching.reprice(problem, &offsets.values)?;
        }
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
