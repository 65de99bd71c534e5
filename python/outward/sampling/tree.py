"""A density on an adaptive tree."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from outward._core.sampling import Tree
from outward._inputs import Floats, as_count, as_floats, as_number
from outward.sampling._callbacks import Density
from outward.sampling.structure import BuiltInStructure


def _as_position(values: ArrayLike, name: str) -> list[float]:
    position = as_floats(values, name)
    if position.ndim > 1:
        raise ValueError(f"{name} must have shape (dim,), but has shape {position.shape}")
    return position.reshape(-1).tolist()


class TreeCell:
    """One cell of a :class:`DensityTree`, as it was when the cell was asked for.

    Attributes
    ----------
    x, dx, vol
        The lowest corner, the sides and the volume.
    level
        How often the root was halved to reach it.
    corner_densities
        In binary order, with the first axis as the highest bit.
    """

    def __init__(self, tree: Tree, index: int, log: bool) -> None:
        lower, upper, self.level, corners, self._parent, self._children = tree.node(index)
        self._tree, self._index, self._log = tree, index, log
        self.x: Floats = np.array(lower)
        self.dx: Floats = np.array(upper) - self.x
        self.corner_densities: Floats = np.exp(corners) if log else np.array(corners)

    @property
    def vol(self) -> float:
        return float(self.dx.prod())

    @property
    def mass_raw(self) -> float:
        """The integral of the interpolant of its corners."""
        return self.vol * float(self.corner_densities.mean())

    @property
    def parent(self) -> TreeCell | None:
        """The cell that it was split from; None for the root."""
        return None if self._parent is None else TreeCell(self._tree, self._parent, self._log)

    @property
    def children(self) -> tuple[TreeCell, ...] | None:
        """Its ``2**dim`` parts; None for a leaf."""
        return tuple(TreeCell(self._tree, child, self._log) for child in self._children) or None

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, TreeCell):
            return NotImplemented
        return self._tree is other._tree and self._index == other._index

    def __hash__(self) -> int:
        return self._index

    def __repr__(self) -> str:
        return f"TreeCell(level={self.level}, x={self.x.tolist()}, dx={self.dx.tolist()})"


class _Cells:
    """One state of a tree, with its list of leaves made when first needed."""

    def __init__(self, core: Tree, log: bool) -> None:
        self.core, self.log = core, log

    @cached_property
    def leaves(self) -> list[TreeCell]:
        return [TreeCell(self.core, leaf, self.log) for leaf in self.core.leaves()]

    def __reduce__(self) -> tuple[Any, ...]:
        return _Cells, (self.core, self.log)


class DensityTree(BuiltInStructure):
    """A density on a box whose cells :meth:`refine` halves where the interpolant errs.

    Parameters
    ----------
    mins, maxs
        The lowest and highest corners of the box; numbers in one dimension.
    pdf, vectorizedpdf, pdf_args, pdf_kwargs, log
        As for :class:`DensityGrid`.
    min_openings
        How often to halve the whole box at the start.
    usecache
        Whether to remember vertices while refining, so that shared ones are evaluated once.
    batch
        Has no effect: a vectorised ``pdf`` always gets large batches.
    """

    def __init__(
        self,
        mins: ArrayLike,
        maxs: ArrayLike,
        pdf: Callable[..., Any],
        vectorizedpdf: bool = False,
        pdf_args: Iterable[Any] = (),
        pdf_kwargs: Mapping[str, Any] | None = None,
        min_openings: int = 1,
        usecache: bool = True,
        batch: bool = False,
        *,
        log: bool = False,
    ) -> None:
        self.usecache, self.batch = usecache, batch
        self._density = Density(pdf, vectorizedpdf, pdf_args, pdf_kwargs, log)
        lower, upper = _as_position(mins, "mins"), _as_position(maxs, "maxs")
        core = Tree.opened(lower, upper, self._density, as_count(min_openings, "min_openings"))
        self._cells = _Cells(core, self._density.log)

    def _interpolant(self) -> Tree:
        return self._cells.core

    def refine(
        self,
        tree_tol: float,
        leaf_tol: float = 0.01,
        leaf_mass_contribution_tol: float = 0.01,
        verbose: bool = False,
        *,
        max_leaves: int | None = None,
    ) -> None:
        """Split leaves until the tolerances are met. After an exception the tree is unchanged.

        Parameters
        ----------
        tree_tol
            The leaves' estimated absolute errors in mass may add up to this share of the total.
        leaf_tol, leaf_mass_contribution_tol
            A leaf with more than the second share of the total mass may err by the first share
            of its own.
        verbose
            Whether to print the leaves and the error of each round.
        max_leaves
            The budget: two million by default, where the tree's limit allows. On reaching it,
            refinement stops with a ``RuntimeWarning`` that gives the error reached.
        """
        core = self._interpolant()
        tolerances = (
            as_number(tree_tol, "tree_tol"),
            as_number(leaf_tol, "leaf_tol"),
            as_number(leaf_mass_contribution_tol, "leaf_mass_contribution_tol"),
        )
        if max_leaves is not None:
            max_leaves = as_count(max_leaves, "max_leaves", 1, core.max_leaves)
        core, converged, rounds = core.refined(
            self._density, tolerances, max_leaves, bool(self.usecache)
        )
        self._cells = _Cells(core, self._density.log)
        if verbose:
            for number, (leaves, error) in enumerate(rounds):
                print(f"Round {number}: {leaves} leaves, estimated relative error {error:.2g}")
        if not converged:
            leaves, error = rounds[-1]
            warnings.warn(
                f"refinement stopped short of its tolerances at {leaves} leaves, with an estimated "
                f"relative error of {error:.2g}: it reached its budget, or cells that doubles "
                f"cannot halve. Loosen them, or raise max_leaves (at most {core.max_leaves})",
                RuntimeWarning,
                stacklevel=2,
            )

    @property
    def root(self) -> TreeCell:
        """The cell that is the whole box."""
        return TreeCell(self._interpolant(), 0, self._density.log)

    @property
    def leaves(self) -> list[TreeCell]:
        """The cells that draws come from, depth first."""
        return self._cells.leaves

    @property
    def nleaves(self) -> int:
        """The number of leaves, without listing them."""
        return self._interpolant().leaf_count

    def get_leaf_at_pos(self, pos: ArrayLike) -> TreeCell:
        """The leaf that holds a point of the box."""
        core = self._interpolant()
        return TreeCell(core, core.leaf_at(_as_position(pos, "pos")), self._density.log)

    def __repr__(self) -> str:
        bounds = f"mins={self.mins.tolist()}, maxs={self.maxs.tolist()}"
        return f"{type(self).__name__}(nleaves={self.nleaves}, {bounds})"
