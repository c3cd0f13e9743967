"""Advects particles through a stored, time-varying flow, and plots their tracks (with matplotlib).

The flow is a double gyre: two vortices side by side, whose boundary swings to and fro.
"""

import argparse
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import blazarr

STEPS_PER_LEVEL = 4
LEVELS_PER_SWING = 40
TRACKS_DRAWN = 40


def write_flow(path: Path, levels: int, height: int) -> None:
    """Stores the velocities `u` and `v`, in cells per time level."""
    group = blazarr.open_group(path, mode="w")
    layout = {"shape": (levels, height, 2 * height - 1), "chunks": (1, 128, 128), "dtype": "f4"}
    u, v = (group.create_array(name, **layout) for name in "uv")
    y, x = np.linspace(0, 1, height)[:, None], np.linspace(0, 2, 2 * height - 1)
    speed = np.pi * (height - 1) / LEVELS_PER_SWING
    for level in range(levels):
        swing = 0.25 * np.sin(2 * np.pi * level / LEVELS_PER_SWING)
        bent, stretch = x + swing * x * (x - 2), 1 + 2 * swing * (x - 1)
        u[level] = -speed * np.sin(np.pi * bent) * np.cos(np.pi * y)
        v[level] = speed * np.cos(np.pi * bent) * np.sin(np.pi * y) * stretch


def advect(flow: blazarr.Group, position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Moves (y, x) positions by the midpoint rule. Returns where all end, and some tracks."""
    components = flow["v"], flow["u"]
    levels, step = len(components[0]), 1 / STEPS_PER_LEVEL

    def velocity(time: float, at: np.ndarray) -> np.ndarray:
        return np.array([array.interpolate((time, *at), bounds="clamp") for array in components])

    tracks = [position[:, :TRACKS_DRAWN].copy()]
    for level in range(levels - 1):
        # These steps need this level and the next. The one after loads meanwhile.
        loading = [array.prefetch(slice(level + 2, level + 3)) for array in components]
        for time in level + step * np.arange(STEPS_PER_LEVEL):
            midpoint = position + step / 2 * velocity(time, position)
            position = position + step * velocity(time + step / 2, midpoint)
            tracks.append(position[:, :TRACKS_DRAWN].copy())
        for future in loading:
            future.result()
    return position, np.array(tracks)


def plot(start: np.ndarray, end: np.ndarray, tracks: np.ndarray, file: Path) -> None:
    figure, (above, below) = plt.subplots(2, figsize=(8, 8.5), sharex=True, layout="constrained")
    above.plot(tracks[:, 1], tracks[:, 0], linewidth=0.7)
    above.plot(tracks[0, 1], tracks[0, 0], "k.")
    above.set(title=f"Tracks of {tracks.shape[2]} particles, from the dots", ylabel="y", aspect=1)
    below.scatter(end[1], end[0], c=start[1], s=1, linewidths=0, cmap="coolwarm")
    below.set(title="Where all end, coloured by their first x", xlabel="x", ylabel="y", aspect=1)
    figure.savefig(file, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plot", type=Path, nargs="?", default=Path("particles.png"))
    parser.add_argument("--particles", type=int, default=100_000)
    parser.add_argument("--levels", type=int, default=41, help="the flow's time levels")
    parser.add_argument("--height", type=int, default=512, help="the flow's height, in cells")
    options = parser.parse_args()

    extent = np.array([[1], [2]]) * (options.height - 1)
    start = np.random.default_rng(0).random((2, options.particles)) * extent
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "flow.zarr"
        write_flow(path, options.levels, options.height)
        # Both components share the cache, which needs room for only a few of their levels.
        flow = blazarr.open_group(path, mode="r", cache="32MiB")
        with blazarr.profile() as profile:
            end, tracks = advect(flow, start)
    plot(start, end, tracks, options.plot)
    print(f"{profile}\n\nThe tracks are in {options.plot}")


if __name__ == "__main__":
    main()
