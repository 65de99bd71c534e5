"""A calibrated predictor's names and shapes as JSON."""

import math
from typing import Any

from outward._inputs import as_count
from outward.conformal.features import Features
from outward.conformal.layout import Layout, read_limits
from outward.storage._labels import read_labels, write_labels

_MOST_FEATURES = 1 << 24


def write_layout(layout: Layout) -> dict[str, Any]:
    features = layout.features
    return {
        "columns": write_labels(layout.columns, "column name"),
        "prediction_columns": write_labels(layout.prediction_columns, "column name"),
        "groups": write_labels(layout.groups, "group label"),
        "limits": layout.limits
        and [[end if math.isfinite(end) else None for end in side] for side in layout.limits],
        "backend": layout.backend,
        "features": features
        and {
            "width": features.width,
            "columns": write_labels(features.columns, "feature name"),
            "coded": features.coded,
            "gaps": features.gaps,
        },
    }


def read_layout(node: dict[str, Any], dimension: int, groups: int) -> Layout:
    """Return the layout of a predictor with these counts of outputs and groups."""
    features, backend = node.get("features"), node.get("backend")
    return Layout(
        dimension=dimension,
        columns=read_labels(node.get("columns"), dimension),
        prediction_width=dimension,
        prediction_columns=read_labels(node.get("prediction_columns"), dimension),
        features=None if features is None else _read_features(features),
        groups=read_labels(node.get("groups"), groups),
        limits=read_limits(node.get("limits"), dimension, None),
        backend=None if backend is None else str(backend),
    )


def _read_features(node: dict[str, Any]) -> Features:
    width = as_count(node["width"], "the count of features", 0, _MOST_FEATURES)

    def places(values: Any) -> tuple[int, ...]:
        return tuple(as_count(value, "a feature's place") for value in values)

    gaps = None if node["gaps"] is None else places(node["gaps"])
    return Features(width, read_labels(node["columns"], width), places(node["coded"]), gaps)
