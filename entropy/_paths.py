"""Sampled runs of the filter, with rare transitions and outputs made common and reweighted."""

from typing import NamedTuple

import numpy as np

from ._checks import Array, Indices, normalised
from ._information import TINY
from ._trellis import Trellis

BELIEFS_PER_PATH = 8
FORGOTTEN = 1e-10  # squared Hellinger distance between two filters' predictions
NEVER = 1e-18  # events rarer than this cannot change a double


class _Defensive:
    """Draws from rows of probabilities, each mixed with a share of the uniform law on its support.

    Without it a chain that flips once in a million steps would look as if it never did, and the
    interval would be narrow and wrong.
    """

    def __init__(self, probabilities: Array, share: float) -> None:
        proposal = (1 - share) * probabilities + share * normalised(probabilities > NEVER)
        cumulative = np.cumsum(proposal, axis=1)
        self._edges = (cumulative / cumulative[:, -1:] + np.arange(len(proposal))[:, None]).ravel()
        self._ratios = (probabilities / (proposal + TINY)).ravel()
        self._columns = proposal.shape[1]

    def draw(self, rows: Indices, rng: np.random.Generator) -> tuple[Indices, Array]:
        """A column for each of `rows`, and its importance weight."""
        uniform = rng.uniform(0, 1 - 1e-12, len(rows))  # the sum must not round into the next row
        flat = self._edges.searchsorted(rows + uniform, side="right")
        return flat - rows * self._columns, self._ratios[flat]


class Paths(NamedTuple):
    starts: Indices  # the first state, (paths,)
    outputs: Indices  # (steps, paths)
    weights: Array  # (paths,)


def draw_paths(trellis: Trellis, count: int, steps: int, rng: np.random.Generator) -> Paths:
    share = 0.5 / steps  # about one forced event a path, so that weights stay below 2e
    branches, emissions = _Defensive(trellis.leave, share), _Defensive(trellis.emit, share)
    targets = trellis.enter.argmax(axis=1)
    starts, weights = _Defensive(trellis.stationary[None], 0.2).draw(np.zeros(count, int), rng)
    states, outputs = starts, np.empty((steps, count), np.intp)
    for time in range(steps):
        branch, branch_weight = branches.draw(states, rng)
        outputs[time], output_weight = emissions.draw(branch, rng)
        weights *= branch_weight * output_weight
        states = targets[branch]
    return Paths(starts, outputs, weights)


def _filter(start: Array, leave: Array, emit: Array, enter: Array, outputs: Indices) -> Array:
    """Carry a vector per path, in columns, through that path's outputs."""
    vectors = start
    for output in outputs:
        vectors = enter.T @ (leave.T @ vectors * emit.take(output, axis=1)) + TINY
        vectors /= vectors.sum(axis=0)
    return vectors


def _forward(trellis: Trellis, beliefs: Array, outputs: Indices) -> Array:
    return _filter(beliefs.T, trellis.leave, trellis.emit, trellis.enter, outputs).T


def _backward(trellis: Trellis, vectors: Array, outputs: Indices) -> Array:
    return _filter(vectors.T, trellis.enter.T, trellis.emit, trellis.leave.T, outputs[::-1]).T


def _two_filters(trellis: Trellis, paths: Paths, steps: int) -> tuple[Array, Array]:
    """Beliefs after `steps` of a filter that knew nothing at the start, and of one that knew all.

    What the stationary filter knows, from an infinite past, lies between the two.
    """
    ignorant = np.tile(trellis.stationary, (len(paths.starts), 1))
    informed = np.eye(trellis.states)[paths.starts]
    outputs = paths.outputs[:steps]
    return _forward(trellis, ignorant, outputs), _forward(trellis, informed, outputs)


def has_forgotten(trellis: Trellis, paths: Paths) -> bool:
    """Whether, by the end of the paths, predictions no longer depend on the start."""
    ignorant, informed = (
        np.sqrt(beliefs @ trellis.leave @ trellis.emit)
        for beliefs in _two_filters(trellis, paths, len(paths.outputs))
    )
    return bool(((ignorant - informed) ** 2).sum(axis=1).mean() < FORGOTTEN)


class Beliefs(NamedTuple):
    settled: Array  # of the filter that started ignorant, (BELIEFS_PER_PATH, paths, states)
    informed: Array  # of the other filter, at the time of settled[0]
    weights: Array  # (paths,)


class Schedule(NamedTuple):
    """A path runs in for `memory` steps, and is then looked at every `stride`."""

    memory: int

    @property
    def stride(self) -> int:
        return max(2, self.memory // 16)

    @property
    def steps(self) -> int:
        return self.memory + (BELIEFS_PER_PATH - 1) * self.stride

    def beliefs(self, trellis: Trellis, paths: Paths) -> Beliefs:
        first, informed = _two_filters(trellis, paths, self.memory)
        settled = [first]
        for outputs in np.split(paths.outputs[self.memory :], BELIEFS_PER_PATH - 1):
            settled.append(_forward(trellis, settled[-1], outputs))
        return Beliefs(np.array(settled), informed, paths.weights)

    def futures(self, trellis: Trellis, paths: Paths) -> Array:
        """Backward vectors: the likelihood of a long future given each state, up to a factor."""
        vectors = [np.ones((len(paths.starts), trellis.states))]
        cuts = self.stride * np.arange(1, BELIEFS_PER_PATH)
        for outputs in reversed(np.split(paths.outputs, cuts)):
            vectors.append(_backward(trellis, vectors[-1], outputs))
        return np.concatenate(vectors[1:])
