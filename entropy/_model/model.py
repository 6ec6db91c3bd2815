"""A hidden Markov model as the user gave it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from entropy._channel.emissions import SIGNS, Emissions, emissions_of, is_signed
from entropy._core.checks import (
    MAX_EDGES,
    MAX_STATES,
    Array,
    Indices,
    at_most,
    is_number,
    normalised,
    real_array,
    stochastic_matrix,
    with_complement,
)
from entropy._core.labels import is_data_frame, labels_of, positions
from entropy._model.chain import closed_class
from entropy._model.trellis import Trellis, distinct_rows


@dataclass(frozen=True)
class Model:
    """At each step the state picks a branch, which emits the output and leads to the next state.

    With outputs on states, branch b leads into state b and `branching` is the transition matrix.
    With outputs on edges, the branches are the edges. Entries are as written, not normalised.
    """

    branching: NDArray[Any]  # (states, branches)
    targets: Indices  # (branches,)
    emissions: Emissions  # one per branch
    names: Sequence[Hashable]  # of the states

    @property
    def has_two_emitting_states(self) -> bool:
        return self.branching.shape == (2, 2) and self.targets.tolist() == [0, 1]

    @property
    def distinct_states(self) -> int:
        """Those with equal rows count once, as they will be merged."""
        return len(distinct_rows(self.branching)[0])

    def recurrent(self) -> "Model":
        """The model, normalised, without the states and branches that it leaves for good."""
        branching = normalised(self.branching)
        tails, taken = np.nonzero(branching)
        states = closed_class(tails, self.targets[taken], self.names)
        branches = np.flatnonzero(branching[states].any(axis=0))
        return Model(
            branching[states][:, branches],
            np.searchsorted(states, self.targets[branches]),
            self.emissions.chosen(branches),
            [self.names[state] for state in states],
        )

    def trellis(self, likelihoods: Array) -> Trellis:
        """A recurrent model in the solvers' form, given the table of its emissions."""
        return Trellis(self.branching, likelihoods, np.eye(len(self.branching))[self.targets])


def on_states(source: Any, channel: Any, names: Sequence[Hashable] | None = None) -> Model:
    """A flip probability or a transition matrix, with an emission per state or else seen whole."""
    if is_data_frame(source):
        source, names = _in_order_of_rows(source)
    transition = transition_matrix(source, names)
    states = len(transition)
    if transition.shape != (states, states):
        raise ValueError(f"source must be a square matrix, got shape {transition.shape}")
    if names is None or isinstance(names, range):
        names = SIGNS if states == len(SIGNS) and is_signed(channel) else range(states)
    if channel is None:
        emissions = Emissions(np.eye(states), names)
    else:
        emissions = emissions_of(channel, names, "state")
    return Model(transition, np.arange(states), emissions, names)


def _in_order_of_rows(table: Any) -> tuple[NDArray[Any], Any]:
    """A DataFrame's entries, with the columns in the order of the rows, and the states' names."""
    rows, columns = (labels_of(table, axis) or () for axis in (0, 1))
    order = positions(columns, rows, ("the source's columns", "its rows"))
    names = [list(columns)[i] for i in order] if isinstance(rows, range) else rows
    return np.asarray(table)[:, order], rows if isinstance(columns, range) else names


def transition_matrix(source: Any, names: Sequence[Hashable] | None = None) -> NDArray[Any]:
    if is_number(source):
        flip, stay = with_complement("source, the flip probability epsilon,", source)
        return np.array([[stay, flip], [flip, stay]])
    if isinstance(source, str) or not hasattr(source, "__len__"):
        raise TypeError(
            "source must be a flip probability, a transition matrix, a labelled transition array, "
            f"a networkx.DiGraph or a fitted hmmlearn model; got {type(source).__name__}"
        )
    at_most("states", len(source), MAX_STATES)
    return stochastic_matrix("source", source, names)


def on_edges(
    ends: tuple[Any, Any], probabilities: Any, emissions: Emissions, names: Sequence[Hashable]
) -> Model:
    """The model whose branches are edges, which run from `ends[0]` to `ends[1]`."""
    tails, heads = ends
    at_most("edges with outputs", len(tails), MAX_EDGES)
    branching = np.zeros((len(names), len(tails)))
    branching[tails, range(len(tails))] = probabilities
    return Model(stochastic_matrix("source", branching, names), np.array(heads), emissions, names)


def from_labelled(array: Any) -> Model:
    """The model of array[y, a, b] = P(output y, next state b | state a)."""
    labelled = real_array("source", array)
    _, states, next_states = labelled.shape
    if states != next_states or not labelled.size:
        raise ValueError(f"source must have shape (outputs, states, states), got {labelled.shape}")
    at_most("states", states, MAX_STATES)
    by_state = labelled.swapaxes(0, 1).reshape(states, -1)
    stochastic_matrix("source, over outputs and next states", by_state)
    transition = labelled.sum(axis=0)
    tails, heads = np.nonzero(transition)
    emissions = Emissions.of_matrix(labelled[:, tails, heads].T / transition[tails, heads, None])
    return on_edges((tails, heads), transition[tails, heads], emissions, range(states))
