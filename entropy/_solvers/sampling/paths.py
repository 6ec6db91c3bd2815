"""Sampled runs of the filter, with rare transitions and outputs made common and reweighted.

Without that, a chain that flips once in a million steps would look as if it never did, and its
interval would be narrow and wrong.
"""

from typing import NamedTuple

import numpy as np

from entropy._core.checks import Array, Indices, normalised
from entropy._core.information import TINY
from entropy._model.trellis import Trellis

BELIEFS_PER_PATH = 8
CHILDREN = 8
NEVER = 1e-18  # events rarer than this cannot change a double


class Beliefs(NamedTuple):
    """What two filters believe on the same paths: one began ignorant, and one knew the state.

    What the stationary filter knows, from an infinite past, lies between the two.
    """

    ignorant: Array  # (BELIEFS_PER_PATH, paths, states)
    weights: Array  # P / Q of the outputs so far, (BELIEFS_PER_PATH, paths)
    informed: Array  # at the time of ignorant[0], (paths, states)
    informed_weights: Array  # P / Q of those outputs and the whole hidden path, (paths,)


class Paths(NamedTuple):
    starts: Indices  # (paths,)
    outputs: Indices  # (steps, paths)
    weights: Array  # P / Q of the hidden path and its outputs during the run-in, (paths,)


class Sampler:
    """Draws paths from a livelier model Q, to be looked at after a run-in of `memory` steps.

    Under Q about `forced` branches of a path, and half as many outputs, are drawn uniformly.
    """

    def __init__(
        self, trellis: Trellis, memory: int, rng: np.random.Generator, forced: float = 1.0
    ) -> None:
        self.trellis, self.memory, self.rng = trellis, memory, rng
        self.stride = max(2, memory // 12)
        self.steps = memory + (BELIEFS_PER_PATH - 1) * self.stride
        self.start = _Proposal(trellis.stationary[None], 0.2)
        self.leave = _Proposal(trellis.leave, forced / self.steps)
        self.emit = _Proposal(trellis.emit, forced / 2 / self.steps)

    def paths(self, count: int) -> Paths:
        targets = self.trellis.enter.argmax(axis=1)
        starts, weights = self.start.draw(np.zeros(count, np.intp), self.rng)
        states, outputs = starts, np.empty((self.steps, count), np.intp)
        for time in range(self.steps):
            branches, branch_weights = self.leave.draw(states, self.rng)
            outputs[time], output_weights = self.emit.draw(branches, self.rng)
            states = targets[branches]
            if time < self.memory:
                weights *= branch_weights * output_weights
        return Paths(starts, outputs, weights)

    def beliefs(self, paths: Paths) -> Beliefs:
        """Weights depend on the outputs alone, so a forced flip stands for false alarms too."""
        model, starts = self.trellis, np.ones((len(paths.starts), 1))
        factors = model.factors
        proposed = self.leave.probabilities, self.emit.probabilities, model.enter
        pieces = np.split(paths.outputs, range(self.memory, self.steps, self.stride))
        ignorant, log_p = _filter(starts * model.stationary, factors, pieces)
        _, log_q = _filter(starts * self.start.probabilities, proposed, pieces)
        informed, _ = _filter(np.eye(model.states)[paths.starts], factors, pieces[:1])
        return Beliefs(ignorant, np.exp(log_p - log_q), informed[0], paths.weights)

    def futures(self, paths: Paths) -> Array:
        """Backward vectors: the likelihood of a long future given each state, up to a factor."""
        model = self.trellis
        pieces = np.split(paths.outputs[::-1], range(self.memory, self.steps, self.stride))
        ones = np.ones((len(paths.starts), model.states))
        return _filter(ones, (model.enter.T, model.emit, model.leave.T), pieces)[0]

    def with_children(self, beliefs: Array, weights: Array) -> tuple[Array, Array]:
        """A weighted cloud, enlarged by one step of the filter on outputs drawn uniformly."""
        parents = np.repeat(np.arange(len(beliefs)), CHILDREN)
        outputs = self.rng.integers(self.trellis.outputs, size=(1, len(parents)))
        (children,), (log_p,) = _filter(beliefs[parents], self.trellis.factors, [outputs])
        inherited = weights[parents] * np.exp(log_p) * self.trellis.outputs / CHILDREN
        return np.vstack([beliefs, children]), np.append(weights, inherited)

    def disagreement(self, count: int) -> float:
        """The squared Hellinger distance of the two filters' predictions after the run-in."""
        beliefs = self.beliefs(self.paths(count))
        first, second = np.sqrt([beliefs.ignorant[0], beliefs.informed] @ self.trellis.predictions)
        return float(((first - second) ** 2).sum(axis=1).mean())


class _Proposal:
    """Rows of probabilities, each mixed with a share of the uniform law on its support."""

    def __init__(self, rows: Array, share: float) -> None:
        self.probabilities = (1 - share) * rows + share * normalised(rows > NEVER)
        self._weights = (rows / (self.probabilities + TINY)).ravel()
        self._edges = (self.probabilities.cumsum(axis=1) + np.arange(len(rows))[:, None]).ravel()

    def draw(self, rows: Indices, rng: np.random.Generator) -> tuple[Indices, Array]:
        """A column for each of `rows`, and its importance weight."""
        uniform = rng.uniform(1e-12, 1 - 1e-12, len(rows))  # rounding must not reach another row
        flat = self._edges.searchsorted(rows + uniform)
        return flat - rows * self.probabilities.shape[1], self._weights[flat]


def _filter(
    start: Array, factors: tuple[Array, Array, Array], pieces: list[Indices]
) -> tuple[Array, Array]:
    """Each path's normalised vector and log-likelihood, after each piece of its outputs."""
    leave, emit, enter = factors
    vectors, log_likelihood = start.T, np.zeros(len(start))
    snapshots, logs = [], []
    for piece in pieces:
        for output in piece:
            vectors = enter.T @ (leave.T @ vectors * emit.take(output, axis=1)) + TINY
            scale = vectors.sum(axis=0)
            vectors /= scale
            log_likelihood = log_likelihood + np.log(scale)
        snapshots.append(vectors.T)
        logs.append(log_likelihood)
    return np.array(snapshots), np.array(logs)
