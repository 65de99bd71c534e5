"""The stored form of each kind of object: the extension's parts, and a description in JSON.

The names in here are the format. They stay as they are when a class or an attribute is renamed.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from outward._core import conformal, laws, predictive, regions, sampling, store, transport
from outward._inputs import as_number
from outward.conformal.distribution import ConformalDistribution
from outward.conformal.predictor import ConformalPredictor
from outward.conformal.region import ConformalRegion, ConformalRegions, NestedRegions
from outward.ot.cell import Cell, cell
from outward.ot.density import DensityRegion
from outward.ot.law import Law
from outward.ot.law_of_transport import reference_of
from outward.ot.predictive import PredictiveDistribution
from outward.ot.reference import Reference
from outward.ot.region import as_coverage
from outward.ot.region_of_cells import CellRegion, QuantileRegion
from outward.ot.region_prediction import PredictionRegion
from outward.ot.smooth import Pullback, SmoothMap
from outward.ot.transport import Transport
from outward.sampling import DensityGrid
from outward.storage._labels import read_labels, write_labels
from outward.storage._layout import read_layout, write_layout
from outward.storage._refusals import holds, no_form

type Node = dict[str, Any]


class Writer:
    """Describes an object, and gathers its parts with the object's own first."""

    def __init__(self) -> None:
        self.parts: list[tuple[str, bytes]] = []

    def describe(self, obj: Any) -> Node:
        for name, form in _FORMS.items():
            if type(obj) is form.cls:
                return {"type": name, **form.write(self, obj)}
        raise no_form(obj)

    def add(self, core: Any, columns: Any = None) -> Node:
        """Add a part, and return the description of its columns."""
        _, (state,) = core.__reduce__()
        self.parts.append((type(core).__name__, state))
        return {} if columns is None else {"columns": write_labels(columns, "column name")}


class Reader:
    """Builds an object from its description, taking each part once, in order."""

    def __init__(self, parts: list[tuple[str, bytes]]) -> None:
        self._parts = parts[::-1]

    def whole(self, node: Node | None) -> Any:
        obj = self.build(self._bare() if node is None else node, object)
        if self._parts:
            raise ValueError("a part is left over")
        return obj

    def build(self, node: Node, *wanted: type) -> Any:
        if node["type"] not in _FORMS:
            raise NotImplementedError(
                f"the file is from a newer release: it holds a {node['type']}; upgrade outward"
            )
        form = _FORMS[node["type"]]
        if not issubclass(form.cls, wanted):
            raise TypeError(f"a {node['type']} is out of place")
        return form.read(self, node)

    def take[T](self, cls: type[T]) -> T:
        kind, state = self._parts.pop()
        if kind != cls.__name__:
            raise TypeError(f"a {kind} is in the place of a {cls.__name__}")
        return cls._restore(state)  # type: ignore[attr-defined]

    def _bare(self) -> Node:
        """The description that a file from Rust implies."""
        kind = self._parts[-1][0]
        if kind not in _BARE:
            raise NotImplementedError(f"the file holds a {kind}, which only the Rust crate loads")
        return {"type": _BARE[kind]}


class Form(NamedTuple):
    cls: type
    write: Callable[[Writer, Any], Node]
    read: Callable[[Reader, Node], Any]


def _write_core(writer: Writer, obj: Any) -> Node:
    return writer.add(obj.core, obj.columns)


def _named(core: transport.Transport, node: Node) -> Transport:
    return Transport(core, read_labels(node.get("columns"), core.dimension))


def _read_transport(reader: Reader, node: Node) -> Transport:
    return _named(reader.take(transport.Transport), node)


def _read_cells(reader: Reader, node: Node) -> CellRegion:
    core = reader.take(regions.CellRegion)
    columns = _named(core.transport, node).columns
    if node["type"] == "CellRegion":
        return CellRegion(core, columns)
    return QuantileRegion(core, columns, bool(node["randomized"]))


def _read_prediction_region(reader: Reader, node: Node) -> PredictionRegion:
    core = reader.take(regions.PredictionRegion)
    return PredictionRegion(core, _named(core.ranking.transport, node).columns)


def _write_law(writer: Writer, law: Law) -> Node:
    if law._map is not None:
        raise holds("law", "a map of your own", "save its transport and pass the map again")
    writer.add(law._law)
    writer.add(law.reference.core)
    given = {"cells": law._cells, "weights": law._weights}
    return {name: None if values is None else values.tolist() for name, values in given.items()}


def _read_law(reader: Reader, node: Node) -> Law:
    # Rust uses this part. Python's law also remembers the order that its cells were given in.
    reader.take(laws.CellLaw)
    reference = Reference.from_core(reader.take(laws.Reference))
    return Law(reference, cells=node["cells"], weights=node["weights"])


def _read_predictive(reader: Reader, node: Node) -> PredictiveDistribution:
    # The constructor would fit the base density again.
    law = PredictiveDistribution.__new__(PredictiveDistribution)
    law._core = reader.take(predictive.Predictive)
    fitted = _named(store.transport_of(law._core), node)
    Law.__init__(law, reference_of(fitted), transport=fitted)
    return law


def _read_smooth(reader: Reader, node: Node) -> SmoothMap:
    core = reader.take(laws.SmoothMap)
    return SmoothMap(_named(core.transport, node), core.temperature)


def _write_pullback(writer: Writer, law: Pullback) -> Node:
    return {
        "map": writer.describe(law._smooth),
        "law": writer.describe(law._pulled),
        "candidate": None if law._candidate is None else law._candidate.tolist(),
    }


def _read_pullback(reader: Reader, node: Node) -> Law:
    smooth = reader.build(node["map"], SmoothMap)
    return smooth.pullback(reader.build(node["law"], Law), candidate=node["candidate"])


def _write_density_region(writer: Writer, region: Any) -> Node:
    writer.add(region._cut)
    return {"of": writer.describe(region._log_density.__self__)}


def _read_density_region(reader: Reader, node: Node) -> DensityRegion:
    cut, owner = reader.take(laws.DensityCut), reader.build(node["of"], Law, SmoothMap)
    if isinstance(owner, SmoothMap):
        return DensityRegion(owner.log_density, cut, owner.dimension, owner.transport.columns)
    return DensityRegion(owner._log_density, cut, owner.dimension, owner._columns)


def _write_grid(writer: Writer, grid: DensityGrid) -> Node:
    writer.add(grid._core)
    return {"edges": [axis.tolist() for axis in grid.edgearrays], "log": grid._log}


def _read_grid(reader: Reader, node: Node) -> DensityGrid:
    values = reader.take(sampling.Interpolant).vertex_values()
    table = np.reshape(values, [len(axis) for axis in node["edges"]])
    return DensityGrid.from_values(tuple(node["edges"]), table, log=node["log"])


def _write_predictor(writer: Writer, predictor: ConformalPredictor) -> Node:
    for name, function in (("score", predictor.score), ("scale", predictor.scale)):
        if function is not None:
            raise holds("predictor", f"a {name} of your own", f"calibrate without {name}=")
    return writer.add(predictor.core) | write_layout(predictor.layout)


def _read_predictor(reader: Reader, node: Node) -> ConformalPredictor:
    core = reader.take(conformal.Predictor)
    groups = len(core.ranked)
    # Rust knows features and groups only by number.
    numbered: Node = {
        "features": {"width": core.features, "columns": None, "coded": [], "gaps": None}
        if core.features
        else None,
        "groups": list(range(groups)) if groups > 1 else None,
        "limits": core.limits,
    }
    return ConformalPredictor(core, read_layout(numbered | node, core.dimension, groups))


def _write_distribution(writer: Writer, batch: ConformalDistribution) -> Node:
    return writer.add(batch.core) | write_layout(batch.layout) | {"single": batch.single}


def _read_distribution(reader: Reader, node: Node) -> ConformalDistribution:
    core = reader.take(conformal.Distributions)
    if node["single"] and len(core) != 1:
        raise ValueError("one row's distribution has several")
    dimension = core.select(np.empty(0, np.uintp)).frames()[0].shape[1]
    layout = read_layout(node, dimension, len(core.ranked()))
    return ConformalDistribution(core, layout, bool(node["single"]))


def _batch_of(region: ConformalRegion | ConformalRegions) -> ConformalRegions:
    return region._batch if isinstance(region, ConformalRegion) else region


def _write_regions(writer: Writer, region: Any) -> Node:
    batch = _batch_of(region)
    return {"of": writer.describe(batch.distribution), "level": batch.level}


def _at_level(distribution: ConformalDistribution, level: Any) -> Any:
    batch = ConformalRegions.at(distribution, as_coverage(as_number(level, "level")))
    return ConformalRegion(batch) if distribution.single else batch


def _read_regions(reader: Reader, node: Node) -> Any:
    return _at_level(reader.build(node["of"], ConformalDistribution), node["level"])


def _write_nested(writer: Writer, nested: NestedRegions) -> Node:
    batches = [_batch_of(region) for region in nested]
    return {"of": writer.describe(batches[0].distribution), "levels": [b.level for b in batches]}


def _read_nested(reader: Reader, node: Node) -> NestedRegions:
    distribution = reader.build(node["of"], ConformalDistribution)
    return NestedRegions(_at_level(distribution, level) for level in node["levels"])


_FORMS = {
    "Transport": Form(Transport, _write_core, _read_transport),
    "Reference": Form(
        Reference,
        lambda writer, reference: writer.add(reference.core),
        lambda reader, _: Reference.from_core(reader.take(laws.Reference)),
    ),
    "Cell": Form(
        Cell,
        lambda writer, it: _write_core(writer, it._transport) | {"label": it.label},
        lambda reader, node: cell(_read_transport(reader, node), node["label"]),
    ),
    "CellRegion": Form(CellRegion, _write_core, _read_cells),
    "QuantileRegion": Form(
        QuantileRegion,
        lambda writer, region: _write_core(writer, region) | {"randomized": region.randomized},
        _read_cells,
    ),
    "PredictionRegion": Form(PredictionRegion, _write_core, _read_prediction_region),
    "Law": Form(Law, _write_law, _read_law),
    "PredictiveDistribution": Form(
        PredictiveDistribution,
        lambda writer, law: writer.add(law._core, law._columns),
        _read_predictive,
    ),
    "SmoothMap": Form(
        SmoothMap,
        lambda writer, smooth: writer.add(smooth._core, smooth.transport.columns),
        _read_smooth,
    ),
    "Pullback": Form(Pullback, _write_pullback, _read_pullback),
    "DensityRegion": Form(DensityRegion, _write_density_region, _read_density_region),
    "DensityGrid": Form(DensityGrid, _write_grid, _read_grid),
    "ConformalPredictor": Form(ConformalPredictor, _write_predictor, _read_predictor),
    "ConformalDistribution": Form(ConformalDistribution, _write_distribution, _read_distribution),
    "ConformalRegions": Form(ConformalRegions, _write_regions, _read_regions),
    "ConformalRegion": Form(ConformalRegion, _write_regions, _read_regions),
    "NestedRegions": Form(NestedRegions, _write_nested, _read_nested),
}

#: The form of each kind of part that is a whole object with no description.
_BARE = {
    "Transport": "Transport",
    "Reference": "Reference",
    "CellRegion": "CellRegion",
    "PredictionRegion": "PredictionRegion",
    "Predictive": "PredictiveDistribution",
    "SmoothMap": "SmoothMap",
    "Predictor": "ConformalPredictor",
}
