"""Samplers for any density: linear-interpolant sampling and Hermite inversion."""

from outward.sampling.grid import DensityGrid
from outward.sampling.hermite import NumericalInverseHermite, UError
from outward.sampling.sampler import LintSampler
from outward.sampling.structure import DensityStructure
from outward.sampling.tree import DensityTree, TreeCell

__all__ = [
    "DensityGrid",
    "DensityStructure",
    "DensityTree",
    "LintSampler",
    "NumericalInverseHermite",
    "TreeCell",
    "UError",
]
