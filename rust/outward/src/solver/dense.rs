//! Small problems, on a full table of gains: at this size that beats any graph.

use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use fearless_simd_macros::simd;

use super::problem::{Problem, Solved};
use super::{Chains, NONE, ascending};
use crate::cloud::{Cloud, dot};
use crate::lanes::{LANES, Lanes, load};

/// The products of each point of one cloud with every point of the other.
struct Table {
    width: usize,
    gains: Vec<Lanes>,
    level: Level,
}

impl Table {
    fn new(rows: &Cloud, columns: &Cloud) -> Self {
        let width = columns.len().div_ceil(LANES);
        let mut axes = vec![Lanes::default(); width * columns.dimension];
        for (index, point) in columns.rows().enumerate() {
            for (axis, &value) in axes.chunks_exact_mut(width).zip(point) {
                axis[index / LANES].0[index % LANES] = value;
            }
        }
        let (mut gains, level) = (vec![Lanes::default(); rows.len() * width], Level::new());
        let mut terms = Vec::with_capacity(rows.dimension);
        for (point, gains) in rows.rows().zip(gains.chunks_exact_mut(width)) {
            let all = point.iter().copied().zip(axes.chunks_exact(width));
            terms.clear();
            // References in many dimensions leave most coordinates at zero.
            terms.extend(all.filter(|&(value, _)| value != 0.0));
            dispatch!(level, simd => sum_products(simd, &terms, gains));
        }
        Self { width, gains, level }
    }

    fn len(&self) -> usize {
        self.gains.len() / self.width
    }

    fn row(&self, row: usize) -> &[Lanes] {
        &self.gains[row * self.width..][..self.width]
    }

    fn gain(&self, row: usize, column: usize) -> f64 {
        self.row(row)[column / LANES].0[column % LANES]
    }
}

/// Sums the `terms`, each a value and the column that it multiplies.
#[simd]
fn sum_products<S: Simd>(simd: S, terms: &[(f64, &[Lanes])], sums: &mut [Lanes]) {
    let (fours, rest) = sums.as_chunks_mut::<4>();
    for (number, four) in fours.iter_mut().enumerate() {
        sum_block(simd, terms, 4 * number, four);
    }
    for (place, sum) in (4 * fours.len()..).zip(rest) {
        sum_block(simd, terms, place, std::array::from_mut(sum));
    }
}

/// The sums of `N` vectors from `first` on, which stay in registers.
#[inline(always)]
fn sum_block<S: Simd, const N: usize>(
    simd: S,
    terms: &[(f64, &[Lanes])],
    first: usize,
    sums: &mut [Lanes; N],
) {
    let mut totals = [f64x8::splat(simd, 0.0); N];
    for &(value, column) in terms {
        for (total, lanes) in totals.iter_mut().zip(&column[first..first + N]) {
            *total += load(simd, lanes) * value;
        }
    }
    for (total, sum) in totals.iter().zip(sums) {
        total.store_array(&mut sum.0);
    }
}

/// Scales the prices by whichever of a few factors gives the least dual objective. A cloud that is
/// long in few directions wants lower prices than a round one.
#[simd]
fn scale_prices<S: Simd>(simd: S, table: &Table, prices: &mut [f64]) {
    const FACTORS: [f64; 5] = [1.0, 0.85, 0.7, 0.55, 0.4];
    let total: f64 = prices[..table.len()].iter().sum();
    let mut objectives = FACTORS.map(|factor| factor * total);
    for gains in table.gains.chunks_exact(table.width) {
        let mut best = [f64x8::splat(simd, f64::NEG_INFINITY); FACTORS.len()];
        for (gains, prices) in gains.iter().zip(prices.as_chunks().0) {
            for (best, factor) in best.iter_mut().zip(FACTORS) {
                *best = best.max(load(simd, gains) - f64x8::load_array_ref(simd, prices) * factor);
            }
        }
        for (objective, best) in objectives.iter_mut().zip(best) {
            *objective += best.reduce_max();
        }
    }
    let least = (0..FACTORS.len()).min_by(|&a, &b| objectives[a].total_cmp(&objectives[b]));
    prices.iter_mut().for_each(|price| *price *= FACTORS[least.unwrap_or(0)]);
}

/// Lowers each price until some row would take that column, which shortens the searches to come.
#[simd]
fn lower_prices<S: Simd>(simd: S, table: &Table, prices: &mut [f64]) {
    let mut bids = vec![Lanes([f64::NEG_INFINITY; LANES]); table.width];
    for gains in table.gains.chunks_exact(table.width) {
        let mut best = f64x8::splat(simd, f64::NEG_INFINITY);
        for (gains, prices) in gains.iter().zip(prices.as_chunks().0) {
            best = best.max(load(simd, gains) - f64x8::load_array_ref(simd, prices));
        }
        let profit = best.reduce_max();
        for (gains, bids) in gains.iter().zip(&mut bids) {
            load(simd, bids).max(load(simd, gains) - profit).store_array(&mut bids.0);
        }
    }
    let bids = bids.iter().flat_map(|bids| bids.0).take(table.len());
    prices.iter_mut().zip(bids).for_each(|(price, bid)| *price = bid);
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
    fn run(&mut self, table: &Table, prices: &[f64], row: usize, next: &[u32]) {
        self.state.clear();
        let start = |&prices| [Lanes([f64::INFINITY; LANES]), Lanes(prices), Lanes::default()];
        self.state.extend(prices.as_chunks().0.iter().map(start));
        self.settled.clear();
        dispatch!(table.level, simd => settle_all(simd, self, table, prices, row, next));
    }

    fn reached_from(&self, column: usize) -> usize {
        self.state[column / LANES][2].0[column % LANES] as usize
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
            lowest.store_array(&mut distances.0);
            lower.select(source, load(simd, sources)).store_array(&mut sources.0);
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
            lanes
                .simd_eq(lane as f64)
                .select(infinite, load(simd, field))
                .store_array(&mut field.0);
        }
        if next[column] == NONE {
            return;
        }
        row = next[column] as usize;
        base = distance - prices[column] + table.gain(row, column);
    }
}

/// The prices that would be about right if both clouds were round: columns go by their distance
/// from the middle to the rows that are as far out.
fn radial_prices(rows: &Cloud, columns: &Cloud) -> Vec<f64> {
    let (len, dimension) = (rows.len(), rows.dimension);
    let mut slopes: Vec<f64> = rows.rows().map(norm).collect();
    slopes.sort_unstable_by(f64::total_cmp);
    let radii: Vec<f64> = columns.rows().map(norm).collect();
    // In many dimensions even the best row points only partly along its column.
    let alignment = (f64::from(len.ilog2() + 1) / dimension as f64).sqrt().min(1.0);
    let (mut prices, mut price, mut inner) = (vec![0.0; len], 0.0, 0.0);
    for (column, slope) in ascending(&radii).into_iter().zip(slopes) {
        price += alignment * slope * (radii[column as usize] - inner);
        (prices[column as usize], inner) = (price, radii[column as usize]);
    }
    if price.is_finite() { prices } else { vec![0.0; len] }
}

fn norm(point: &[f64]) -> f64 {
    dot(point, point).sqrt()
}

/// A table's best assignment, and prices under which no row prefers another column.
struct Assigned {
    table: Table,
    row_of_column: Vec<u32>,
    column_of_row: Vec<u32>,
    /// Infinite in the spare lanes of the last vector.
    prices: Vec<f64>,
}

fn assign(rows: &Cloud, columns: &Cloud) -> Assigned {
    let (len, table) = (rows.len(), Table::new(rows, columns));
    let mut prices = radial_prices(rows, columns);
    prices.resize(table.width * LANES, f64::INFINITY);
    dispatch!(table.level, simd => scale_prices(simd, &table, &mut prices));
    dispatch!(table.level, simd => lower_prices(simd, &table, &mut prices));
    let (mut row_of_column, mut column_of_row) = (vec![NONE; len], vec![NONE; len]);
    let mut sweep = Sweep::default();
    let mut starts: Vec<usize> = (0..len).collect();
    starts.sort_unstable_by_key(|row| row.reverse_bits());
    for start in starts {
        sweep.run(&table, &prices, start, &row_of_column);
        let (mut column, length) = sweep.settled[sweep.settled.len() - 1];
        for &(settled, distance) in &sweep.settled {
            prices[settled] += length - distance;
        }
        while column != NONE as usize {
            let row = sweep.reached_from(column);
            row_of_column[column] = row as u32;
            column = std::mem::replace(&mut column_of_row[row], column as u32) as usize;
        }
    }
    Assigned { table, row_of_column, column_of_row, prices }
}

pub(super) fn solve(problem: &Problem) -> Solved {
    let assigned = assign(&problem.rows.select(&problem.row_of_slot), &problem.targets);
    let prices = assigned.prices[..problem.len()].to_vec();
    Solved { owners: problem.rows_of(&assigned.row_of_column), prices }
}

/// The best assignment, and the cheapest chains to the target of the source `root`.
pub(super) fn chains(source: &Cloud, targets: &Cloud, root: usize) -> Chains {
    // With the targets as rows, the same table serves to search back from the root.
    let Assigned { table, row_of_column: held, column_of_row: occupants, mut prices } =
        assign(targets, source);
    prices[root] = f64::INFINITY;
    let mut sweep = Sweep::default();
    sweep.run(&table, &prices, held[root] as usize, &held);
    let parent = |&occupant: &u32| match occupant as usize {
        occupant if occupant == root => NONE,
        occupant => sweep.reached_from(occupant) as u32,
    };
    Chains { parents: occupants.iter().map(parent).collect(), occupants, slack: 0.0 }
}
