"""Exact optimal transport: fits, regions, laws and smoothing."""

from outward.ot.assignment import Assignment, assign
from outward.ot.reference import Reference
from outward.ot.transport import Transport, fit

__all__ = ["Assignment", "Reference", "Transport", "assign", "fit"]
