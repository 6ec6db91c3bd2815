"""Channels with memory."""

from collections.abc import Hashable, Mapping, Sequence, Sized
from typing import Any, NamedTuple

import numpy as np

from entropy._channel.distributions import gaussian
from entropy._channel.emissions import SIGNS, Emissions, emissions_of, is_signed
from entropy._channel.named import amplitude
from entropy._core.checks import (
    MAX_STATES,
    Array,
    Indices,
    Number,
    at_most,
    depth,
    normalised,
    real_array,
    stochastic_matrix,
    with_complement,
)
from entropy._core.labels import Labels, labels_of

MAX_INPUTS = 512
MAX_TAPS = 64


class Branches(NamedTuple):
    """The moves that a channel can make."""

    tails: Indices
    inputs: Indices
    heads: Indices
    probabilities: Array  # given the state and the input
    emissions: Emissions


class FiniteStateChannel:
    """A channel with a hidden state, which may depend on the input.

    Parameters
    ----------
    law : array_like
        law[state, input, output, next_state] = P(output, next state | state, input). If `outputs`
        is given, it is law[state, input, next_state] = P(next state | state, input) instead.
    outputs : nested lists, optional
        outputs[state][input] is the law of the output: a scipy.stats distribution, or a row of
        probabilities. This is how to give continuous outputs.
    states, inputs : sequence, optional
        Labels for them; 0, 1, ... by default.

    Examples
    --------
    A channel that delays its input by one step:

    >>> from entropy import information_rate
    >>> law = np.zeros((2, 2, 2, 2))
    >>> for state, x in np.ndindex(2, 2):
    ...     law[state, x, state, x] = 1
    >>> information_rate(FiniteStateChannel(law)).value
    1.0
    """

    def __init__(
        self,
        law: Any,
        outputs: Any = None,
        *,
        states: Sequence[Hashable] | None = None,
        inputs: Labels | None = None,
    ) -> None:
        values = _checked_law(law, has_outputs=outputs is None)
        self.states = _labels("states", states, len(values))
        self.inputs = _labels("inputs", inputs, values.shape[1])
        pairs = [(state, x) for state in self.states for x in self.inputs]
        names = [f"(state {state!r}, input {x!r})" for state, x in pairs]
        rows = normalised(stochastic_matrix("law", values.reshape(len(pairs), -1), names))
        values = rows.reshape(values.shape)
        moves = values.sum(axis=2) if outputs is None else values
        tails, symbols, heads = where = np.nonzero(moves)
        if outputs is None:
            emissions = Emissions.of_matrix(normalised(values[tails, symbols, :, heads]))
        else:
            by_pair = emissions_of(self._flattened(outputs), pairs, "(state, input) pair")
            emissions = by_pair.chosen(tails * len(self.inputs) + symbols)
        self._branches = Branches(tails, symbols, heads, moves[where], emissions)

    def _flattened(self, outputs: Any) -> list[Any]:
        sizes = [len(row) if isinstance(row, Sized) else None for row in outputs]
        if sizes != [len(self.inputs)] * len(self.states):
            raise ValueError(
                f"outputs must hold a list for each of {len(self.states)} states, with an entry "
                f"for each of {len(self.inputs)} inputs"
            )
        return [entry for row in outputs for entry in row]

    def __repr__(self) -> str:
        return f"<FiniteStateChannel: {len(self.states)} states, {len(self.inputs)} inputs>"


def _checked_law(law: Any, has_outputs: bool) -> Array:
    values = real_array("law", law)
    axes = ["state", "input", *["output"] * has_outputs, "next_state"]
    if values.ndim != len(axes) or values.shape[0] != values.shape[-1] or not values.size:
        raise ValueError(f"law must have the axes [{', '.join(axes)}], got shape {values.shape}")
    at_most("states", len(values), MAX_STATES)
    at_most("inputs", values.shape[1], MAX_INPUTS)
    return values


def _labels(name: str, given: Any, count: int) -> Any:
    if given is None:
        return range(count)
    labels = given if isinstance(given, range) else list(given)
    if not len(labels) == len(set(labels)) == count:
        raise ValueError(f"{name} must be {count} distinct labels, got {given!r}")
    return labels


def branches_of(channel: Any) -> tuple[Branches, Sequence[Hashable], Labels]:
    """The branches, states and inputs of a finite-state channel, its law, or a memoryless one."""
    if depth(channel) == 4:
        channel = FiniteStateChannel(channel)
    if isinstance(channel, FiniteStateChannel):
        return channel._branches, channel.states, channel.inputs
    if isinstance(channel, str) or not isinstance(channel, Sized) or not len(channel):
        raise TypeError(
            "channel must be a FiniteStateChannel, or a matrix or list of distributions with a row "
            f"per input; got {type(channel).__name__}"
        )
    at_most("inputs", len(channel), MAX_INPUTS)
    inputs = labels_of(channel) or range(len(channel))
    if is_signed(channel):
        inputs = SIGNS
    elif isinstance(channel, Mapping) and set(channel) == set(range(len(channel))):
        inputs = list(range(len(channel)))
    emissions, state = emissions_of(channel, inputs, "input"), np.zeros(len(inputs), np.intp)
    branches = Branches(state, np.arange(len(inputs)), state, np.ones(len(inputs)), emissions)
    return branches, range(1), inputs


def ising_channel() -> FiniteStateChannel:
    """The Ising channel: the output is the input or the one before it, with equal chances.

    Its state is the last input.
    """
    law = np.zeros((2, 2, 2, 2))
    for state, x in np.ndindex(2, 2):
        for output in (state, x):
            law[state, x, output, x] += 1 / 2
    return FiniteStateChannel(law)


def trapdoor_channel() -> FiniteStateChannel:
    """Blackwell's trapdoor channel: the input joins a ball in a box, and either one falls out.

    Its state is the ball that stays.
    """
    law = np.zeros((2, 2, 2, 2))
    for state, x in np.ndindex(2, 2):
        for output, stays in ((state, x), (x, state)):
            law[state, x, output, stays] += 1 / 2
    return FiniteStateChannel(law)


def gilbert_elliott_channel(
    to_bad: Number, to_good: Number, error_good: Number, error_bad: Number
) -> FiniteStateChannel:
    """A binary channel whose error probability follows a hidden two-state chain.

    Parameters
    ----------
    to_bad, to_good : float
        The probabilities of leaving the good state and the bad state.
    error_good, error_bad : float
        The crossover probability in each state.
    """
    moves = [with_complement("to_bad", to_bad)[::-1], with_complement("to_good", to_good)]
    errors = [with_complement("error_good", error_good), with_complement("error_bad", error_bad)]
    outputs = [[(right, wrong), (wrong, right)] for wrong, right in errors]
    return FiniteStateChannel([[row, row] for row in moves], outputs, states=("good", "bad"))


def isi_channel(taps: Any, snr_db: Number, alphabet: Any = SIGNS) -> FiniteStateChannel:
    """Intersymbol interference: Y[t] = sqrt(snr) sum_k taps[k] X[t - k] + N(0, 1).

    The taps are scaled to unit energy and the alphabet to unit mean square, so that one tap gives
    `awgn`, and `snr_db` is the received SNR of independent, equally likely, zero-mean symbols.

    Parameters
    ----------
    taps : array_like of float
        [1, -1] is the dicode channel.
    snr_db : float
    alphabet : array_like of float
        The real input symbols. Input 0 is the first of them.
    """
    response = amplitude(snr_db) * np.trim_zeros(_unit_vector("taps", taps))
    symbols = _unit_vector("alphabet", alphabet) * np.sqrt(np.size(alphabet))
    size = len(symbols)
    if len(np.unique(symbols)) < max(size, 2):
        raise ValueError("alphabet must hold two or more distinct symbols")
    at_most("taps", len(response), MAX_TAPS)
    states = size ** (len(response) - 1)
    at_most("states (symbols to the power of the memory)", states, MAX_STATES)
    at_most("states times symbols", states * size, MAX_INPUTS)
    windows = np.arange(states * size).reshape(states, size)  # as digits, with the newest last
    means = symbols[windows[..., None] // size ** np.arange(len(response)) % size] @ response
    outputs = [[gaussian(mean) for mean in row] for row in means]
    inputs = np.asarray(alphabet).tolist()
    return FiniteStateChannel(np.eye(states)[windows % states], outputs, inputs=inputs)


def _unit_vector(name: str, values: Any) -> Array:
    vector = real_array(name, values)
    if vector.ndim != 1 or not np.isfinite(vector).all() or not vector.any():
        raise ValueError(f"{name} must be a list of finite numbers, not all 0")
    vector = vector / abs(vector).max()
    return vector / np.linalg.norm(vector)
