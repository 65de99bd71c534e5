//! Small problems, on a full table of gains: at this size that beats any graph.

use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use fearless_simd_macros::simd;

use super::problem::{Problem, Solved};
use super::{Chains, NONE};
use crate::cloud::{absolute_sum, dot};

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
                columns[index / LANES * dimension + axis][index % LANES] = value;
            }
        }
        let (mut gains, level) = (Vec::with_capacity(len * width), Level::new());
        for point in (0..len).map(left) {
            dispatch!(level, simd => products(simd, point, &columns, &mut gains));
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

#[simd]
fn products<S: Simd>(simd: S, point: &[f64], columns: &[Lanes], products: &mut Vec<Lanes>) {
    for block in columns.chunks_exact(point.len()) {
        let mut sum = f64x8::splat(simd, 0.0);
        for (lanes, &value) in block.iter().zip(point) {
            sum += f64x8::load_array_ref(simd, lanes) * value;
        }
        products.push(sum.to_array());
    }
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
    /// Starts at `row`. Each settled column leads on to the row `next(column)`, until there is none.
    fn run(&mut self, table: &Table, prices: &[f64], mut row: usize, next: impl Fn(usize) -> u32) {
        self.state.clear();
        self.state.resize(table.width, [[f64::INFINITY; LANES]; 3]);
        for (state, prices) in self.state.iter_mut().zip(prices.chunks(LANES)) {
            state[1][..prices.len()].copy_from_slice(prices);
        }
        self.settled.clear();
        let mut base = 0.0;
        for _ in prices.iter().filter(|price| price.is_finite()) {
            let (gains, state) = (table.row(row), &mut self.state[..]);
            let (column, distance) =
                dispatch!(table.level, simd => relax(simd, gains, row, base, state));
            self.settled.push((column, distance));
            let state = &mut self.state[column / LANES];
            (state[0][column % LANES], state[1][column % LANES]) = (f64::INFINITY, f64::INFINITY);
            if next(column) == NONE {
                return;
            }
            row = next(column) as usize;
            base = distance - prices[column] + table.gain(row, column);
        }
    }

    fn reached_from(&self, column: usize) -> usize {
        self.state[column / LANES][2][column % LANES] as usize
    }
}

/// Lowers the distances through one row, and returns the nearest open column.
#[simd]
fn relax<S: Simd>(
    simd: S,
    gains: &[Lanes],
    row: usize,
    base: f64,
    state: &mut [[Lanes; 3]],
) -> (usize, f64) {
    let splat = |value: f64| f64x8::splat(simd, value);
    let load = |lanes: &Lanes| f64x8::load_array_ref(simd, lanes);
    let (mut least, mut nearest) = (splat(f64::INFINITY), splat(0.0));
    let mut columns = f64x8::from_fn(simd, |lane| lane as f64);
    for (gains, [distances, prices, sources]) in gains.iter().zip(state) {
        let reached = load(prices) - load(gains) + base;
        let lower = reached.simd_lt(load(distances));
        let lowest = reached.min(load(distances));
        lowest.store_array(distances);
        lower.select(splat(row as f64), load(sources)).store_array(sources);
        nearest = lowest.simd_lt(least).select(columns, nearest);
        least = least.min(lowest);
        columns += LANES as f64;
    }
    let distance = least.reduce_min();
    let lane = least.simd_le(distance).to_bitmask().trailing_zeros() as usize % LANES;
    (nearest.to_array()[lane] as usize, distance)
}

/// The slot at each target, and prices under which no slot prefers another.
fn assign(problem: &Problem) -> (Vec<u32>, Vec<f64>) {
    let (len, targets) = (problem.len(), &problem.targets);
    let table = Table::new(len, |slot| problem.source(slot), |target| targets.row(target));
    // The prices that would be right if the source were a multiple of the targets.
    let usual = |size: &dyn Fn(usize) -> f64| {
        *(0..len).map(size).collect::<Vec<_>>().select_nth_unstable_by(len / 2, f64::total_cmp).1
    };
    let source_size = usual(&|slot| absolute_sum(problem.source(slot)));
    let target_size =
        usual(&|target| absolute_sum(targets.row(target))).max(1e-3 * targets.reach());
    let guess = |point: &[f64]| dot(point, point) / target_size * source_size / 2.0;
    let mut prices: Vec<f64> =
        targets.rows().map(guess).map(|price| if price < 1e305 { price } else { 0.0 }).collect();

    let (mut occupants, mut held) = (vec![NONE; len], vec![NONE; len]);
    let mut sweep = Sweep::default();
    let mut slots: Vec<usize> = (0..len).collect();
    slots.sort_unstable_by_key(|slot| slot.reverse_bits());
    for start in slots {
        sweep.run(&table, &prices, start, |target| occupants[target]);
        let (mut target, length) = sweep.settled[sweep.settled.len() - 1];
        sweep.settled.iter().for_each(|&(target, distance)| prices[target] += length - distance);
        while target != NONE as usize {
            let slot = sweep.reached_from(target);
            occupants[target] = slot as u32;
            target = std::mem::replace(&mut held[slot], target as u32) as usize;
        }
    }
    (occupants, prices)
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
    let mut profits: Vec<f64> = prices
        .iter()
        .enumerate()
        .map(|(target, price)| table.gain(target, target) - price)
        .collect();
    let root = occupants.iter().position(|&slot| slot as usize == root_slot).unwrap_or(0);
    profits[root] = f64::INFINITY;
    let mut sweep = Sweep::default();
    sweep.run(&table, &profits, root, |target| target as u32);
    let parent = |target| if target == root { NONE } else { sweep.reached_from(target) as u32 };
    Chains { parents: (0..problem.len()).map(parent).collect(), occupants }
}
