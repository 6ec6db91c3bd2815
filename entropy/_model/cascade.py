"""An input sent through a finite-state channel, as one hidden Markov model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from entropy._channel.finite_state import Branches
from entropy._core.checks import MAX_KERNEL, MAX_STATES, Array, Indices, at_most
from entropy._model.chain import closed_class
from entropy._model.inputs import Input
from entropy._model.model import Model, on_edges
from entropy._model.trellis import Trellis

MAX_PAIRS = 2**21  # of an input's edge and a channel's branch, before transient ones are dropped


@dataclass(frozen=True)
class Cascade:
    """A state of `model` is the input's with the channel's, and a branch is a move of both."""

    source: Input
    model: Model  # recurrent
    edges: Indices  # the input's edge in each branch
    chances: Array  # the channel's part of each branch's probability

    @classmethod
    def of(cls, source: Input, channel: Branches, states: Any) -> "Cascade":
        edges, moves = _matching(source.symbols, channel.inputs)
        tails = source.tails[edges] * len(states) + channel.tails[moves]
        heads = source.heads[edges] * len(states) + channel.heads[moves]
        names = [(mine, its) for mine in source.names for its in states]
        names = list(states) if len(source.names) == 1 else names
        closed = closed_class(tails, heads, names, "the channel with this input")
        at_most("states of the input and the channel together", len(closed), MAX_STATES)
        kept = np.isin(tails, closed)
        edges, moves = edges[kept], moves[kept]
        ends = closed.searchsorted(tails[kept]), closed.searchsorted(heads[kept])
        chances = channel.probabilities[moves]
        probabilities = source.probabilities[edges] * chances
        emissions = channel.emissions.chosen(moves)
        model = on_edges(ends, probabilities, emissions, [names[state] for state in closed])
        return cls(source, model, edges, chances)

    @property
    def input_tells_branch(self) -> bool:
        """Then H(Y | X) is the noise's own entropy, as under intersymbol interference."""
        tails = self.model.branching.argmax(axis=0)
        pairs = np.column_stack([tails, self.source.symbols[self.edges]])
        return len(np.unique(pairs, axis=0)) == len(pairs)

    def with_inputs(self, outputs: Trellis) -> Trellis:
        """The process of (input, output) pairs, from that of the outputs."""
        inputs = np.eye(self.source.symbols.max() + 1)[self.source.symbols[self.edges]]
        size = inputs.shape[1] * outputs.outputs * max(outputs.states**2, len(inputs))
        at_most("states squared times inputs times outputs", size, 2 * MAX_KERNEL)
        emit = (inputs[:, :, None] * outputs.emit[:, None]).reshape(len(inputs), -1)
        return Trellis(outputs.leave, emit[:, emit.any(axis=0)], outputs.enter)

    def inputs(self) -> Trellis:
        model = self.source.model()
        return model.trellis(np.asarray(model.emissions.rows))


def _matching(left: Indices, right: Indices) -> tuple[Indices, Indices]:
    """Every pair of places at which the two arrays hold the same symbol."""
    sides = [(np.flatnonzero(left == x), np.flatnonzero(right == x)) for x in np.unique(left)]
    at_most("moves of the input and the channel", sum(len(a) * len(b) for a, b in sides), MAX_PAIRS)
    pairs = [(np.repeat(a, len(b)), np.tile(b, len(a))) for a, b in sides]
    first, second = np.hstack(pairs)
    return first, second
