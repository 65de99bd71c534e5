"""Exact optimal transport: fits, regions, laws and smoothing."""

from outward.ot.assignment import Assignment, assign
from outward.ot.cell import Cell
from outward.ot.density import DensityRegion
from outward.ot.law import Law
from outward.ot.predictive import PredictiveDistribution
from outward.ot.reference import Reference
from outward.ot.region import Region
from outward.ot.region_of_cells import CellRegion, QuantileRegion
from outward.ot.region_prediction import PredictionRegion
from outward.ot.smooth import SmoothMap
from outward.ot.transport import Transport, fit

__all__ = [
    "Assignment",
    "Cell",
    "CellRegion",
    "DensityRegion",
    "Law",
    "PredictionRegion",
    "PredictiveDistribution",
    "QuantileRegion",
    "Reference",
    "Region",
    "SmoothMap",
    "Transport",
    "assign",
    "fit",
]
