use ndarray::{Array2, array, s};
use rand::SeedableRng;
use rand_pcg::Pcg64;

use super::Mixture;

fn pair() -> Mixture {
    let factors = array![[[1.0, 0.0], [0.5, 0.7]], [[0.4, 0.0], [-0.3, 1.2]]];
    let centers = array![[0.0, 1.0], [3.0, -1.0]];
    Mixture::new(array![0.3, 0.7].view(), centers.view(), factors.view(), 7).unwrap()
}

fn draws(mixture: &Mixture, count: usize) -> Array2<f64> {
    let mut rng = Pcg64::seed_from_u64(1);
    let mut points = Array2::zeros((count, mixture.dimension()));
    for mut point in points.rows_mut() {
        mixture.draw(&mut rng, point.as_slice_mut().unwrap());
    }
    points
}

#[test]
fn density_integrates_to_one_and_has_the_mean_of_the_draws() {
    let mixture = pair();
    let grid = Array2::from_shape_fn((400 * 400, 2), |(i, axis)| {
        [i / 400, i % 400][axis] as f64 * 0.15 - 30.0
    });
    let masses = mixture.log_density(grid.view()).unwrap().exp() * 0.15 * 0.15;
    assert!((masses.sum() - 1.0).abs() < 1e-6);
    let sampled = draws(&mixture, 40_000).mean_axis(ndarray::Axis(0)).unwrap();
    assert!((masses.dot(&grid) - sampled).abs().sum() < 0.04);
}

#[test]
fn a_row_has_the_same_density_alone_and_lies_in_a_superlevel_ellipsoid() {
    let mixture = pair();
    let points = draws(&mixture, 203);
    for (point, log) in points.rows().into_iter().zip(mixture.log_density(points.view()).unwrap()) {
        let point = point.to_slice().unwrap();
        assert_eq!(mixture.log_density_at(point), log);
        let radii = mixture.superlevel_radii(log);
        assert!(radii.iter().any(|&(k, r)| mixture.squared_radius(k, point) <= r * r));
    }
    assert_eq!(mixture.log_density_at(&[1.7e308, -1.7e308]), f64::NEG_INFINITY);
}

#[test]
fn fit_recovers_a_thin_component_in_any_units_despite_an_outlier() {
    let factors = array![[[1e150, 0.0], [1e-150, 1e-153]]];
    let truth = Mixture::new(array![1.0].view(), array![[1e155, 0.0]].view(), factors.view(), 6);
    let mut points = draws(&truth.unwrap(), 4000);
    points[[0, 0]] = 1e170;
    let fitted = Mixture::fit(points.view(), 6).unwrap();
    for at in [[0, 0, 0], [0, 1, 0], [0, 1, 1]] {
        assert!((fitted.factors()[at] / factors[at] - 1.0).abs() < 0.06, "{fitted:?}");
    }
}

#[test]
fn fit_takes_constant_and_repeated_columns_and_few_rows() {
    let points = Array2::from_shape_fn((50, 5), |(i, axis)| {
        [0.0, 7.0, i as f64, 2.0 * i as f64, f64::from(i == 3)][axis]
    });
    for rows in [1, 2, 4, 50] {
        let points = points.slice(s![..rows, ..]);
        let logs = Mixture::fit(points, 5).unwrap().log_density(points).unwrap();
        assert!(logs.iter().all(|log| log.is_finite()));
    }
}
