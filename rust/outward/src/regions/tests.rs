use ndarray::{Array2, Axis, array, concatenate};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64Mcg;

use super::ellipsoid::axis_directions;
use super::{Ranking, Region, estimate_volume, level, rank};
use crate::cloud::dot;
use crate::mixture::Mixture;
use crate::{Target, Transport, assign, fit};

fn banana(n: usize, dimension: usize, seed: u64) -> Array2<f64> {
    let mut rng = Pcg64Mcg::seed_from_u64(seed);
    let mut points = Array2::from_shape_simple_fn((n, dimension), || rng.sample(StandardNormal));
    for mut row in points.outer_iter_mut() {
        row[dimension - 1] = 0.4 * row[dimension - 1] + row[0] * row[0] - 1.0;
    }
    points
}

/// A fixed base with one or two components.
fn base(dimension: usize, components: usize) -> Mixture {
    let weights = ndarray::Array1::from_elem(components, 1.0 / components as f64);
    let centers = Array2::from_shape_fn((components, dimension), |(k, i)| (k * (i + 1)) as f64);
    let factors =
        ndarray::Array3::from_shape_fn((components, dimension, dimension), |(k, i, j)| {
            [0.3, 1.0 / (k + 1) as f64, 0.0][usize::from(i <= j) + usize::from(i < j)]
        });
    Mixture::new(weights.view(), centers.view(), factors.view(), 6).unwrap()
}

/// The p-value of `point` from a fresh solve of the augmented problem, with its rows in `order`.
fn solved_p_value(
    transport: &Transport,
    (base, weight, ranked): (&Mixture, f64, &[u32]),
    point: ndarray::ArrayView1<f64>,
    order: &[usize],
) -> f64 {
    let all = concatenate![Axis(0), transport.source(), point.insert_axis(Axis(0))];
    let solved = assign(all.select(Axis(0), order).view(), transport.targets()).unwrap();
    let mut scores = -base.log_density(all.view()).unwrap();
    for (&row, &label) in order.iter().zip(&solved.permutation) {
        scores[row] += weight * transport.reference().unwrap().shell_mid_radius(label);
    }
    let count = ranked.iter().filter(|&&row| scores[row as usize] >= scores[transport.n()]).count();
    (count + 1) as f64 / (ranked.len() + 1) as f64
}

#[test]
fn ranks_gain_nothing_from_rounding() {
    for places in 2..=1000 {
        for wanted in 0..=places {
            let (level, alpha) = (wanted as f64, (places - wanted) as f64);
            assert_eq!(rank(level / places as f64, places - 1).unwrap(), wanted);
            assert_eq!(rank(1.0 - alpha / places as f64, places - 1).unwrap(), wanted);
        }
    }
    assert_eq!(rank(0.900_000_1, 9).unwrap(), 10);
    assert_eq!(level::rows_needed(0.9, 5, level::default_ranked), Some(9));
    assert!((119..5000).all(|n| (99..=n - 20).contains(&level::default_ranked(n))));
}

#[test]
fn p_values_are_those_of_solving_again_and_ties_only_raise_them() {
    for (seed, (n, dimension)) in (0..).zip([(30, 1), (12, 2), (60, 2), (50, 3), (45, 5)]) {
        for tied in [false, true] {
            let draw =
                |n, seed| banana(n, dimension, seed).mapv(|x| if tied { x.round() } else { x });
            let transport = fit(draw(n, seed).view(), Target::Default).unwrap();
            let ranked: Vec<u32> = (0..n as u32).filter(|row| row % 4 != 0).collect();
            let (base, points) = (base(dimension, 1 + seed as usize % 2), draw(60, seed + 100));
            let ranking = Ranking::with_base(&transport, base.clone(), 6.0, Some(&ranked)).unwrap();
            let ours = ranking.p_values(points.view()).unwrap();
            for (index, (point, &ours)) in points.outer_iter().zip(&ours).enumerate() {
                let mut order: Vec<usize> = (0..=n).collect();
                order.rotate_left(index % n);
                let solved = solved_p_value(&transport, (&base, 6.0, &ranked), point, &order);
                assert!(if tied { ours >= solved } else { ours == solved }, "{ours} {solved}");
            }
            let places = ranked.len() + 1;
            for rank in 0..=places {
                let inside =
                    ranking.region(rank as f64 / places as f64).unwrap().contains(points.view());
                let above =
                    ours.iter().map(|p| (p * places as f64).round() as usize > places - rank);
                assert_eq!(inside.unwrap(), above.collect::<Vec<_>>());
            }
        }
    }
}

#[test]
fn measures_agree_with_points_spread_over_the_region() {
    for dimension in 1..=4 {
        let transport = fit(banana(200, dimension, 7).view(), Target::Default).unwrap();
        for (components, weight) in [(1, 0.0), (1, 4.0), (2, 0.0), (2, 4.0)] {
            let ranking = Ranking::with_base(&transport, base(dimension, components), weight, None);
            let region = ranking.unwrap().region(0.9).unwrap();
            let (points, weights) = region.spread(60_000).unwrap();
            let volume = region.volume().unwrap();
            let (lower, upper) = region.bounds().unwrap();
            let cover = [super::Ellipsoid::around(&lower, &upper)];
            let in_box = estimate_volume(&cover, |points, inside| {
                let points = ndarray::ArrayView2::from_shape((inside.len(), dimension), points);
                inside.copy_from_slice(&region.contains(points.unwrap())?);
                Ok(())
            });
            let case = format!("d={dimension} k={components} w={weight}");
            assert!((in_box.unwrap().value / volume.value - 1.0).abs() < 0.015, "{case}");
            assert!((weights.sum() / volume.value - 1.0).abs() < 0.03, "{case}");
            let table = region.reach_table(Array2::eye(dimension).view()).unwrap();
            let mut directions = axis_directions(dimension);
            directions.extend(banana(20, dimension, 9).outer_iter().map(|row| row.to_vec()));
            for (index, direction) in directions.iter().enumerate() {
                let heights = points.outer_iter().map(|z| dot(z.as_slice().unwrap(), direction));
                let (low, high) =
                    heights.fold((f64::MAX, f64::MIN), |(a, b), x| (a.min(x), b.max(x)));
                let overshoot = (table.reach(direction) - high) / (high - low);
                let close = dimension < 4 || index < 2 * dimension;
                // Each component is taken at its best point beyond a plane, not at a shared one.
                let allowed =
                    [0.01, 0.04, 0.1, 0.2][dimension - 1] + 0.05 * (components - 1) as f64;
                assert!(overshoot >= 0.0 && (!close || overshoot < allowed), "{case} {overshoot}");
            }
        }
    }
}

#[test]
fn a_base_of_another_dimension_or_no_ranked_rows_is_refused() {
    let transport = fit(array![[0.0], [1.0]].view(), Target::Default).unwrap();
    assert!(Ranking::with_base(&transport, base(2, 1), 0.0, None).is_err());
    assert!(Ranking::with_base(&transport, base(1, 1), f64::NAN, None).is_err());
    assert!(Ranking::with_base(&transport, base(1, 1), 1.0, Some(&[])).is_err());
    assert!(Ranking::with_base(&transport, base(1, 1), 1.0, Some(&[2])).is_err());
}

#[cfg(feature = "serde")]
#[test]
fn a_stored_transport_or_region_answers_to_the_bit() {
    let points = banana(500, 2, 1);
    for n in [40, 600] {
        let transport = fit(banana(n, 2, 0).view(), Target::Default).unwrap();
        let region = Ranking::new(&transport).unwrap().region(0.9).unwrap();
        let expected = region.ranking().p_values(points.view()).unwrap();
        let loaded = postcard::from_bytes_exact(&postcard::to_vec(&transport).unwrap()).unwrap();
        assert_eq!(Ranking::new(&loaded).unwrap().p_values(points.view()).unwrap(), expected);
        let loaded: super::PredictionRegion =
            postcard::from_bytes_exact(&postcard::to_vec(&region).unwrap()).unwrap();
        assert_eq!(loaded.ranking().p_values(points.view()).unwrap(), expected);
        assert_eq!(loaded.volume().unwrap(), region.volume().unwrap());
    }
}

#[test]
fn a_sorted_table_counts_like_a_scan() {
    let spread = banana(300, 1, 0).into_iter().map(|x| x.powi(5)).collect();
    for values in [spread, vec![2.0; 9], vec![1.0], vec![-1e308, 0.0, 0.0, 1e308, f64::INFINITY]] {
        let sorted = super::sorted::Sorted::new(values.clone());
        let nearby = values.iter().flat_map(|x| [x.next_down(), *x, x.next_up()]);
        for value in nearby.chain([f64::NEG_INFINITY, f64::INFINITY]) {
            assert_eq!(sorted.below(value), values.iter().filter(|&&x| x < value).count());
        }
    }
}
