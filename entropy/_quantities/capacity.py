"""Information rates of two channels with memory, as entropy rates."""

from dataclasses import fields
from typing import Any

import numpy as np

from entropy._channel.distributions import gaussian
from entropy._channel.named import amplitude
from entropy._core.checks import (
    MAX_STATES,
    Array,
    Number,
    at_most,
    is_number,
    real_array,
    with_complement,
)
from entropy._core.information import NATS_PER
from entropy._core.result import InformationRate, Rate
from entropy._model.model import Model, on_states, transition_matrix
from entropy._quantities.rate import Options, solve

MAX_BRANCHES = 2 * MAX_STATES


def _information_rate(value: float, rate: Rate, sign: int) -> InformationRate:
    """`value`, which is a known constant plus `sign` times the entropy rate."""
    lower, upper = sorted(value + sign * (end - rate.value) for end in (rate.lower, rate.upper))
    shared = {field.name: getattr(rate, field.name) for field in fields(InformationRate)}
    shared.update(value=max(value, 0.0), lower=max(lower, 0.0), upper=upper)
    return InformationRate(**shared)


def _options(keywords: dict[str, Any]) -> Options:
    if keywords.get("digits") is not None:
        raise ValueError("digits applies to entropy.rate only")
    return Options(**keywords)


def gilbert_elliott_capacity(
    to_bad: Number, to_good: Number, error_good: Number, error_bad: Number, **options: Any
) -> InformationRate:
    """The capacity of a binary channel whose error probability follows a hidden two-state chain.

    It is one bit less the entropy rate of the errors.

    Parameters
    ----------
    to_bad, to_good : float
        The probabilities of leaving the good state and the bad state.
    error_good, error_bad : float
        The crossover probability in each state.
    **options
        `tolerance` and `unit`, as for `rate`.

    Examples
    --------
    >>> capacity = gilbert_elliott_capacity(0.01, 0.1, error_good=0.01, error_bad=0.3)
    >>> round(capacity.value, 10), capacity.guarantee
    (0.8045441578, 'residual')
    """
    transition = [with_complement("to_bad", to_bad)[::-1], with_complement("to_good", to_good)]
    emission = [with_complement("error_good", error_good), with_complement("error_bad", error_bad)]
    errors = solve(on_states(transition, emission, ("good", "bad")), _options(options))
    return _information_rate(NATS_PER["bits"] / NATS_PER[errors.unit] - errors.value, errors, -1)


def isi_information_rate(
    taps: Any, snr_db: Number, *, source: Any = None, alphabet: Any = (1, -1), **options: Any
) -> InformationRate:
    """The rate of I(X; Y) for Y[t] = sqrt(snr) sum_k taps[k] X[t - k] + N(0, 1).

    The taps are scaled to unit energy and the alphabet to unit mean square, so that one tap gives
    `awgn`, and `snr_db` is the received SNR of independent, equally likely, zero-mean symbols.

    Parameters
    ----------
    taps : array_like of float
    snr_db : float
    source : optional
        The law of the input, independent and uniform by default. Give a probability for each
        symbol, a flip probability, or a matrix with a column per symbol and a row for each history
        of k symbols, in lexicographic order with the oldest symbol first.
    alphabet : array_like of float
        The real input symbols.
    **options
        `tolerance`, `unit`, `rng`, `effort` and `progress`, as for `rate`.

    Examples
    --------
    >>> round(isi_information_rate([1, -1], snr_db=0).value, 10)  # the dicode channel
    0.4433417341
    """
    response = np.trim_zeros(_unit_vector("taps", taps))
    symbols = _unit_vector("alphabet", alphabet) * np.sqrt(np.size(alphabet))
    if len(np.unique(symbols)) < max(len(symbols), 2):
        raise ValueError("alphabet must hold two or more distinct symbols")
    model = _isi_model(amplitude(snr_db) * response, symbols, _input_law(source, len(symbols)))
    outputs = solve(model, _options(options))
    return _information_rate(outputs.mutual_information, outputs, 1)


def _unit_vector(name: str, values: Any) -> Array:
    vector = real_array(name, values)
    if vector.ndim != 1 or not np.isfinite(vector).all() or not vector.any():
        raise ValueError(f"{name} must be a list of finite numbers, not all 0")
    vector = vector / abs(vector).max()
    return vector / np.linalg.norm(vector)


def _input_law(source: Any, size: int) -> Array:
    """P(next symbol | history), with a row per history."""
    if source is None:
        return np.full((1, size), 1 / size)
    rows = source if is_number(source) else np.atleast_2d(real_array("source", source))
    law = transition_matrix(rows).astype(float)
    if law.shape[1] != size or len(law) not in [size**order for order in range(9)]:
        raise ValueError(
            f"source must have {size} columns and a power of {size} rows, got shape {law.shape}"
        )
    return law


def _isi_model(response: Array, symbols: Array, law: Array) -> Model:
    """A state is the recent symbols and a branch adds one more, as digits with the newest last."""
    size = len(symbols)
    at_most("taps", len(response), 64)
    states = max(size ** (len(response) - 1), len(law))
    at_most("states (symbols to the power of the memory)", states, MAX_STATES)
    at_most("states times symbols", states * size, MAX_BRANCHES)
    branches = np.arange(states * size)
    tails, newest = np.divmod(branches, size)
    branching = np.zeros((states, len(branches)))
    branching[tails, branches] = law[tails % len(law), newest]
    means = symbols[branches[:, None] // size ** np.arange(len(response)) % size] @ response
    return Model(branching, branches % states, [gaussian(mean) for mean in means], range(states))
