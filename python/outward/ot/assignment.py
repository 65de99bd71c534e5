"""The exact assignment between two point clouds."""

from typing import NamedTuple

from numpy.typing import ArrayLike

from outward._core import transport as _core
from outward._inputs import Floats, Integers, as_matrix, column_names


class Assignment(NamedTuple):
    """The result of `assign`."""

    permutation: Integers
    """`x[i]` goes to `y[permutation[i]]`."""
    cost: float
    """The sum of the squared distances."""
    potentials: tuple[Floats, Floats]
    """The dual solution `(u, v)`: `u[i] + v[j] <= |x[i] - y[j]|**2`, equal on matched pairs."""


def assign(x: ArrayLike, y: ArrayLike) -> Assignment:
    """Match the rows of `x` to those of `y` at the least total squared distance.

    Both have shape (n, d), or (n,) for one coordinate; two tables are matched by column name. The
    result is certified exact, and takes memory in proportion to n.
    """
    return Assignment(*_core.assign(as_matrix(x, "x"), as_matrix(y, "y", column_names(x))))
