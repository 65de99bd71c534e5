use std::f64::consts::{PI, SQRT_2};

use super::*;

fn normal_cdf(x: f64) -> f64 {
    0.5 * libm::erfc(-x / SQRT_2)
}

fn normal() -> Closures<'static> {
    let pdf = |x: f64| (-0.5 * x * x).exp() / (2.0 * PI).sqrt();
    Closures::new(normal_cdf).pdf(pdf).dpdf(move |x| -x * pdf(x))
}

/// Sixteen levels in every piece.
fn levels(table: &HermiteTable) -> impl Iterator<Item = f64> {
    let choice = &table.choice;
    (0..choice.len()).flat_map(move |index| {
        (0..16)
            .map(move |step| choice.before(index) + choice.probability(index) * step as f64 / 16.0)
    })
}

#[test]
fn the_normal_meets_its_resolution_in_every_piece() {
    for (order, u_resolution, most) in
        [(1, 1e-8, 12_621), (3, 1e-12, 3000), (5, 1e-12, 522), (3, 1e-15, 18_760), (5, 1e-2, 100)]
    {
        let options = Options { order, u_resolution, ..Options::default() };
        let table = HermiteTable::new(normal(), &options).unwrap();
        let errors = levels(&table).map(|u| (normal_cdf(table.ppf(u)) - u).abs());
        let worst = errors.fold(0.0, f64::max);
        assert!(worst <= u_resolution && table.max_error() <= u_resolution, "{worst:e} {table:?}");
        assert!(table.intervals() <= most, "{table:?}");
    }
}

#[test]
fn neighbouring_doubles_never_step_back() {
    for (order, u_resolution) in [(3, 1e-12), (5, 1e-12), (5, 1e-3)] {
        let options = Options { order, u_resolution, ..Options::default() };
        let table = HermiteTable::new(normal(), &options).unwrap();
        for level in levels(&table).filter(|&u| u > 0.0) {
            let run = std::iter::successors(Some(level.next_down()), |u| Some(u.next_up()));
            assert!(run.take(150).map(|u| table.ppf(u.min(1.0))).is_sorted(), "near {level:e}");
        }
    }
}

#[test]
fn vector_blocks_match_single_values() {
    let table = HermiteTable::new(normal(), &Options { order: 5, ..Options::default() }).unwrap();
    let mut together: Vec<f64> = levels(&table).collect();
    table.ppf_in_place(&mut together);
    assert!(levels(&table).map(|u| table.ppf(u)).eq(together));
}

#[test]
fn a_kink_anywhere_is_resolved() {
    for step in 1..200 {
        let (kink, jump) = (f64::from(step) / 200.3, 10f64.powi(-(step % 9)));
        let total = 1.0 + jump * (1.0 - kink);
        let cdf = |x: f64| (x + jump * (x - kink).max(0.0)) / total;
        let pdf = |x: f64| (1.0 + jump * f64::from(x > kink)) / total;
        let options = Options { domain: (0.0, 1.0), ..Options::default() };
        let table = HermiteTable::new(Closures::new(cdf).pdf(pdf), &options).unwrap();
        for u in levels(&table).chain([cdf(kink)]) {
            assert!((cdf(table.ppf(u)) - u).abs() <= 1e-12, "kink at {kink}");
        }
    }
}
