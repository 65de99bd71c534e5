import numpy as np
import pytest
from clouds import cloud
from outward import ot

plt = pytest.importorskip("matplotlib.pyplot")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def drawn_area(ax):
    polygons = ax.patches[0].get_path().to_polygons() if ax.patches else []
    centred = [(polygon - polygon[0]).T for polygon in polygons]
    return abs(sum(x[:-1] @ y[1:] - x[1:] @ y[:-1] for x, y in centred)) / 2


@pytest.mark.parametrize(
    ("kind", "shape"),
    [("prediction_region", "banana"), ("prediction_region", "thin"), ("quantile_region", "t2")],
)
def test_the_outline_has_the_regions_area(kind, shape):
    region = getattr(ot.fit(cloud(shape, 499, 2)), kind)(0.8)
    _, ax = plt.subplots()
    assert region.plot(ax=ax) is ax
    assert drawn_area(ax) == pytest.approx(region.volume(), rel=0.01)


def test_intervals_are_drawn_apart():
    region = ot.fit([1, 2, 4, 8]).region(lambda targets: np.isin(np.arange(5), [1, 3]))
    spans = [
        patch.get_patch_transform().transform(patch.get_path().vertices)[:, 0]
        for patch in region.plot().patches
    ]
    np.testing.assert_allclose([(x.min(), x.max()) for x in spans], [(1, 2), (4, 8)], atol=1e-3)


def test_a_pair_shows_the_whole_shadow():
    region = ot.fit(cloud("gaussian", 300, 3) @ np.triu(np.ones((3, 3)))).prediction_region(0.9)
    grid = region.plot()
    assert grid.shape == (2, 2) and not grid[0, 1].get_visible()
    assert (grid[1, 1].get_xlabel(), grid[1, 0].get_ylabel()) == ("z[1]", "z[2]")
    drawn = grid[1, 1].patches[0].get_path().get_extents().get_points()
    np.testing.assert_allclose(drawn, np.array(region.bounds())[:, 1:], atol=0.05)
    with pytest.raises(ValueError, match=r"shape \(2, 2\)"):
        region.plot(ax=grid[0])


def test_names_stay_text():
    pd = pytest.importorskip("pandas")
    names = [r"$\oops$", "cost in $ per $", "c"]
    region = ot.fit(pd.DataFrame(cloud("gaussian", 30, 3), columns=names)).prediction_region(0.8)
    ax = region.plot(columns=names[1::-1], label=r"$\bad$")
    ax.legend()
    ax.figure.canvas.draw()
    assert [ax.get_ylabel(), ax.get_xlabel()] == names[:2]
    with pytest.raises(ValueError, match="names are"):
        region.plot(columns=["missing"])


@pytest.mark.parametrize(
    ("shape", "n", "d", "levels"),
    [("gaussian", 30, 1, 3), ("rounded", 9, 2, 2), ("identical", 30, 2, 3), ("gaussian", 30, 3, 3)],
)
def test_a_transport_draws_its_bounded_levels(shape, n, d, levels):
    ax = np.ravel(ot.fit(cloud(shape, n, d)).plot())[0]
    ax.figure.canvas.draw()
    assert len(ax.get_legend().get_texts()) == levels


@pytest.mark.parametrize("level", [0, 1])
def test_empty_and_unbounded_regions_are_drawn(level):
    ax = ot.fit(cloud("gaussian", 30, 2) + 100).quantile_region(level).plot()
    assert (drawn_area(ax) > 30) == bool(level)
    assert ax.get_xlim()[0] < 100 < ax.get_xlim()[1]
