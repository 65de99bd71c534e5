"""What to do instead, for objects that a file without code cannot hold."""

from typing import Any

# By class name, so that refusing an estimator does not import scikit-learn.
_HELD = {
    "ConformalRegressor": (
        "your estimator",
        "save its `predictor_` and store the estimator as you usually do",
    ),
    "ScoredDistribution": ("a score of your own", "calibrate without score="),
    "NumericalInverseHermite": ("your distribution and a random state", "build it again"),
    "LintSampler": ("your density and a random state", "save each DensityGrid of its `grids`"),
    "DensityTree": ("your density", "use a DensityGrid"),
}


def holds(subject: str, what: str, remedy: str) -> TypeError:
    return TypeError(
        f"this {subject} holds {what}, which a saved file cannot; use pickle or joblib for the "
        f"whole object, or {remedy}"
    )


def no_form(obj: Any) -> TypeError:
    name = type(obj).__name__
    for base in type(obj).__mro__:
        if base.__name__ in _HELD:
            return holds(name, *_HELD[base.__name__])
    return TypeError(
        f"a {name} cannot be saved: save takes one fitted transport, region, law, smooth map, grid "
        "or predictor of outward's own classes; use pickle or joblib for anything else"
    )
