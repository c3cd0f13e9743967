"""Samples the eight schools model into a Zarr group. Kill it at any time, and run it again.

    python examples/mcmc.py schools.zarr --draws 100000

The result opens in ArviZ:

    run = xarray.open_datatree("schools.zarr", engine="blazarr")
    arviz.summary(run)
"""

import argparse

import numpy as np

import blazarr as bz

CHAINS = 4
EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])

# A state is mu, log(tau), and the schools' standardized deviations from mu.
STEPS = 0.7 * np.array([3.3, 1.1, *np.ones(8)])
STEPS_PER_DRAW = 5
WARM_UP = 100

# Each array's dimensions after chain and draw.
ARRAYS = {
    "posterior/mu": {},
    "posterior/tau": {},
    "posterior/theta": {"school": 8},
    "sample_stats/lp": {},
    "sample_stats/state": {"parameter": 10},
}


def parameters(state):
    mu, tau = state[:, 0], np.exp(state[:, 1])
    return mu, tau, mu[:, None] + tau[:, None] * state[:, 2:]


def log_density(state):
    mu, tau, theta = parameters(state)
    prior = -0.5 * (mu / 5) ** 2 - np.log1p((tau / 5) ** 2) + np.log(tau)
    return prior - 0.5 * (state[:, 2:] ** 2 + ((EFFECTS - theta) / ERRORS) ** 2).sum(axis=1)


def advance(state, draw, steps):
    """Metropolis steps in all chains. Each draw has its own seed, so a resumed run is the same."""
    random = np.random.default_rng(draw)
    density = log_density(state)
    for _ in range(steps):
        proposal = state + STEPS * random.standard_normal(state.shape)
        proposed = log_density(proposal)
        accepted = np.log(random.random(CHAINS)) < proposed - density
        state = np.where(accepted[:, None], proposal, state)
        density = np.where(accepted, proposed, density)
    return state, density


def open_run(path):
    group = bz.open_group(path, mode="a")
    for name, dimensions in ARRAYS.items():
        if name not in group:
            group.create_array(
                name,
                shape=(CHAINS, 0, *dimensions.values()),
                chunks=(CHAINS, 500, *dimensions.values()),
                dtype="float64",
                fill_value=np.nan,
                dimension_names=("chain", "draw", *dimensions),
            )
    return group


def sample(group, draws):
    with bz.StreamWriter(group, grow=True, resume=True) as writer:
        # A kill may leave some arrays ahead of others. The run goes on from the last.
        done = {name: bz.committed_rows(group[name]) for name in ARRAYS}
        start = min(rows.min() for rows in done.values())
        state = group["sample_stats/state"][:, start - 1] if start else np.zeros((CHAINS, 10))
        for draw in range(start, draws):
            state, density = advance(state, draw, STEPS_PER_DRAW * (1 if draw else WARM_UP))
            for name, rows in zip(ARRAYS, (*parameters(state), density, state), strict=True):
                for chain in range(CHAINS):
                    if draw >= done[name][chain]:
                        writer.push(name, rows[chain], chain=chain, draw=draw)
    return start


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", help="the group to create, or to go on with")
    parser.add_argument("--draws", type=int, default=2000, help="in each chain, in all")
    arguments = parser.parse_args()
    group = open_run(arguments.path)
    start = sample(group, arguments.draws)
    print(f"went on from draw {start}; the mean of mu is {group['posterior/mu'][...].mean():.2f}")


if __name__ == "__main__":
    main()
