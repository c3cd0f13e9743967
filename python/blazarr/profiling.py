"""Studies of where time and memory go: named cases side by side, and points to sample."""

from blazarr._profiling.compare import Case, compare
from blazarr._profiling.random_points import random_points

__all__ = ["Case", "compare", "random_points"]
