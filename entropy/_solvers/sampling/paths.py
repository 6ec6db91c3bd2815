"""Sampled paths of a model, and filters run along them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from entropy._core.checks import Array, Indices, normalised
from entropy._core.information import TINY
from entropy._model.trellis import Trellis

BELIEFS_PER_PATH = 8
CHILDREN = 8
OUTLYING_STEPS = 2
NEVER = 1e-18  # events rarer than this cannot change a double
RECOVERY = 1e-9  # lets a filter recover from a start that the outputs rule out
SPARSE_COST = 12  # of an entry of a sparse matrix, in entries of a dense one
# A normal 99.9% interval takes 3.3. The rest pays for heavy tails and for stopping on the data.
STANDARD_ERRORS = 4.5
UNSEEN = 7  # an event expected this often goes unseen in 0.1% of runs


class Filter(NamedTuple):
    """The recursion x <- enter^T (emit[:, y] * leave^T x), on a column per path."""

    leave: Any  # transposed, and sparse where that is quicker
    emit: Array
    enter: Any

    @classmethod
    def forward(cls, leave: Array, emit: Array, enter: Array) -> "Filter":
        return cls(_compact(leave.T), emit, _compact(enter.T))

    def backward(self) -> "Filter":
        """On reversed outputs, it gives the likelihood of the future given each state."""
        return Filter(self.enter.T, self.emit, self.leave.T)

    def steps(self, start: Array, outputs: Indices) -> Iterator[tuple[Array, Array]]:
        """The normalised vectors, (states, paths), and their scales, after each output."""
        vectors = start.T
        for output in outputs:
            vectors = self.enter @ (self.leave @ vectors * self.emit.take(output, axis=1)) + TINY
            scale = vectors.sum(axis=0)
            vectors /= scale
            yield vectors, scale

    def run(self, start: Array, pieces: Sequence[Indices]) -> tuple[Array, Array]:
        """Each path's vector and log-likelihood, after each piece of its outputs."""
        log_likelihood, snapshots, logs = np.zeros(len(start)), [], []
        for piece in pieces:
            for vectors, scale in self.steps(start, piece):
                start, log_likelihood = vectors.T, log_likelihood + np.log(scale)
            snapshots.append(start)
            logs.append(log_likelihood)
        return np.array(snapshots), np.array(logs)


def step_cost(trellis: Trellis) -> float:
    """The nominal seconds of one step of one filter on one path."""
    entries = _entries(trellis.leave) + _entries(trellis.enter)
    return (10 + 2.5 * (len(trellis.emit) + trellis.states) + 0.06 * entries) * 1e-9


def _entries(matrix: Array) -> int:
    return min(matrix.size, SPARSE_COST * int(np.count_nonzero(matrix)) + 2000)


def _compact(matrix: Array) -> Any:
    if _entries(matrix) == matrix.size:
        return matrix
    from scipy import sparse

    return sparse.csr_array(matrix)


def starts(models: Sequence[Trellis], states: Indices, rng: np.random.Generator) -> list[Array]:
    """Certain beliefs: of the first model in the true `states`, and of any other in random ones."""
    guesses = [np.eye(m.states)[rng.integers(m.states, size=len(states))] for m in models[1:]]
    return [np.eye(models[0].states)[states], *(normalised(each + RECOVERY) for each in guesses)]


def weighted_mean(values: Array, weights: Array) -> tuple[float, float]:
    """The mean of independent paths' values, and the radius of a 99.9% interval."""
    mean = np.average(values, weights=weights)
    shares = weights * (values - mean) / weights.sum()
    return float(mean), float(STANDARD_ERRORS * np.linalg.norm(shares) + 2 * abs(shares).max())


class _Categorical:
    """Rows of probabilities to draw from."""

    def __init__(self, probabilities: Array) -> None:
        self.probabilities = probabilities
        self._taken = np.flatnonzero(probabilities)
        edges = probabilities.cumsum(axis=1) + np.arange(len(probabilities))[:, None]
        self._edges = edges.ravel()[self._taken]

    def draw(self, rows: Indices, rng: np.random.Generator) -> Indices:
        """A column for each of `rows`."""
        uniform = rng.uniform(1e-12, 1 - 1e-12, rows.shape)  # rounding must not reach another row
        flat = self._taken[self._edges.searchsorted(rows + uniform)]
        return flat - rows * self.probabilities.shape[1]


def _flattened(rows: Array, share: float) -> _Categorical:
    """Each row mixed with a share of the uniform law on its support."""
    return _Categorical((1 - share) * rows + share * normalised(rows > NEVER))


def _walk(
    leave: _Categorical, targets: Indices, first: Indices, steps: int, rng: np.random.Generator
) -> tuple[Indices, Indices]:
    """The states, (steps + 1, paths), and the branches between them."""
    states, branches = [first], []
    for _ in range(steps):
        branches.append(leave.draw(states[-1], rng))
        states.append(targets[branches[-1]])
    return np.array(states), np.array(branches)


class Walk(NamedTuple):
    states: Indices  # (steps + 1, paths)
    branches: Indices  # (steps, paths)
    outputs: Indices  # (steps, paths)
    weights: Array  # (paths,), of mean 1

    def after(self, steps: int) -> "Walk":
        return Walk(self.states[steps:], self.branches[steps:], self.outputs[steps:], self.weights)


class Simulator:
    """Draws paths from the model itself. Some start from every state, however rare."""

    def __init__(self, trellis: Trellis, rng: np.random.Generator) -> None:
        self.trellis, self.rng = trellis, rng
        self._leave, self._emit = _Categorical(trellis.leave), _Categorical(trellis.emit)

    def walk(self, count: int, steps: int) -> Walk:
        """At least `count` paths, and at most one more for each state."""
        law = self.trellis.stationary
        counts = 1 + (count * law).astype(int)
        first = np.repeat(np.arange(len(law)), counts)
        states, branches = _walk(self._leave, self.trellis.targets, first, steps, self.rng)
        outputs = self._emit.draw(branches, self.rng)
        return Walk(states, branches, outputs, (law / counts)[first] * len(first))


class Beliefs(NamedTuple):
    """What two filters believe on the same paths: one began ignorant, and one knew the state.

    What the stationary filter knows, from an infinite past, lies between the two.
    """

    ignorant: Array  # (BELIEFS_PER_PATH, paths, states)
    weights: Array  # P / Q of the outputs so far, (BELIEFS_PER_PATH, paths)
    informed: Array  # at the time of ignorant[0], (paths, states)
    informed_weights: Array  # P / Q of those outputs and the whole hidden path, (paths,)


class Sampler:
    """Draws paths of the first of `models` from a livelier model Q, and filters them with all.

    Under Q about `forced` branches of a path, and half as many outputs, are drawn uniformly.
    Without that, a chain that flips once in a million steps would look as if it never did, and
    its interval would be narrow and wrong. Beliefs are taken after a run-in of `memory` steps.
    """

    def __init__(
        self, models: Sequence[Trellis], memory: int, rng: np.random.Generator, forced: float = 1.0
    ) -> None:
        self.models, self.trellis, self.memory, self.rng = models, models[0], memory, rng
        self.stride = max(2, memory // 12)
        self.steps = memory + (BELIEFS_PER_PATH - 1) * self.stride
        self.start = _flattened(self.trellis.stationary[None], 0.2)
        self.leave = _flattened(self.trellis.leave, forced / self.steps)
        self.emit = _flattened(self.trellis.emit, forced / 2 / self.steps)
        self.filters = [Filter.forward(*model.factors) for model in models]

    def paths(self, count: int) -> Walk:
        """Their weights are P / Q of the hidden path and its outputs during the run-in."""
        model = self.trellis
        first = self.start.draw(np.zeros(count, np.intp), self.rng)
        states, branches = _walk(self.leave, model.targets, first, self.steps, self.rng)
        outputs = self.emit.draw(branches, self.rng)
        left = states[: self.memory], branches[: self.memory]
        emitted = branches[: self.memory], outputs[: self.memory]
        ratios = model.leave[left] / self.leave.probabilities[left]
        ratios *= model.emit[emitted] / self.emit.probabilities[emitted]
        start = model.stationary[first] / self.start.probabilities[0, first]
        return Walk(states, branches, outputs, start * ratios.prod(axis=0))

    def beliefs(self, paths: Walk) -> Beliefs:
        """Weights depend on the outputs alone, so a forced flip stands for false alarms too."""
        ones, pieces = np.ones((len(paths.weights), 1)), self._pieces(paths.outputs)
        ignorant, log_p = self._filtered([ones * m.stationary for m in self.models], pieces)
        proposed = Filter.forward(
            self.leave.probabilities, self.emit.probabilities, self.trellis.enter
        )
        _, log_q = proposed.run(ones * self.start.probabilities, pieces)
        informed, _ = self._filtered(starts(self.models, paths.states[0], self.rng), pieces[:1])
        return Beliefs(ignorant, np.exp(log_p - log_q), informed[0], paths.weights)

    def outlying_beliefs(self, count: int) -> Array:
        """The beliefs a few steps after starts that are scattered widely, for each model alone."""
        first = []
        for model in self.models:
            depths = self.rng.random((count, 1)) * self.rng.random((count, model.states))
            rarest = model.transition[model.transition > NEVER].min() * model.stationary.min()
            first.append(normalised(max(rarest / 100, NEVER) ** depths))
        states = self.start.draw(np.zeros(count, np.intp), self.rng)
        _, branches = _walk(self.leave, self.trellis.targets, states, OUTLYING_STEPS, self.rng)
        outputs = self.emit.draw(branches, self.rng)
        return np.concatenate(self._filtered(first, np.split(outputs, OUTLYING_STEPS))[0])

    def futures(self, paths: Walk) -> Array:
        """Backward vectors: the likelihood of a long future given each state, up to a factor."""
        pieces = self._pieces(paths.outputs[::-1])
        vectors = [
            each.backward().run(np.ones((len(paths.weights), model.states)), pieces)[0]
            for each, model in zip(self.filters, self.models, strict=True)
        ]
        return np.concatenate(vectors, axis=-1)

    def with_children(self, beliefs: Array, weights: Array) -> tuple[Array, Array]:
        """A weighted cloud, enlarged by one step of the filter on outputs drawn uniformly."""
        parents = np.repeat(np.arange(len(beliefs)), CHILDREN)
        outputs = self.rng.integers(self.trellis.outputs, size=(1, len(parents)))
        (children,), (log_p,) = self._filtered(self.apart(beliefs[parents]), [outputs])
        inherited = weights[parents] * np.exp(log_p) * self.trellis.outputs / CHILDREN
        return np.vstack([beliefs, children]), np.append(weights, inherited)

    def disagreement(self, count: int) -> float:
        """The squared Hellinger distance of the two filters' predictions after the run-in."""
        beliefs = self.beliefs(self.paths(count))
        pairs = self.apart(np.array([beliefs.ignorant[0], beliefs.informed]))
        roots = [np.sqrt(pair @ m.predictions) for pair, m in zip(pairs, self.models, strict=True)]
        return float(sum(((first - second) ** 2).sum() for first, second in roots) / count)

    def apart(self, beliefs: Array) -> list[Array]:
        """Each model's part of beliefs that stand side by side."""
        return np.split(
            beliefs, np.cumsum([m.states for m in self.models[:-1]], dtype=int), axis=-1
        )

    def _pieces(self, outputs: Indices) -> list[Indices]:
        return np.split(outputs, range(self.memory, self.steps, self.stride))

    def _filtered(self, first: list[Array], pieces: list[Indices]) -> tuple[Array, Array]:
        """All the models' beliefs side by side, and the log-likelihoods under the first."""
        runs = [each.run(start, pieces) for each, start in zip(self.filters, first, strict=True)]
        beliefs, log_likelihoods = zip(*runs, strict=True)
        return np.concatenate(beliefs, axis=-1), log_likelihoods[0]
