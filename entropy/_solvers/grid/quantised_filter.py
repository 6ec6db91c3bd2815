"""The method that Luo and Guo's Fig. 3 compares with: quantise the filter, not its equation.

This follows their description of it. The log-likelihood ratio is rounded to the grid after every
step, which leaves a finite chain over (state, point).
"""

from typing import Any

import numpy as np

from entropy._core.information import NATS_PER
from entropy._model.sources import model_of
from entropy._solvers.grid.fixed_point import Grid
from entropy._solvers.grid.methods import grid_of

MAX_STEPS = 100_000


def quantised_filter_rate(epsilon: float, channel: Any, samples: int) -> float:
    """The entropy rate in bits."""
    grid, process = grid_of(model_of(epsilon, channel), "iterative", samples)
    equivocation = grid.equivocation(grid.points[1:-1], _stationary_masses(grid))
    return (process.noise_entropy + process.trellis.path_entropy - equivocation) / NATS_PER["bits"]


def _stationary_masses(grid: Grid) -> np.ndarray:
    """The law of the rounded L given each state, by power iteration."""
    evidence = grid.points[1:-1] + grid.r[:, None]
    ratio = np.tanh(evidence / 2) * np.subtract(*grid.transition[0])  # eq. 8 is 2 artanh of this
    nearest = (grid.quantise(2 * np.arctanh(ratio)) - 1).clip(0, grid.samples - 1).ravel()
    masses = np.full((2, grid.samples), 1 / grid.samples)
    for _ in range(MAX_STEPS):
        joint = (grid.likelihoods[:, :, None] * masses[:, None]).reshape(2, -1)
        previous = masses
        masses = grid.transition @ [np.bincount(nearest, row, grid.samples) for row in joint]
        if abs(masses - previous).sum() < 1e-13:
            return masses
    raise ValueError("the quantised filter mixes too slowly for this chain")
