"""A model in the solvers' form: M[a, y, b] = P(output y, next state b | state a)."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from entropy._core.checks import Array, Indices
from entropy._core.information import EPSILON, TINY, entropy
from entropy._model.chain import stationary_law


class Step(NamedTuple):
    """One step of the filter from each of many beliefs about the state."""

    information: Array  # g = I(state; next output), (beliefs,)
    probabilities: Array  # of the outputs, (beliefs, outputs)
    successors: Array  # the belief after each output, (beliefs, outputs, states)


@dataclass(frozen=True)
class Trellis:
    """An irreducible model, as the product M[a, y, b] = sum_e leave[a, e] emit[e, y] enter[e, b].

    Its entropy rate is `floor` plus the long-run average of the filter's `Step.information`.
    """

    leave: Array  # (states, branches)
    emit: Array  # (branches, outputs)
    enter: Array  # (branches, states)

    @property
    def states(self) -> int:
        return len(self.leave)

    @property
    def outputs(self) -> int:
        return self.emit.shape[1]

    @property
    def factors(self) -> tuple[Array, Array, Array]:
        return self.leave, self.emit, self.enter

    @cached_property
    def kernel(self) -> Array:
        return np.array([self._kernel_row(state) for state in range(self.states)])

    def _kernel_row(self, state: int) -> Array:
        taken = self.leave[state] > 0
        return (self.emit[taken].T * self.leave[state, taken]) @ self.enter[taken]

    @cached_property
    def transition(self) -> Array:
        return self.leave @ self.enter

    @cached_property
    def stationary(self) -> Array:
        return stationary_law(self.transition)

    @property
    def flows(self) -> Array:
        """The stationary probability of each branch."""
        return self.stationary @ self.leave

    @cached_property
    def tails(self) -> Indices:
        """The state that each branch leaves, if that is only one."""
        return self.leave.argmax(axis=0)

    @cached_property
    def targets(self) -> Indices:
        return self.enter.argmax(axis=1)

    @cached_property
    def predictions(self) -> Array:
        """P(next output | state)."""
        return self.leave @ self.emit

    @cached_property
    def output_entropies(self) -> Array:
        """H(next output | state), for each state."""
        return entropy(self.predictions)

    @property
    def floor(self) -> float:
        """H(Y_1 | S_0), which the rate cannot be below."""
        return float(self.stationary @ self.output_entropies)

    @property
    def path_entropy(self) -> float:
        """The entropy rate of the path of branches."""
        return float(self.stationary @ entropy(self.leave))

    @cached_property
    def noise_entropy(self) -> float:
        """H(output | branch)."""
        return float(self.flows @ entropy(self.emit))

    @property
    def ceiling(self) -> float:
        """H(branch, Y_1 | S_0), which the rate cannot be above."""
        return max(self.path_entropy + self.noise_entropy, self.floor)

    @cached_property
    def is_unifilar(self) -> bool:
        """Whether a state and an output fix the next state, so that the rate is `floor`."""
        if self.ceiling - self.floor <= 2 * EPSILON * self.ceiling:
            return True
        # The possible next states' numbers have no variance. These sums of integers are exact.
        leaves, emits = (self.leave > 0).astype(float), (self.emit > 0).astype(float)
        count, total, squares = ((leaves * self.targets**power) @ emits for power in range(3))
        return bool((count * squares == total**2).all())

    def step(self, beliefs: Array) -> Step:
        joint = beliefs @ self.kernel.reshape(self.states, -1) + TINY
        joint = joint.reshape(len(beliefs), self.outputs, self.states)
        probabilities = joint @ np.ones(self.states)
        information = entropy(probabilities) - beliefs @ self.output_entropies
        return Step(information, probabilities, joint / probabilities[..., None])

    def merged(self) -> "Trellis":
        """The same output process with states of equal rows, and so equal futures, made one."""
        # Only rows that a random projection cannot tell apart are worth working out.
        rng = np.random.default_rng(0)
        weights = (self.emit @ rng.random(self.outputs)) * (self.enter @ rng.random(self.states))
        marks = self.leave @ weights
        has_twin = np.isclose(marks, marks[:, None], rtol=1e-13, atol=0).sum(axis=1) > 1
        kept, classes = distinct_rows(
            self._kernel_row(state) if has_twin[state] else marks[state]
            for state in range(self.states)
        )
        if len(kept) == self.states:
            return self
        return Trellis(
            self.leave[kept], self.emit, self.enter @ np.eye(len(kept))[classes]
        ).merged()

    def predictive(self) -> "Trellis":
        """The same output process with the coming branch as the state."""
        return Trellis(np.eye(len(self.emit)), self.emit, self.enter @ self.leave)

    def reversed(self) -> "Trellis":
        """The same process with time running backwards."""
        law, flows = self.stationary + TINY, self.flows + TINY
        enter = (law[:, None] * self.leave / flows).T
        return Trellis((flows[:, None] * self.enter / law).T, self.emit, enter)


def distinct_rows(rows: Iterable[Array]) -> tuple[list[int], Indices]:
    """The first row of each kind, and the kind of every row."""
    first: dict[bytes, int] = {}
    twins = [first.setdefault(row.tobytes(), i) for i, row in enumerate(rows)]
    kept = list(first.values())
    return kept, np.searchsorted(kept, twins)
