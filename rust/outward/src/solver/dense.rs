//! Small problems, on a full table of gains: at this size that beats any graph.

use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use fearless_simd_macros::simd;

use super::problem::{Problem, Solved};
use super::{Chains, NONE, ascending};
use crate::cloud::dot;

const LANES: usize = 8;
type Lanes = [f64; LANES];

/// The products of each point of one cloud with every point of the other.
struct Table {
    width: usize,
    gains: Vec<Lanes>,
    level: Level,
}

impl Table {
    fn new<'a>(
        len: usize,
        left: impl Fn(usize) -> &'a [f64],
        right: impl Fn(usize) -> &'a [f64],
    ) -> Self {
        let (width, dimension) = (len.div_ceil(LANES), left(0).len());
        let mut columns = vec![[0.0; LANES]; width * dimension];
        for index in 0..len {
            for (axis, &value) in right(index).iter().enumerate() {
                columns[axis * width + index / LANES][index % LANES] = value;
            }
        }
        let (mut gains, level) = (vec![[0.0; LANES]; len * width], Level::new());
        let mut terms = Vec::with_capacity(dimension);
        for (point, gains) in (0..len).map(left).zip(gains.chunks_exact_mut(width)) {
            let all = point.iter().copied().zip(columns.chunks_exact(width));
            terms.clear();
            // References in many dimensions leave most coordinates at zero.
            terms.extend(all.filter(|&(value, _)| value != 0.0));
            dispatch!(level, simd => add_products(simd, &terms, gains));
        }
        Self { width, gains, level }
    }

    fn row(&self, row: usize) -> &[Lanes] {
        &self.gains[row * self.width..][..self.width]
    }

    fn gain(&self, row: usize, column: usize) -> f64 {
        self.row(row).as_flattened()[column]
    }
}

/// Adds the `terms`, each a value and its column, four at a time to spare loads and stores.
#[simd]
fn add_products<S: Simd>(simd: S, terms: &[(f64, &[Lanes])], sums: &mut [Lanes]) {
    let (fours, rest) = terms.as_chunks::<4>();
    for four in fours {
        let four = four.map(|(value, column)| (f64x8::splat(simd, value), &column[..sums.len()]));
        for (place, sum) in sums.iter_mut().enumerate() {
            let mut total = load(simd, sum);
            for (value, column) in four {
                total += load(simd, &column[place]) * value;
            }
            total.store_array(sum);
        }
    }
    for &(value, column) in rest {
        for (sum, lanes) in sums.iter_mut().zip(column) {
            (load(simd, sum) + load(simd, lanes) * value).store_array(sum);
        }
    }
}

/// Lowers each price until some row would take that target, which shortens the searches to come.
#[simd]
fn lower_prices<S: Simd>(simd: S, table: &Table, prices: &mut [Lanes]) {
    let mut bids = vec![[f64::NEG_INFINITY; LANES]; table.width];
    for gains in table.gains.chunks_exact(table.width) {
        let mut best = f64x8::splat(simd, f64::NEG_INFINITY);
        for (gains, prices) in gains.iter().zip(&*prices) {
            best = best.max(load(simd, gains) - load(simd, prices));
        }
        let profit = best.reduce_max();
        for (gains, bids) in gains.iter().zip(&mut bids) {
            load(simd, bids).max(load(simd, gains) - profit).store_array(bids);
        }
    }
    let len = table.gains.len() / table.width;
    prices.as_flattened_mut()[..len].copy_from_slice(&bids.as_flattened()[..len]);
}

#[inline(always)]
fn load<S: Simd>(simd: S, lanes: &Lanes) -> f64x8<S> {
    f64x8::load_array_ref(simd, lanes)
}

/// Dijkstra's method over the columns of a table.
#[derive(Default)]
struct Sweep {
    /// For each vector of columns: distances, prices, and the rows they were reached from.
    /// A settled column's distance and price are infinite.
    state: Vec<[Lanes; 3]>,
    settled: Vec<(usize, f64)>,
}

impl Sweep {
    /// Starts at `row`. A settled column leads on to the row `next[column]`, until there is none
    /// or every column with a finite price is settled.
    fn run(&mut self, table: &Table, prices: &[Lanes], row: usize, next: &[u32]) {
        self.state.clear();
        self.state
            .extend(prices.iter().map(|&prices| [[f64::INFINITY; LANES], prices, [0.0; LANES]]));
        self.settled.clear();
        dispatch!(table.level, simd => settle_all(simd, self, table, prices.as_flattened(), row, next));
    }

    fn reached_from(&self, column: usize) -> usize {
        self.state[column / LANES][2][column % LANES] as usize
    }
}

#[simd]
fn settle_all<S: Simd>(
    simd: S,
    sweep: &mut Sweep,
    table: &Table,
    prices: &[f64],
    mut row: usize,
    next: &[u32],
) {
    let infinite = f64x8::splat(simd, f64::INFINITY);
    let lanes = f64x8::from_fn(simd, |lane| lane as f64);
    let mut base = 0.0;
    loop {
        let (mut least, mut nearest, mut columns) = (infinite, lanes, lanes);
        let source = f64x8::splat(simd, row as f64);
        for (gains, [distances, prices, sources]) in table.row(row).iter().zip(&mut sweep.state) {
            let reached = load(simd, prices) - load(simd, gains) + base;
            let lower = reached.simd_lt(load(simd, distances));
            let lowest = reached.min(load(simd, distances));
            lowest.store_array(distances);
            lower.select(source, load(simd, sources)).store_array(sources);
            nearest = lowest.simd_lt(least).select(columns, nearest);
            least = least.min(lowest);
            columns += LANES as f64;
        }
        let distance = least.reduce_min();
        if distance == f64::INFINITY {
            return;
        }
        let lane = least.simd_le(distance).to_bitmask().trailing_zeros() as usize % LANES;
        let column = nearest.as_array()[lane] as usize;
        sweep.settled.push((column, distance));
        // Whole vectors are written, because one lane would stall the next load.
        for field in &mut sweep.state[column / LANES][..2] {
            lanes.simd_eq(lane as f64).select(infinite, load(simd, field)).store_array(field);
        }
        if next[column] == NONE {
            return;
        }
        row = next[column] as usize;
        base = distance - prices[column] + table.gain(row, column);
    }
}

/// Values in whole vectors, the spare lanes infinite.
fn padded(values: impl ExactSizeIterator<Item = f64>) -> Vec<Lanes> {
    let mut lanes = vec![[f64::INFINITY; LANES]; values.len().div_ceil(LANES)];
    lanes.as_flattened_mut().iter_mut().zip(values).for_each(|(lane, value)| *lane = value);
    lanes
}

/// The prices that would be about right if both clouds were round: targets go by their distance
/// from the middle to the sources that are as far out.
fn radial_prices(problem: &Problem) -> Vec<f64> {
    let (len, dimension) = (problem.len(), problem.targets.dimension);
    let mut source_radii: Vec<f64> = (0..len).map(|slot| norm(problem.source(slot))).collect();
    source_radii.sort_unstable_by(f64::total_cmp);
    let radii: Vec<f64> = problem.targets.rows().map(norm).collect();
    // In many dimensions even the best source points only partly along its target.
    let alignment = (f64::from(len.ilog2() + 1) / dimension as f64).sqrt().min(1.0);
    let (mut prices, mut price, mut inner) = (vec![0.0; len], 0.0, 0.0);
    for (target, slope) in ascending(&radii).into_iter().zip(source_radii) {
        price += alignment * slope * (radii[target as usize] - inner);
        (prices[target as usize], inner) = (price, radii[target as usize]);
    }
    if price.is_finite() { prices } else { vec![0.0; len] }
}

fn norm(point: &[f64]) -> f64 {
    dot(point, point).sqrt()
}

/// The slot at each target, and prices under which no slot prefers another.
fn assign(problem: &Problem) -> (Vec<u32>, Vec<f64>) {
    let (len, targets) = (problem.len(), &problem.targets);
    let table = Table::new(len, |slot| problem.source(slot), |target| targets.row(target));
    let mut prices = padded(radial_prices(problem).into_iter());
    dispatch!(table.level, simd => lower_prices(simd, &table, &mut prices));
    let (mut occupants, mut held) = (vec![NONE; len], vec![NONE; len]);
    let mut sweep = Sweep::default();
    let mut slots: Vec<usize> = (0..len).collect();
    slots.sort_unstable_by_key(|slot| slot.reverse_bits());
    for start in slots {
        sweep.run(&table, &prices, start, &occupants);
        let (mut target, length) = sweep.settled[sweep.settled.len() - 1];
        sweep
            .settled
            .iter()
            .for_each(|&(target, distance)| prices.as_flattened_mut()[target] += length - distance);
        while target != NONE as usize {
            let slot = sweep.reached_from(target);
            occupants[target] = slot as u32;
            target = std::mem::replace(&mut held[slot], target as u32) as usize;
        }
    }
    (occupants, prices.as_flattened()[..len].to_vec())
}

pub(super) fn solve(problem: &Problem) -> Solved {
    let (occupants, prices) = assign(problem);
    Solved { owners: problem.rows_of(&occupants), prices }
}

/// The best assignment, and the cheapest chains to the target of `root_slot`.
pub(super) fn chains(problem: &Problem, root_slot: usize) -> Chains {
    let (occupants, prices) = assign(problem);
    let occupant = |target: usize| problem.source(occupants[target] as usize);
    // Rows are the targets moved to, and columns the targets whose occupants move.
    let table = Table::new(problem.len(), |target| problem.targets.row(target), occupant);
    let mut profits =
        padded(prices.iter().enumerate().map(|(target, price)| table.gain(target, target) - price));
    let root = occupants.iter().position(|&slot| slot as usize == root_slot).unwrap_or(0);
    profits.as_flattened_mut()[root] = f64::INFINITY;
    let mut sweep = Sweep::default();
    sweep.run(&table, &profits, root, &(0..problem.len() as u32).collect::<Vec<_>>());
    let parent = |target| if target == root { NONE } else { sweep.reached_from(target) as u32 };
    Chains { parents: (0..problem.len()).map(parent).collect(), occupants, slack: 0.0 }
}
