"""The input of a channel: a Markov chain of any order, or a hidden Markov process."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from entropy._channel.emissions import Emissions
from entropy._core.checks import (
    Array,
    Indices,
    at_most,
    depth,
    is_number,
    normalised,
    real_array,
    stochastic_matrix,
    whole_number,
)
from entropy._core.labels import Labels, is_data_frame, labels_of, positions, united
from entropy._model.chain import closed_class
from entropy._model.model import Model, on_edges, transition_matrix
from entropy._model.sources import is_from_hmmlearn, is_graph, model_of

MAX_ORDER = 16
MAX_HISTORIES = 2**MAX_ORDER
_INPUTS = "the source's symbols", "the channel's inputs"


class Input(NamedTuple):
    """A chain whose edges each carry one of a channel's input symbols."""

    tails: Indices
    symbols: Indices
    heads: Indices
    probabilities: Array
    names: Sequence[Hashable]  # of the states

    def recurrent(self) -> "Input":
        states = closed_class(self.tails, self.heads, self.names)
        kept = np.isin(self.tails, states)
        tails, heads = (states.searchsorted(ends[kept]) for ends in (self.tails, self.heads))
        names = [self.names[state] for state in states]
        return Input(tails, self.symbols[kept], heads, self.probabilities[kept], names)

    def model(self) -> Model:
        """The input alone, as a hidden Markov model."""
        emissions = Emissions.of_matrix(np.eye(self.symbols.max() + 1)[self.symbols])
        return on_edges((self.tails, self.heads), self.probabilities, emissions, self.names)


def input_of(source: Any, inputs: Labels) -> Input:
    """The recurrent part of a source, for a channel with these inputs."""
    if source is None:
        return markov_input(np.full((1, len(inputs)), 1 / len(inputs)))
    if depth(source) == 3 or is_graph(source) or is_from_hmmlearn(source):
        return _hidden_input(model_of(source, None).recurrent(), inputs)
    return markov_input(_markov_law(source, inputs)).recurrent()


def markov_input(law: Array) -> Input:
    """From P(next symbol | history). A history is a row's digits, with the newest last."""
    tails, symbols = np.nonzero(law)
    heads = (tails * law.shape[1] + symbols) % len(law)
    return Input(tails, symbols, heads, law[tails, symbols], range(len(law)))


def _markov_law(source: Any, inputs: Labels) -> Array:
    size, labels = len(inputs), labels_of(source, axis=int(is_data_frame(source)))
    if is_number(source):
        values = transition_matrix(source).astype(float)
    else:
        entries = list(source.values()) if isinstance(source, dict) else source
        values = np.atleast_2d(real_array("source", entries))
    order = round(np.log(max(len(values), 1)) / np.log(max(size, 2)))
    if values.shape != (size**order, size):
        raise ValueError(
            f"source must have {size} columns and a power of {size} rows, got shape {values.shape}"
        )
    at_most("histories", len(values), MAX_HISTORIES)
    rows = labels_of(source) if is_data_frame(source) and order else None
    law = normalised(stochastic_matrix("source", values, None if rows is None else list(rows)))
    if labels is None:
        return law
    if order == 1 and isinstance(labels, range):
        labels = rows or labels  # the columns of a square table follow its rows
    columns = positions(labels, inputs, _INPUTS)
    symbols = [list(labels)[column] for column in columns]
    if rows is None or isinstance(rows, range):  # in the order of the columns
        rows = list(product(labels, repeat=order))
    histories = list(product(symbols, repeat=order))
    return law[positions(rows, histories, ("the source's rows", "its histories"))][:, columns]


def _hidden_input(model: Model, inputs: Labels) -> Input:
    rows, symbols = model.emissions
    if not isinstance(rows, np.ndarray):
        raise TypeError("source must emit the channel's inputs, and has distributions as outputs")
    size, places, theirs = united(symbols, inputs, _INPUTS)
    if size > len(inputs):
        raise ValueError(f"source has {size} symbols, but channel has {len(inputs)} inputs")
    tails, branches = np.nonzero(model.branching)
    masses = model.branching[tails, branches, None] * normalised(rows)[branches]
    edges, columns = np.nonzero(masses)
    carried, heads = np.argsort(theirs)[places][columns], model.targets[branches[edges]]
    return Input(tails[edges], carried, heads, masses[edges, columns], model.names)


@dataclass(frozen=True)
class RunLength:
    """The constraint that `run_length` returns: from `d` to `k` zeros between ones."""

    d: int
    k: int | None

    def __post_init__(self) -> None:
        whole_number("d", self.d, 0, MAX_ORDER)
        if self.k is not None:
            whole_number("k", self.k, self.d, MAX_ORDER)

    @property
    def memory(self) -> int:
        """The least order of a Markov input that can keep to the constraint and use all of it."""
        return int(self.d if self.k is None else self.k)

    def allowed(self, order: int) -> NDArray[np.bool_]:
        """Whether 0 and whether 1 may follow each history of `order` inputs."""
        histories = np.arange(2**order) | 2**order
        zeros = np.log2(histories & -histories)  # at the end of the history
        return np.column_stack([zeros < (np.inf if self.k is None else self.k), zeros >= self.d])


def run_length(d: int, k: int | None = None) -> RunLength:
    """The (d, k) run-length constraint on a binary input, for `best_markov_input`.

    Parameters
    ----------
    d : int
        The fewest zeros between two ones. 1 forbids two ones in a row.
    k : int, optional
        The most zeros in a row. There is no limit by default.

    Returns
    -------
    RunLength
    """
    return RunLength(d, k)
