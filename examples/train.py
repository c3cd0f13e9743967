"""Trains a small network that tells digits of a seven-segment display apart, in PyTorch or in JAX.

The images are stored as bytes and sorted by label, which is the hardest case for shuffling. They
are ten times the loader's buffer, and become normalized floats while they are read.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import blazarr

SIDE, HIDDEN, DIGITS, RATE = 16, 64, 10, 0.1
SEGMENTS = {
    "a": np.s_[2, 5:11],
    "b": np.s_[2:8, 10],
    "c": np.s_[8:14, 10],
    "d": np.s_[13, 5:11],
    "e": np.s_[8:14, 5],
    "f": np.s_[2:8, 5],
    "g": np.s_[8, 5:11],
}
LIT = ["abcdef", "bc", "abged", "abgcd", "fgbc", "afgcd", "afgedc", "abc", "abcdefg", "abcdfg"]


def write_digits(path: Path, each: int) -> blazarr.Group:
    random, group = np.random.default_rng(0), blazarr.open_group(path, mode="w")
    images = group.create_array(
        "images", shape=(0, SIDE, SIDE), chunks=(32, SIDE, SIDE), dtype="u1"
    )
    for lit in LIT:
        glyph = np.zeros((SIDE, SIDE))
        for segment in lit:
            glyph[SEGMENTS[segment]] = 150
        shifted = [np.roll(glyph, shift, (0, 1)) for shift in random.integers(-1, 2, (each, 2))]
        images.append((shifted + random.uniform(0, 100, (each, SIDE, SIDE))).astype("u1"))
    group.create_array("labels", data=np.arange(DIGITS).repeat(each))
    return group


def with_torch(loader: blazarr.Loader) -> Callable[[], float]:
    """Returns a function that trains for an epoch, and gives the share of right answers."""
    import torch
    from torch import nn

    model = nn.Sequential(
        nn.Flatten(), nn.Linear(SIDE**2, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, DIGITS)
    )
    optimizer = torch.optim.SGD(model.parameters(), lr=RATE)
    dataset = blazarr.torch.Dataset(loader)

    def step(data: dict[str, Any]) -> float:
        scores = model(data["image"])
        optimizer.zero_grad()
        nn.functional.cross_entropy(scores, data["label"]).backward()
        optimizer.step()
        return float((scores.argmax(1) == data["label"]).float().mean())

    return lambda: float(np.mean([step(batch.data) for batch in dataset]))


def with_jax(loader: blazarr.Loader) -> Callable[[], float]:
    """The same."""
    import jax

    keys = jax.random.split(jax.random.key(0))
    shapes = (SIDE**2, HIDDEN), (HIDDEN, DIGITS)
    weights = [jax.random.normal(k, s) / s[0] ** 0.5 for k, s in zip(keys, shapes, strict=True)]

    def loss(weights: list[Any], images: Any, labels: Any) -> tuple[Any, Any]:
        scores = jax.nn.relu(images.reshape(len(images), -1) @ weights[0]) @ weights[1]
        likelihoods = jax.nn.log_softmax(scores) * jax.nn.one_hot(labels, DIGITS)
        return -likelihoods.sum(1).mean(), (scores.argmax(1) == labels).mean()

    gradient = jax.jit(jax.grad(loss, has_aux=True))

    def step(data: dict[str, Any]) -> float:
        slopes, right = gradient(weights, data["image"], data["label"])
        weights[:] = [weight - RATE * slope for weight, slope in zip(weights, slopes, strict=True)]
        return float(right)

    return lambda: float(np.mean([step(batch.data) for batch in loader]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("framework", choices=["torch", "jax"])
    parser.add_argument("--images", type=int, default=3000, help="of each digit")
    parser.add_argument("--epochs", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        digits = write_digits(Path(scratch) / "digits.zarr", options.images)
        images = digits["images"].astype("float32", scale=1 / 64, offset=-1)
        source = {"image": images, "label": digits["labels"]}
        loader = blazarr.Loader(source, 64, buffer=images.nbytes // 10, drop_last=True)
        train = (with_torch if options.framework == "torch" else with_jax)(loader)
        for epoch in range(options.epochs):
            print(f"epoch {epoch}: {train():.1%} right")


if __name__ == "__main__":
    main()
