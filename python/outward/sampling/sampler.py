"""Linear-interpolant sampling."""

import numbers
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from outward._core.sampling import MAX_OUTPUT, Interpolant
from outward._inputs import Floats, as_count
from outward.sampling._callbacks import Density
from outward.sampling._domain import is_built_in, parts_of, structures_of, transform_by_cells
from outward.sampling._uniforms import BATCH, is_engine, quasi_random
from outward.sampling.structure import DensityStructure, InterpolatedLaw


class _Domain:
    """Disjoint structures. A sampler swaps all of this at once, so a draw never sees a mix."""

    def __init__(self, structures: list[Any], engine: Any) -> None:
        self.structures, self.engine = structures, engine
        self.dimension = int(structures[0].dim)
        self.built_in = all(map(is_built_in, structures))
        self._union: tuple[list[Interpolant], Interpolant] | None = None

    def interpolant(self) -> Interpolant:
        if not self.built_in:
            raise TypeError("only grids and trees know all their cells; estimate this from draws")
        # A tree may have been refined since the last call.
        parts = [structure._interpolant() for structure in self.structures]
        if len(parts) == 1:
            return parts[0]
        union = self._union
        if union is None or union[0] != parts:
            union = self._union = parts, Interpolant.union(parts)
        return union[1]

    def transform(self, uniforms: Floats, points: Floats) -> None:
        if self.built_in:
            self.interpolant().transform(uniforms, points)
        else:
            transform_by_cells(self.structures, uniforms, points)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Domain, (self.structures, self.engine)


class LintSampler(InterpolatedLaw):
    """Exact draws from the multilinear interpolant of a density.

    Parameters
    ----------
    domain
        Cell edges in one dimension; a tuple with the edges of each axis; a
        :class:`DensityStructure`; or a list of any of these that do not overlap.
    pdf, vectorizedpdf, pdf_args, pdf_kwargs, log
        The density to evaluate on edges, as for :class:`DensityGrid`. A structure needs none.
    seed
        Anything that :func:`numpy.random.default_rng` takes.
    qmc
        Whether to use quasi-random points: by default, scrambled Sobol' points.
    qmc_engine
        A :class:`scipy.stats.qmc.QMCEngine` of ``dim + 1`` dimensions to use instead.

    Attributes
    ----------
    rng
        The generator of the uniforms.
    """

    def __init__(
        self,
        domain: Any,
        pdf: Callable[..., Any] | None = None,
        vectorizedpdf: bool = False,
        pdf_args: Iterable[Any] = (),
        pdf_kwargs: Mapping[str, Any] | None = None,
        seed: Any = None,
        qmc: bool = False,
        qmc_engine: Any = None,
        *,
        log: bool = False,
    ) -> None:
        self.pdf, self.vectorizedpdf, self.log, self.qmc = pdf, vectorizedpdf, log, qmc
        self.pdf_args, self.pdf_kwargs = tuple(pdf_args), dict(pdf_kwargs or {})
        self.rng = np.random.default_rng(seed)
        if qmc_engine is not None and not is_engine(qmc_engine):
            raise TypeError(f"qmc_engine must be a scipy.stats.qmc.QMCEngine, not {qmc_engine!r}")
        for ignored, message in [
            (qmc_engine is not None and not qmc, "qmc_engine is not used; pass qmc=True too"),
            (qmc and qmc_engine is not None and seed is not None, "qmc_engine has its own seed"),
            (
                pdf is None and (vectorizedpdf or self.pdf_args or self.pdf_kwargs or log),
                "the settings for pdf are not used, since there is no pdf",
            ),
        ]:
            if ignored:
                warnings.warn(message, stacklevel=2)
        self._own_engine = qmc_engine is None
        legacy = isinstance(seed, numbers.Integral | np.random.RandomState)
        self._set_domain(domain, qmc_engine, seed if legacy else self.rng)

    def _set_domain(self, domain: Any, engine: Any, engine_seed: Any) -> None:
        parts, density = parts_of(domain), None
        if self.pdf is not None:
            density = Density(
                self.pdf, self.vectorizedpdf, self.pdf_args, self.pdf_kwargs, self.log
            )
            if all(isinstance(part, DensityStructure) for part in parts):
                warnings.warn("pdf is not used, since the domain has its densities", stacklevel=3)
        structures = structures_of(parts, density)
        width = int(structures[0].dim) + 1
        if self.qmc and (engine is None or engine.d != width):
            if not self._own_engine:
                raise ValueError(
                    f"qmc_engine must have d={width}, which is dim + 1, but has d={engine.d}"
                )
            from scipy.stats.qmc import Sobol

            engine = Sobol(width, bits=32, seed=engine_seed)
        self._domain = _Domain(structures, engine)

    def reset_domain(self, domain: Any) -> None:
        """Move to another domain, keeping the density and the stream of uniforms."""
        self._set_domain(domain, self.qmc_engine, self.rng)

    def sample(self, N: int | None = None) -> Any:
        """Draw ``N`` points, with shape ``(N, dim)``, or ``(N,)`` in one dimension.

        Without ``N``, draw one point: shape ``(dim,)``, or a float.
        """
        domain = self._domain
        dimension = domain.dimension
        count = 1 if N is None else as_count(N, "N", 0, MAX_OUTPUT // dimension)
        points = np.empty((count, dimension))
        if self.qmc:
            for rows, uniforms in quasi_random(domain.engine, count):
                domain.transform(uniforms, points[rows])
        else:
            # Users' structures return every corner of every draw's cell.
            step = max(BATCH // (dimension + 1) if domain.built_in else BATCH >> dimension, 1)
            uniforms = np.empty((min(step, count), dimension + 1))
            for start in range(0, count, step):
                batch = self.rng.random(out=uniforms[: count - start])
                domain.transform(batch, points[start : start + step])
        if N is None:
            return points.item() if dimension == 1 else points[0]
        return points.reshape(count) if dimension == 1 else points

    def _interpolant(self) -> Interpolant:
        return self._domain.interpolant()

    def _transform(self, uniforms: Floats, points: Floats) -> None:
        self._domain.transform(uniforms, points)

    @property
    def dim(self) -> int:
        """The number of dimensions."""
        return self._domain.dimension

    @property
    def grids(self) -> list[DensityStructure]:
        """The domain's structures, less any grid of edges on which the density is zero."""
        return list(self._domain.structures)

    @property
    def ngrids(self) -> int:
        """The length of :attr:`grids`."""
        return len(self._domain.structures)

    @property
    def qmc_engine(self) -> Any:
        """The source of quasi-random points, or None."""
        return self._domain.engine

    @qmc_engine.setter
    def qmc_engine(self, engine: Any) -> None:
        self._domain, self._own_engine = _Domain(self._domain.structures, engine), engine is None

    def __repr__(self) -> str:
        return f"{type(self).__name__}(dim={self.dim}, ngrids={self.ngrids}, qmc={self.qmc})"
