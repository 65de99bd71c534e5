"""Reference laws and the smooth map, beside yemale."""

from functools import partial

import numpy as np
from harness import compare, duration, header, row, seconds, threads
from outward import ot

N = 2000


def fits(dimension):
    import yemale.ot as peer

    source = np.random.default_rng(dimension).normal(size=(N, dimension))
    return ot.fit(source), peer.fit(source)


def both(work, call, ours, theirs, target, per=1):
    """Time `call` on our object and on yemale's, after one run that fills their caches."""
    call(ours), call(theirs)
    compare(work, lambda: call(ours), {"yemale": lambda: call(theirs)}, target, per)


def squared_norm(points):
    return np.sum(points**2, axis=-1)


def covariance(law):
    return law.covariance() if isinstance(law, ot.Law) else law.cov()


def smooth_map(dimension):
    header(f"Smooth map, n={N:,}, d={dimension}, time a point")
    ours, theirs = fits(dimension)
    points = np.random.default_rng(0).normal(size=(2000, dimension))
    default = ours.smooth().temperature
    for name, temperature in (("default", default), ("cold", default / 1000)):
        maps = ours.smooth(temperature), theirs.smooth(temperature)
        both(f"Map, {name}", lambda smooth: smooth(points), *maps, 6, len(points))
        both(f"Jacobian, {name}", lambda smooth: smooth.jacobian(points), *maps, 6, len(points))
        both(f"Density, {name}", lambda smooth: smooth.density(points), *maps, 6, len(points))


def smooth_calls(dimension):
    header(f"Other smooth calls, n={N:,}, d={dimension}")
    ours, theirs = fits(dimension)
    points = np.random.default_rng(0).normal(size=(1000, dimension))
    point, targets = points[0], ours.reference.sample(1000, rng=0)
    maps = ours.smooth(0.05), theirs.smooth(0.05)
    both("Potential, 1,000 points", lambda smooth: smooth.potential(points), *maps, 2)
    both("Map, one point", lambda smooth: smooth(point), *maps, 2)
    both("`reference_distribution`", lambda smooth: smooth.reference_distribution(point), *maps, 2)
    both(
        "`inverse` with a candidate, 1,000 points",
        lambda smooth: smooth.inverse(targets, candidate=point),
        *maps,
        2,
    )


def reference(dimension):
    import yemale.ot as peer

    header(f"Reference, n={N:,}, d={dimension}")
    pair = ot.Reference(N, dimension), peer.Reference(N, dimension)
    points, size = pair[0].sample(5000, rng=0), 100_000 if dimension < 4 else 20_000
    both(
        "`sample`, a draw",
        lambda law: law.sample(size, rng=0),
        *pair,
        2 if dimension < 4 else 20,
        size,
    )
    both("`locate`, a point", lambda law: law.locate(points), *pair, 50, len(points))
    both("`pdf`, a point", lambda law: law.pdf(points), *pair, 2, len(points))
    both("`expect`", lambda law: law.expect(squared_norm), *pair, 2)
    both(
        "`expect` with `rng`",
        lambda law: law.expect(squared_norm, n_integration_points=128 // dimension, rng=0),
        *pair,
        2,
    )
    statistics(pair, dimension)


def weighted(dimension):
    import yemale.ot as peer

    header(f"Weighted law on every cell, n={N:,}, d={dimension}")
    weights = np.random.default_rng(0).dirichlet(np.ones(N + 1))
    pair = [module.Law(module.Reference(N, dimension), weights=weights) for module in (ot, peer)]
    points = pair[0].sample(1000, rng=0)
    both("`sample`, a draw", lambda law: law.sample(20_000, rng=0), *pair, 2, 20_000)
    both("`pdf`, a point", lambda law: law.pdf(points), *pair, 2, len(points))
    both("`expect`", lambda law: law.expect(squared_norm), *pair, 2)
    statistics(pair, dimension)
    makers = [partial(type(law), law.reference, weights=weights) for law in pair]
    for name, call in calls(dimension).items():
        both(f"A new law and its {name}", lambda make, call=call: call(make()), *makers, 2)


def calls(dimension):
    return {
        "`mean`": lambda law: law.mean(),
        "`moment`": lambda law: law.moment((2,) * dimension),
        "`covariance`": covariance,
        "`entropy`": lambda law: law.entropy(),
    }


def statistics(pair, dimension):
    """Both libraries keep intermediate or final results between calls on one law."""
    for name, call in calls(dimension).items():
        both(f"{name}, repeated", call, *pair, 2)


def mapped():
    header(f"Predictive law from callbacks, n={N:,}, d=1")
    transports = fits(1)
    edges = np.r_[-6, np.sort(transports[0].source[:, 0]), 6]
    knots = np.linspace(-1, 1, N + 2)
    slopes = np.diff(edges) / np.diff(knots)
    pair = [
        transport.predictive_distribution(
            lambda u, j: (edges[j] + (u[:, 0] - knots[j]) * slopes[j])[:, None],
            inverse=lambda x, j: (knots[j] + (x[:, 0] - edges[j]) / slopes[j])[:, None],
            inverse_logabsdet=lambda x, j: -np.log(slopes[j]),
        )
        for transport in transports
    ]
    points = pair[0].sample(20_000, rng=0)
    both("`sample`, a draw", lambda law: law.sample(100_000, rng=0), *pair, 2, 100_000)
    both("`pdf`, a point", lambda law: law.pdf(points), *pair, 2, len(points))
    both("`expect`", lambda law: law.expect(squared_norm), *pair, 2)
    statistics(pair, 1)


def inverse():
    """yemale has no true inverse; the floor is one Jacobian a Newton step."""
    header(
        f"Inverse of the smooth map, n={N:,}, one thread",
        "d",
        "Temperature",
        "Time a point",
        "In Jacobians",
    )
    for dimension in (2, 8):
        transport = ot.fit(np.random.default_rng(0).normal(size=(N, dimension)))
        points = np.random.default_rng(1).normal(size=(200, dimension))
        default = transport.smooth()
        targets = default(points)
        for name, factor in (("default", 1), ("cold", 1e-3)):
            smooth = transport.smooth(factor * default.temperature)
            with threads(1):
                time = seconds(lambda smooth=smooth, targets=targets: smooth.inverse(targets))
                floor = seconds(lambda smooth=smooth, points=points: smooth.jacobian(points))
            row(dimension, name, duration(time / len(points)), f"{time / floor:.3g}")


def main():
    for table in (smooth_map, smooth_calls, reference, weighted):
        table(2)
        table(8)
    mapped()
    inverse()


if __name__ == "__main__":
    main()
