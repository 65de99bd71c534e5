//! The exact assignment between two clouds of equal size, in memory linear in that size.
//!
//! Least squared distance is greatest total `<source, target>`. The solver works on a sparse
//! graph of likely pairs, which it takes from the same problem on clouds a quarter the size. It
//! matches that graph exactly, searches all pairs for any that would do better, and repeats until
//! the certificate holds.

mod candidates;
mod certificate;
mod chains;
mod graph;
mod line;
mod matching;
mod problem;

pub(crate) use chains::{Chains, Offsets};
pub(crate) use line::ascending;

use crate::cloud::Cloud;
use crate::search::Frame;
use crate::{Error, Result, batch};
use matching::Matching;
use problem::Problem;

/// No row or target.
pub(crate) const NONE: u32 = u32::MAX;
/// Problems up to this size are solved on all their pairs.
const SMALLEST: usize = 40;
/// Rounds that may find a fault but no new pair before rounding is blamed.
const MOST_STALLS: usize = 8;

pub(crate) fn knob(name: &str, default: f64) -> f64 {
    std::env::var(name).ok().and_then(|v| v.parse().ok()).unwrap_or(default)
}

/// Assigns centred `source` to centred `targets`; the chains lead to the target of `root`.
pub(crate) fn solve(source: &Cloud, targets: &Cloud, root: usize) -> Result<Chains> {
    let started = std::time::Instant::now();
    let frame = Frame::new(source, targets);
    let sides = [(source, &frame.target_spread), (targets, &frame.source_spread)];
    let order = |side: usize| Ok(frame.order(sides[side].0, sides[side].1));
    let orders =
        if source.len() > 500 { batch::map(2, order)? } else { vec![order(0)?, order(1)?] };
    let (source_order, target_order) = (&orders[0], &orders[1]);
    let problem = Problem::new(&source.select(source_order), targets.select(target_order), &frame);
    let root_slot = source_order.iter().position(|&row| row as usize == root).unwrap_or(0);
    if knob("TRACE", 0.0) > 0.0 {
        eprintln!("order {:?}", started.elapsed());
    }
    let chains = certified(&problem, root_slot).map_err(|error| match error {
        Error::NotCertified { row } => Error::NotCertified { row: source_order[row] as usize },
        other => other,
    })?;
    Ok(chains.renumbered(source_order, target_order))
}

/// A matching that is best on its graph, and close to the best on all pairs.
fn approximate(problem: &Problem) -> Result<Matching> {
    let trace = knob("TRACE", 0.0) > 0.0;
    let mut matching = if problem.len() <= SMALLEST {
        candidates::all_pairs(problem)
    } else {
        let coarse = problem.coarsened();
        let solved = approximate(&coarse)?;
        let t = std::time::Instant::now();
        let m = candidates::refine(problem, &coarse, &solved)?;
        if trace {
            eprintln!("n={} refine {:?}", problem.len(), t.elapsed());
        }
        m
    };
    matching.complete()?;
    while problem.len() > SMALLEST {
        let t = std::time::Instant::now();
        let faults = candidates::improving(problem, &matching)?;
        if trace {
            eprintln!(
                "  improving {} rows {} pairs {:?}",
                faults.rows,
                faults.pairs.len(),
                t.elapsed()
            );
        }
        matching.extend(problem, &faults.pairs)?;
        matching.complete()?;
        if (faults.rows as f64) <= knob("LOOSE", 0.05) * problem.rows.len() as f64 {
            break;
        }
    }
    Ok(matching)
}

fn certified(problem: &Problem, root_slot: usize) -> Result<Chains> {
    let trace = knob("TRACE", 0.0) > 0.0;
    let mut matching = approximate(problem)?;
    let mut stalls = 0;
    loop {
        let t = std::time::Instant::now();
        let chains = Chains::shortest(problem, &matching, root_slot)?;
        let offsets = chains.offsets(|slot| problem.source(slot), &problem.targets)?;
        let t1 = t.elapsed();
        let faults = certificate::faults(problem, &matching, &offsets)?;
        if trace {
            eprintln!(
                "  chains {:?} certificate {} rows {} pairs {:?}",
                t1,
                faults.rows,
                faults.pairs.len(),
                t.elapsed() - t1
            );
        }
        let Some(&(faulty, _)) = faults.pairs.first() else {
            certificate::check_precision(problem, &chains, &offsets)?;
            return Ok(chains);
        };
        if !matching.extend(problem, &faults.pairs)? {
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
