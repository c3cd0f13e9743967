"""Studies of where time and memory go: named cases side by side, and points to sample."""

from ._compare import Case, compare
from ._random_points import random_points

__all__ = ["Case", "compare", "random_points"]
