import os
import time

import numpy as np
import outward
import pandas as pd
import pytest
from production.catalogue import NAMES, answers, assert_same, regressor, rows, transport

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")
over = pytest.importorskip("outward.dask")


def table(count, seed):
    predictions, outcomes, features, _ = rows(count, seed)
    parts = [predictions.add_prefix("p_"), outcomes, features]
    sites = np.random.default_rng(seed).choice(["east", "west", "north"], count)
    return pd.concat(parts, axis=1).assign(site=sites).set_axis(np.arange(count) * 2)


def parts(frame):
    """The arguments, with columns in another order than at calibration."""
    predictions = frame[[f"p_{name}" for name in NAMES]]
    predictions = predictions.rename(columns={f"p_{name}": name for name in NAMES})
    return predictions, frame[NAMES[::-1]], frame[["kind", "age"]], frame["site"]


@pytest.fixture(scope="module")
def predictor():
    return outward.conformalize(*parts(table(600, 0)))


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        distributed.LocalCluster(2, threads_per_worker=1, processes=True, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def expected_answers(predictor, frame):
    predictions, outcomes, features, groups = parts(frame)
    batch = predictor.predict(predictions, features, groups)
    regions = batch.region(0.8)
    return [
        batch.p_value(outcomes),
        regions.contains(outcomes),
        *regions.bounds(),
        regions.volume(),
    ]


def lazy_answers(model, frame):
    predictions, outcomes, features, groups = parts(frame)
    known = {"features": features, "groups": groups}
    return [
        over.p_value(model, predictions, outcomes, **known),
        over.contains(model, predictions, outcomes, 0.8, **known),
        *over.bounds(model, predictions, 0.8, **known),
        over.volume(model, predictions, 0.8, **known),
    ]


def test_a_data_frame_on_a_cluster(client, predictor):
    frame = table(500, 1).assign(partition=np.arange(500) // 100)
    lazy = dd.from_pandas(frame, 5)
    # One partition is left empty.
    frame, lazy = (it[it.partition != 1] for it in (frame, lazy))
    found = dask.compute(*lazy_answers(predictor, lazy), scheduler=client)
    assert all(result.index.equals(frame.index) for result in found)
    assert tuple(found[2].columns) == predictor.columns
    assert_same([result.to_numpy() for result in found], expected_answers(predictor, frame))


def test_arrays_chunked_in_different_ways(client):
    predictions, outcomes = (part.to_numpy() for part in rows(300)[:2])
    predictor = outward.conformalize(predictions, outcomes)
    batch, region = predictor.predict(predictions), transport().prediction_region(0.8)
    lazy, errors = da.from_array(predictions, (70, 1)), da.from_array(outcomes - predictions, 99)
    found = dask.compute(
        over.p_value(predictor, lazy, da.from_array(outcomes, (110, 2))),
        over.bounds(predictor, lazy)[1],
        over.p_value(transport(), errors),
        over.contains(region, errors[errors[:, 0] > 0]),
        scheduler=client,
    )
    errors = outcomes - predictions
    expected = [batch.p_value(outcomes), batch.region(0.9).bounds()[1], transport().p_value(errors)]
    assert_same(found, [*expected, region.contains(errors[errors[:, 0] > 0])])


def test_groups_are_calibrated_as_tasks(client):
    frame, new = table(600, 2), table(90, 3)
    predictions, outcomes, features, groups = parts(dd.from_pandas(frame, 4))
    with dask.config.set(scheduler=client):
        tasks = over.conformalize_groups(predictions, outcomes, groups, features=features, rng=5)
        (predictors,) = dask.compute(tasks)
        found = dask.compute(*lazy_answers(predictors, dd.from_pandas(new, 2)))
    assert sorted(predictors) == ["east", "north", "west"]
    for site, remote in predictors.items():
        local = outward.conformalize(*parts(frame[frame.site == site])[:3], rng=5)
        assert_same(answers(remote), answers(local))
        predictions, outcomes, features, _ = parts(new[new.site == site])
        expected = local.predict(predictions, features).p_value(outcomes)
        assert_same([found[0][new.site == site].to_numpy()], [expected])


def test_a_regressor():
    model, (X, y, *_) = regressor(), rows(50, 4)
    found = over.contains(model, dd.from_pandas(X, 3), dd.from_pandas(y, 3)).compute()
    assert_same([found.to_numpy()], [model.predict_region(X).contains(y)])


def test_rows_that_do_not_line_up_are_refused():
    X, y, *_ = rows(40)
    predictor, lazy = outward.conformalize(X, y), dd.from_pandas(X, 2)
    with pytest.raises(ValueError, match="3 partitions"):
        over.p_value(predictor, lazy, dd.from_pandas(y, 3))
    with pytest.raises(ValueError, match="different rows"):
        over.p_value(predictor, lazy, dd.from_pandas(y[::-1], 2, sort=False)).compute()
    with pytest.raises(TypeError, match="outcomes must be a Dask"):
        over.p_value(predictor, lazy, y)
    with pytest.raises(ValueError, match=r"partition 1: .* row 5"):
        over.p_value(predictor, lazy, dd.from_pandas(y.drop(25).reindex(y.index), 2)).compute()
    with pytest.raises(ValueError, match=r"shape \(rows, 2\)"):
        over.p_value(transport(), da.ones(4, chunks=2)).compute()


def test_a_worker_that_dies_midway_changes_no_answer(client, predictor, tmp_path):
    frame, marker = table(800, 5), tmp_path / "died"

    def die_once(partition):
        """End the worker that takes the fifth partition, with no clean-up, as a kill does."""
        time.sleep(0.05)
        if 800 in partition.index and not marker.exists():
            marker.write_text(str(os.getpid()))
            os._exit(1)
        return partition

    before = set(client.run(os.getpid).values())
    lazy = dd.from_pandas(frame, 8).map_partitions(die_once, meta=frame[:0])
    found = dask.compute(*lazy_answers(predictor, lazy), scheduler=client)
    assert int(marker.read_text()) in before
    assert_same([result.to_numpy() for result in found], expected_answers(predictor, frame))
