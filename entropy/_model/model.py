"""A hidden Markov model as the user gave it."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from entropy._channel.distributions import is_distribution
from entropy._core.checks import (
    MAX_OUTPUTS,
    MAX_STATES,
    Indices,
    at_most,
    is_number,
    stochastic_matrix,
    with_complement,
)

Emissions = NDArray[Any] | list[Any]  # a matrix, or distributions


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


def on_states(source: Any, channel: Any, names: Sequence[Hashable] | None = None) -> Model:
    """The model of a flip probability or transition matrix, with one emission per state."""
    transition = transition_matrix(source, names)
    states = len(transition)
    if transition.shape != (states, states):
        raise ValueError(f"source must be a square matrix, got shape {transition.shape}")
    if names is None:
        signed = states == 2 and isinstance(channel, Mapping) and set(channel) == {1, -1}
        names = (1, -1) if signed else range(states)
    return Model(transition, np.arange(states), emissions_of(channel, names, "state"), names)


def transition_matrix(source: Any, names: Sequence[Hashable] | None = None) -> NDArray[Any]:
    if is_number(source):
        flip, stay = with_complement("source, the flip probability epsilon,", source)
        return np.array([[stay, flip], [flip, stay]])
    if isinstance(source, str) or not hasattr(source, "__len__"):
        raise TypeError(
            "source must be a flip probability, a transition matrix, a networkx.DiGraph or a "
            f"fitted hmmlearn model; got {type(source).__name__}"
        )
    at_most("states", len(source), MAX_STATES)
    return stochastic_matrix("source", source, names)


def emissions_of(channel: Any, keys: Sequence[Hashable], kind: str) -> Emissions:
    """One emission for each of `keys`, which name the states or the edges."""
    if isinstance(channel, Mapping):
        if missing := [key for key in keys if key not in channel]:
            raise ValueError(f"channel has no entry for {kind} {missing[0]!r}")
        channel = [channel[key] for key in keys]
    if isinstance(channel, str) or not isinstance(channel, Iterable):
        raise TypeError(
            f"channel must be an emission matrix or a list of distributions, one per {kind}; "
            f"got {type(channel).__name__}"
        )
    rows: Any = channel if hasattr(channel, "shape") else list(channel)
    if len(rows) != len(keys):
        raise ValueError(f"channel has {len(rows)} rows but source has {len(keys)} {kind}s")
    if any(map(is_distribution, rows)):
        if not all(map(is_distribution, rows)):
            raise TypeError("channel mixes distributions with other kinds of output")
        return list(rows)
    if all(isinstance(row, Mapping) for row in rows):
        symbols = dict.fromkeys(symbol for row in rows for symbol in row)
        at_most("outputs", len(symbols), MAX_OUTPUTS)
        rows = [[row.get(symbol, 0) for symbol in symbols] for row in rows]
    return stochastic_matrix("channel", rows, keys)
