"""Methods side by side, on the same splits, with two controls."""

from antehoc.comparison.running import compare
from antehoc.comparison.table import Comparison

__all__ = ["Comparison", "compare"]
