import datetime as dt
import enum
import io
import json
import os
import struct
import subprocess
import sys
import uuid
import zlib
from decimal import Decimal

import numpy as np
import outward
import pandas as pd
import pytest
from outward._core import store
from production.catalogue import STORABLE, WITH_CALLBACKS, answers, assert_same, rows, transport

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


def stored(obj):
    outward.save(obj, buffer := io.BytesIO())
    return buffer.getvalue()


def loaded(data):
    return outward.load(io.BytesIO(data))


def with_header(data, format=1, length=None):
    """The header as the manual describes it, written without the library."""
    body = data[28:]
    head = b"\x89OUTWARD" + struct.pack("<IQI", format, length or len(body), zlib.crc32(body))
    return head + struct.pack("<I", zlib.crc32(head)) + body


@pytest.mark.parametrize("name", STORABLE)
def test_a_loaded_object_answers_bit_for_bit(name, tmp_path):
    original = STORABLE[name]()
    outward.save(original, tmp_path / "model")
    copy = outward.load(tmp_path / "model")
    assert type(copy) is type(original) and repr(copy) == repr(original)
    assert getattr(copy, "columns", None) == getattr(original, "columns", None)
    assert getattr(copy, "layout", None) == getattr(original, "layout", None)
    assert_same(answers(copy), answers(original))
    assert stored(copy) == (tmp_path / "model").read_bytes()


@pytest.mark.parametrize("name", WITH_CALLBACKS)
def test_a_callback_is_refused_with_what_to_use_instead(name, tmp_path):
    with pytest.raises(TypeError, match=r"holds .*your.*use pickle or joblib .*, or "):
        outward.save(WITH_CALLBACKS[name](), tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_a_subclass_is_not_saved_as_its_base():
    class Mine(outward.ot.Transport):
        pass

    with pytest.raises(TypeError, match="a Mine cannot be saved"):
        stored(Mine(transport().core))


class Side(str, enum.Enum):  # noqa: UP042 - unlike a StrEnum, its str() is not its value
    LEFT = "left"


@pytest.mark.parametrize(
    "label",
    [
        *["né\ud800", 2**70, True, 0.1, float("inf"), b"\xff", ("a", (1, 2.5)), Side.LEFT],
        *[np.int32(3), np.float32(0.1), np.str_("x"), Decimal("1.10"), uuid.UUID(int=5)],
        *[dt.time(9, 30), dt.timedelta(days=2), pd.Timestamp("2024-03-01 10:00", tz="Asia/Tokyo")],
    ],
    ids=lambda label: type(label).__name__,
)
def test_a_group_label_is_found_again(label):
    predictions, outcomes, *_ = rows(20)
    original = outward.conformalize(predictions, outcomes, groups=["other", label] * 10)
    assert loaded(stored(original)).ranked == original.ranked


def test_a_label_that_would_change_is_refused():
    predictions, outcomes, *_ = rows(20)
    predictor = outward.conformalize(predictions, outcomes, groups=[frozenset("a")] * 20)
    with pytest.raises(TypeError, match=r"group label frozenset.*cannot be saved"):
        stored(predictor)


@pytest.mark.parametrize("name", ["transport", "prediction-region", "smooth", "predictive"])
def test_a_file_without_a_description_loads_as_rust_writes_it(name):
    original = STORABLE[name]()
    _, parts = store.from_bytes(stored(original))
    assert_same(answers(loaded(store.to_bytes("", parts))), answers(original))


def test_a_predictor_from_rust_takes_numbered_groups_and_keeps_its_limits():
    predictions, outcomes, features, _ = rows(200)
    known = predictions.values, features[["age"]].values, np.arange(200) % 2
    original = outward.conformalize(known[0], outcomes.values, *known[1:], limits=(0, None))
    _, parts = store.from_bytes(stored(original))
    copy = loaded(store.to_bytes("", parts))
    assert copy.layout == original.layout
    assert_same(answers(copy.predict(*known)), answers(original.predict(*known)))


def test_damage_is_named():
    data = stored(transport())
    assert with_header(data) == data
    description, parts = store.from_bytes(data)
    for damaged, cause in [
        (b"", "truncated"),
        (data[:-1], "truncated"),
        (with_header(data, length=2**64 - 1), "truncated"),
        (data + b"\n", "altered"),
        (data[:99] + bytes([data[99] ^ 1]) + data[100:], "altered"),
        (data[:8] + b"\x02" + data[9:], "altered"),
        (store.to_bytes(description, [("Transport", parts[0][1][:-3])]), "altered"),
        (store.to_bytes(description, parts * 2), "altered"),
        (store.to_bytes("[" * 100_000, parts), "altered"),
        (store.to_bytes(json.dumps({"type": "Transport", "columns": ["x"]}), parts), "altered"),
        (with_header(data, format=2), "newer release.*format 2"),
        (store.to_bytes(json.dumps({"type": "Forest"}), parts), "newer release.*Forest"),
        (b"cos\nsystem\n(S'true'\ntR.", "not a file that outward saved"),
    ]:
        with pytest.raises(ValueError, match=cause):
            loaded(damaged)


def test_a_wrong_path_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        outward.load(tmp_path / "absent")
    with pytest.raises(FileNotFoundError, match="absent"):
        outward.save(transport(), tmp_path / "absent" / "model")
    with pytest.raises(IsADirectoryError):
        outward.save(transport(), tmp_path)
    with pytest.raises(TypeError, match="object comes first"):
        outward.save(tmp_path / "model", transport())


@posix
def test_a_save_that_runs_out_of_room_leaves_the_old_file(tmp_path):
    path = tmp_path / "model"
    outward.save(transport(), path)
    before = path.read_bytes()
    script = """
import resource, sys, outward
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
outward.save(outward.ot.fit(list(range(2000))), sys.argv[1])
"""
    run = subprocess.run([sys.executable, "-B", "-c", script, path], capture_output=True, text=True)
    assert "OSError" in run.stderr and "too large" in run.stderr
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


@posix
def test_links_permissions_and_pipes_are_respected(tmp_path):
    path, link, plain, pipe = (tmp_path / name for name in ("model", "link", "plain", "pipe"))
    plain.touch()
    outward.save(transport(), path)
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o640)
    link.symlink_to(path)
    outward.save(transport(1), link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o640
    assert outward.load(path).dimension == 1
    os.mkfifo(pipe)
    with pytest.raises(OSError, match="not a regular file"):
        outward.save(transport(), pipe)
