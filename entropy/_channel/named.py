"""The named channels. Each is a plain emission matrix or list of distributions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from entropy._channel.distributions import GaussianMixture, gaussian
from entropy._core.checks import Number, real_number, with_complement

NOISELESS_DB = 200.0  # no rate changes above this, and the amplitude stays finite


def bsc(p: Number) -> NDArray[Any]:
    """The binary symmetric channel with crossover probability `p`.

    Returns
    -------
    ndarray, shape (2, 2)

    Examples
    --------
    >>> bsc(0.8).tolist()
    [[0.2, 0.8], [0.8, 0.2]]
    """
    wrong, right = with_complement("the crossover probability p", p)
    return np.array([[right, wrong], [wrong, right]])


def bec(p: Number) -> NDArray[Any]:
    """The binary erasure channel with erasure probability `p`.

    Returns
    -------
    ndarray, shape (2, 3)
        The middle output is the erasure.
    """
    erased, kept = with_complement("the erasure probability p", p)
    return np.array([[kept, erased, 0], [0, erased, kept]])


def z_channel(p: Number) -> NDArray[Any]:
    """The Z channel: state 0 arrives intact, and state 1 is read as 0 with probability `p`.

    Returns
    -------
    ndarray, shape (2, 2)
    """
    wrong, right = with_complement("the crossover probability p", p)
    return np.array([[1, 0], [wrong, right]])


def awgn(snr_db: Number) -> list[GaussianMixture]:
    """The real Gaussian channel Y = sqrt(snr) X + N(0, 1), where state 0 is X = +1.

    Parameters
    ----------
    snr_db : float
        This SNR is 3 dB above Es/N0.

    Returns
    -------
    list of GaussianMixture
        The density of the output in each state.
    """
    return [gaussian(amplitude(snr_db)), gaussian(-amplitude(snr_db))]


def amplitude(snr_db: Number) -> float:
    return 10 ** (min(real_number("snr_db", snr_db), NOISELESS_DB) / 20)
