"""The information rate between a channel's input and its output."""

from typing import Any

import numpy as np

from entropy._channel.emissions import SIGNS
from entropy._channel.finite_state import branches_of, gilbert_elliott_channel, isi_channel
from entropy._channel.quadrature import TimeLimit
from entropy._core.checks import Number
from entropy._core.options import Options, Seed
from entropy._core.result import InformationRate
from entropy._model.cascade import Cascade
from entropy._model.inputs import input_of
from entropy._model.process import Process
from entropy._solvers.automatic import entropy_rate, is_sampled


def information_rate(
    channel: Any,
    source: Any = None,
    *,
    tolerance: float | None = None,
    unit: str = "bits",
    rng: Seed = 0,
    effort: float = 1.0,
    progress: bool | None = None,
) -> InformationRate:
    """The rate of I(input; output) through a channel, with a bracket around it.

    Parameters
    ----------
    channel : FiniteStateChannel, or a memoryless channel
        A memoryless one is given as to `rate`, with a row per input.
    source : optional
        The law of the input, independent and uniform by default. Give a probability for each
        symbol, a flip probability, or a matrix with a column per symbol and a row for each history
        of k symbols, in lexicographic order with the oldest symbol first. A labelled transition
        array or a graph whose outputs are the inputs serves too.
    tolerance, unit, rng, effort, progress
        As for `rate`, where the states are those of the input and the channel together.

    Returns
    -------
    InformationRate

    Examples
    --------
    >>> from entropy import ising_channel
    >>> round(information_rate(ising_channel()), 4)
    0.4508
    """
    options = Options(tolerance=tolerance, unit=unit, rng=rng, effort=effort, progress=progress)
    branches, states, inputs = branches_of(channel)
    cascade = Cascade.of(input_of(source, inputs), branches, states)
    return InformationRate(**information_fields(cascade, options))


def information_fields(cascade: Cascade, options: Options) -> dict[str, Any]:
    """I(X; Y) = H(Y) + H(X) - H(X, Y), as the fields of an `Estimate`."""
    states = len(cascade.model.names)
    process = Process.of(cascade.model, options.table_accuracy(states), TimeLimit.of(options))
    outputs, inputs = process.trellis, cascade.inputs()
    rounding = 2 * (process.allowance - process.table.error)  # of the other two terms
    goal = options.goal(states, process.allowance + rounding)
    if cascade.input_tells_branch:
        information = entropy_rate(outputs, goal).shifted(-outputs.noise_entropy)
    else:
        terms = outputs, inputs, cascade.with_inputs(outputs)
        inexact, sampled = sum(not t.is_unifilar for t in terms), sum(map(is_sampled, terms))
        share = goal.share(of_width=1 / max(inexact, 1), of_budget=1 / max(sampled, 1))
        h_y, h_x, h_xy = (entropy_rate(term, share) for term in terms)
        information = h_y.plus(h_x).minus(h_xy)
    solution = process.allowed_for(information.within(0, inputs.path_entropy))
    solution = solution.widened(rounding, is_proved=True).within(0, np.inf)
    return solution.fields(options.tolerance_for(states), options.unit)


def gilbert_elliott_capacity(
    to_bad: Number, to_good: Number, error_good: Number, error_bad: Number, **options: Any
) -> InformationRate:
    """The capacity of `gilbert_elliott_channel`, which an independent, uniform input reaches.

    Parameters
    ----------
    to_bad, to_good, error_good, error_bad : float
        As for `gilbert_elliott_channel`.
    **options
        `tolerance` and `unit`, as for `rate`.

    Returns
    -------
    InformationRate

    Examples
    --------
    >>> capacity = gilbert_elliott_capacity(0.01, 0.1, error_good=0.01, error_bad=0.3)
    >>> round(capacity.value, 10), capacity.guarantee
    (0.8045441578, 'residual')
    """
    channel = gilbert_elliott_channel(to_bad, to_good, error_good, error_bad)
    return information_rate(channel, **options)


def isi_information_rate(
    taps: Any, snr_db: Number, *, source: Any = None, alphabet: Any = SIGNS, **options: Any
) -> InformationRate:
    """The `information_rate` of `isi_channel`.

    Parameters
    ----------
    taps, snr_db, alphabet
        As for `isi_channel`.
    source, **options
        As for `information_rate`.

    Returns
    -------
    InformationRate

    Examples
    --------
    >>> round(isi_information_rate([1, -1], snr_db=0).value, 10)  # the dicode channel
    0.4433417341
    """
    return information_rate(isi_channel(taps, snr_db, alphabet), source, **options)
