"""What every law must do. Subclass `LawContract` and give it a `law` fixture."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from outward.ot.law import Law

DRAWS = 20_000


def assert_averages_to(values, expected, slack=0.0):
    """The mean of independent draws is within five standard errors, plus `slack` deviations."""
    allowed = (5 / np.sqrt(len(values)) + slack) * values.std(axis=0) + 1e-12
    assert np.all(np.abs(values.mean(axis=0) - expected) <= allowed)


class LawContract:
    # The error allowed to fixed integration points, in standard deviations of the integrand.
    quadrature = 0.01

    def test_is_a_law_with_a_useful_repr(self, law):
        assert isinstance(law, Law)
        assert "object at" not in repr(law)
        assert law.weights.shape == law.cells.shape
        assert law.weights.sum() == pytest.approx(1)

    @pytest.mark.parametrize("size", [0, 1, np.int64(3)])
    def test_draws_have_one_row_each(self, law, size):
        assert law.sample(size, rng=0).shape == (size, law.dimension)

    def test_draws_are_fresh_unless_seeded(self, law):
        assert_array_equal(law.sample(50, 7), law.sample(size=50, rng=np.random.default_rng(7)))
        assert not np.array_equal(law.sample(50), law.sample(50))
        generator = np.random.default_rng(7)
        assert not np.array_equal(law.sample(50, generator), law.sample(50, generator))

    def test_moments_match_the_draws(self, law):
        draws, mean, covariance = law.sample(DRAWS, rng=1), law.mean(), law.covariance()
        assert covariance.shape == 2 * mean.shape == 2 * (law.dimension,)
        assert_allclose(covariance, covariance.T)
        centred = draws - mean
        assert_averages_to(draws, mean, self.quadrature)
        assert_averages_to(centred[:, :, None] * centred[:, None], covariance, self.quadrature)
        powers = np.bincount([0, law.dimension - 1])
        assert_averages_to(np.prod(draws**powers, axis=1), law.moment(powers), self.quadrature)
        assert law.moment(0 * powers) == pytest.approx(1)

    def test_expect_matches_the_draws_and_keeps_the_shape(self, law):
        mean, spread = law.mean(), np.sqrt(np.diag(law.covariance()))

        def waves(points):
            scaled = (points - mean) / spread
            return np.stack([np.sin(scaled), np.cos(scaled)], axis=1)

        values = waves(law.sample(DRAWS, rng=2))
        count = max(64, 20_000 // len(law.cells))
        for rng in (None, 3):
            result = law.expect(waves, n_integration_points=count, rng=rng)
            assert result.shape == (2, law.dimension)
            assert_averages_to(values, result, self.quadrature)
        one = law.expect(lambda points: np.ones(len(points), dtype=bool))
        assert isinstance(one, float)
        assert one == pytest.approx(1)

    def test_expect_is_fixed_without_rng(self, law):
        def shift_in_place(points):
            points += 1
            return points[:, 0] ** 2

        assert law.expect(shift_in_place) == law.expect(shift_in_place)
        assert law.expect(shift_in_place, rng=4) == law.expect(shift_in_place, rng=4)
        assert law.expect(shift_in_place, rng=4) != law.expect(shift_in_place, rng=5)

    def test_density_is_positive_at_draws_and_gives_the_entropy(self, law):
        draws = law.sample(DRAWS // 4, rng=6)
        logs = law.logpdf(draws)
        assert np.isfinite(logs).all()
        assert_allclose(law.pdf(draws), np.exp(logs))
        assert_averages_to(-logs, law.entropy(), 2 * self.quadrature)
        assert law.logpdf(draws[:6].reshape(2, 3, -1)).shape == (2, 3)
        assert law.logpdf(draws[:0]).shape == (0,)
        assert np.ndim(law.pdf(draws[0].squeeze())) == 0

    def test_density_region_holds_its_mass(self, law):
        draws = law.sample(DRAWS // 4, rng=8)
        inner, outer = law.density_region(0.4), law.density_region(mass=0.85)
        assert inner.mass >= 0.4
        assert outer.mass >= 0.85
        assert inner.threshold >= outer.threshold > 0
        inside = outer.contains(draws)
        assert_array_equal(inside, law.pdf(draws) >= outer.threshold * (1 - 1e-10))
        assert inside[inner.contains(draws)].all()
        assert_averages_to(inside, outer.mass, self.quadrature)
        assert_averages_to(inside / law.pdf(draws), outer.volume(), 2 * self.quadrature)
        lower, upper = outer.bounds()
        assert outer.bounded
        assert np.all((lower <= draws[inside]) & (draws[inside] <= upper))

    def test_copies_answer_bit_for_bit(self, law):
        draws, mean = law.sample(20, rng=9), law.mean()
        for other in (copy.deepcopy(law), pickle.loads(pickle.dumps(law))):
            assert_array_equal(other.sample(20, rng=9), draws)
            assert_array_equal(other.logpdf(draws), law.logpdf(draws))
            assert_array_equal(other.mean(), mean)

    def test_bad_input_names_its_cause(self, law):
        zeros = [0] * (law.dimension - 1)
        cases = [
            ("size", lambda: law.sample(-1)),
            ("size", lambda: law.sample(2.5)),
            ("limit", lambda: law.sample(10**12)),
            ("powers", lambda: law.moment([-1, *zeros])),
            ("powers", lambda: law.moment([0.5, *zeros])),
            ("powers", lambda: law.moment([1, 1, *zeros])),
            ("function", lambda: law.expect(3)),
            ("shape", lambda: law.expect(np.sum)),
            ("NaN", lambda: law.expect(lambda points: np.nan * points)),
            ("n_integration_points", lambda: law.expect(np.sin, n_integration_points=0)),
            ("limit", lambda: law.expect(np.sin, n_integration_points=10**13)),
            ("NaN", lambda: law.pdf([np.nan, *zeros])),
            ("shape", lambda: law.pdf(np.zeros((2, law.dimension + 1)))),
            ("0.9", lambda: law.density_region(90)),
            ("mass", lambda: law.density_region(0)),
        ]
        for cause, call in cases:
            with pytest.raises((TypeError, ValueError), match=cause):
                call()
