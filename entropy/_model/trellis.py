"""A model in the solvers' form: M[a, y, b] = P(output y, next state b | state a)."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from entropy._core.checks import MAX_KERNEL, Array, Indices, at_most
from entropy._core.information import TINY, entropy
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

    def __post_init__(self) -> None:
        at_most("states squared times outputs", self.states**2 * self.outputs, MAX_KERNEL)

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
        return np.array(
            [(self.emit.T[:, p > 0] * p[p > 0]) @ self.enter[p > 0] for p in self.leave]
        )

    @cached_property
    def stationary(self) -> Array:
        return stationary_law(self.leave @ self.enter)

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

    @cached_property
    def hidden_entropy(self) -> float:
        """H(S_1 | S_0, Y_1): the most that the rate can exceed `floor`, and 0 when unifilar."""
        hidden = entropy(self.kernel / (self.kernel.sum(axis=-1, keepdims=True) + TINY))
        return float(self.stationary @ (self.predictions * hidden).sum(axis=-1))

    def step(self, beliefs: Array) -> Step:
        joint = beliefs @ self.kernel.reshape(self.states, -1) + TINY
        joint = joint.reshape(len(beliefs), self.outputs, self.states)
        probabilities = joint @ np.ones(self.states)
        information = entropy(probabilities) - beliefs @ self.output_entropies
        return Step(information, probabilities, joint / probabilities[..., None])

    def merged(self) -> "Trellis":
        """The same output process with states of equal rows, and so equal futures, made one."""
        kept, classes = distinct_rows(self.kernel)
        if len(kept) == self.states:
            return self
        return Trellis(
            self.leave[kept], self.emit, self.enter @ np.eye(len(kept))[classes]
        ).merged()

    def predictive(self) -> "Trellis":
        """The same output process with the coming branch as the state."""
        return Trellis(np.eye(len(self.emit)), self.emit, self.enter @ self.leave)


def distinct_rows(array: Array) -> tuple[list[int], Indices]:
    """The first row of each kind, and the kind of every row."""
    first: dict[bytes, int] = {}
    twins = [first.setdefault(row.tobytes(), i) for i, row in enumerate(array)]
    kept = list(first.values())
    return kept, np.searchsorted(kept, twins)
