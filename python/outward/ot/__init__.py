"""Exact transport."""
