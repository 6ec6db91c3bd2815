"""Where a fit starts: estimates from means and autocorrelations, which need no receiver."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmmjoint._engine.observation import Flags, Observation, Samples, without_front_end
from hmmjoint._model.fading import Fading, GaussMarkov, Jakes
from hmmjoint._model.link import Link
from hmmjoint._model.user import User

_FALSE_ALARM = 1e-4
_UNEQUAL = 1.5  # the ratio of two antennas' powers
_FLOAT_ERROR = 1e-5  # of a typical sample: values that are closer count as one
_LONGEST_LAG, _FREQUENCIES = 128, 4096
_LAWS = (
    *(GaussMarkov(1 - decay) for decay in np.geomspace(3e-4, 0.3, 13).tolist()),
    *(Jakes(doppler) for doppler in np.geomspace(0.002, 0.1, 15).tolist()),
)
_AS_GOOD = 0.9  # of the best match: an alias, which only the data symbols can tell from it
_MOST_ALIASES, _SAME_TURN = 8, 0.005
_CLEAR = 8.0  # times 1 / sqrt(symbols)
_NEAR_LAGS = range(2, 10)  # a smoother ties the residuals at lag 1
_TINY = 1e-300
_BLIND_LAGS, _BLIND_TAPER = np.arange(1, 25), 0.9  # the latter from lag to lag


def mean_power(samples: Samples) -> NDArray[np.float64]:
    """On each antenna, over the samples that are not 0."""
    return np.square(abs(samples)).sum(axis=(0, 1)) / max(samples.any(axis=-1).sum(), 1)


def dc_offset(samples: Samples, link: Link) -> tuple[complex, ...]:
    """The mean where no user sends a known symbol, if chance can't explain it."""
    from scipy.special import gammainccinv

    known = [user.known_symbols(samples.shape[1]) for user in link.users]
    data = samples[:, ~np.any(known, axis=0)]
    data = data[data.any(axis=-1)]
    if len(data) < 2:
        return ()
    mean, variance = data.mean(axis=0), data.var(axis=0)
    scores = len(data) * abs(mean) ** 2 / (variance + 1e-16 * abs(mean) ** 2 + _TINY)
    # A still BPSK signal lies along one axis, where its mean varies twice as much.
    return tuple(mean) if scores.mean() > 2 * gammainccinv(0.5, _FALSE_ALARM) else ()


def antenna_gains(samples: Samples) -> tuple[float, ...]:
    """The gains that level the antennas' powers, if those differ much."""
    powers = mean_power(samples)
    if powers.max() < _UNEQUAL * powers.min():
        return ()
    return tuple(np.sqrt(powers / np.exp(np.log(powers).mean())))


def rounding_noise(samples: Samples, user: User) -> float:
    """The variance that a quantiser has added, from the least gap between the samples' values.

    The likelihood of values that repeat has no bound, so a fit must not go below it.
    """
    present = samples[samples.any(axis=-1)]
    symbols = {*user.constellation.points, *user.known_symbols(samples.shape[1])} - {0}
    if len(np.unique(present, axis=0)) <= len(symbols):  # the user's own, without noise
        return 0.0
    gaps = np.diff(np.sort([present.real, present.imag], axis=1), axis=1)
    steps = gaps[gaps > _FLOAT_ERROR * np.median(abs(present))]
    return float(steps.min()) ** 2 / 6 if len(steps) else 0.0


class PilotFit(NamedTuple):
    """The desired user, as the autocorrelation of its known symbols shows it."""

    power: float
    fading: Fading
    offsets: list[float]  # those that fit about as well as any, the least first


def fit_pilots(samples: Samples, user: User) -> PilotFit:
    """Weighted least squares, over a grid of laws and frequency offsets.

    Noise and interference add to lag 0 alone, which is left out.
    """
    known = user.known_symbols(samples.shape[1])
    sums = _lagged_sums(samples * known.conj()[:, None])
    counts = _lagged_sums(samples.any(axis=-1, keepdims=True) * abs(known[:, None]) ** 2).real
    (lags,) = np.nonzero(counts[1:] > 1e-6 * counts[0])
    if not len(lags):
        return PilotFit(0.0, GaussMarkov(0.99), [])
    lags = lags[lags < max(_LONGEST_LAG, 4 * lags[0])] + 1
    shapes = np.array([law.autocorrelation(lags).real for law in _LAWS])
    weighted = shapes / lags  # the short lags tell the most, and are the least noisy
    series = np.zeros((len(_LAWS), max(_FREQUENCIES, 8 * lags[-1])), complex)
    series[:, lags] = weighted * sums[lags]
    matches = np.fft.fft(series).real
    energies = (weighted * shapes) @ counts[lags] * samples.shape[-1] + _TINY
    scores = matches / np.sqrt(energies)[:, None]
    law, peak = np.unravel_index(scores.argmax(), scores.shape)
    power = float(matches[law, peak] / energies[law])
    return PilotFit(power, _LAWS[law], _peaks(scores[law], user.constellation.rotations))


def is_clear(share: float, n_symbols: int) -> bool:
    """Whether chance could not have given `fit_pilots` this share of the power."""
    return share > _CLEAR / math.sqrt(n_symbols)


def _lagged_sums(x: NDArray[Any]) -> NDArray[np.complex128]:
    """The sum of x[t + lag] x[t]* over frames, times and antennas."""
    n = x.shape[1]
    return np.fft.ifft(np.square(abs(np.fft.fft(x, 2 * n, axis=1))).sum(axis=(0, 2)))[:n]


def _is_peak(spectrum: NDArray[np.float64]) -> Flags:
    return (spectrum >= np.roll(spectrum, 1)) & (spectrum >= np.roll(spectrum, -1))


def _peaks(scores: NDArray[np.float64], rotations: int) -> list[float]:
    """Of offsets that differ by a rotation of the constellation per symbol, keep the least."""
    frequencies = np.fft.fftfreq(len(scores))[
        _is_peak(scores) & (scores >= _AS_GOOD * scores.max())
    ]
    peaks: list[float] = []
    for f in sorted(frequencies.tolist(), key=abs):
        if all(abs(math.remainder((f - other) * rotations, 1)) > _SAME_TURN for other in peaks):
            peaks.append(f)
    return peaks[:_MOST_ALIASES]


def blind_offsets(signal: Samples, rotations: int, n_users: int) -> list[float]:
    """The likeliest frequency offsets of so many users, from the sum of their h x.

    Two samples' product combines the antennas. Raising its phase to the constellation's order of
    symmetry removes x, and leaves a peak.
    """
    products = (np.vecdot(signal[:, :-lag], signal[:, lag:]) for lag in _BLIND_LAGS)
    sums = np.array([np.sum(abs(z) * np.sign(z) ** rotations) for z in products])
    spectrum = np.fft.fft([0, *sums * _BLIND_TAPER**_BLIND_LAGS], _FREQUENCIES).real
    highest = np.argsort(np.where(_is_peak(spectrum), -spectrum, np.inf))[:n_users]
    return (np.fft.fftfreq(_FREQUENCIES)[highest] / (rotations or math.inf)).tolist()


def mean_offset(channel: Samples) -> float:
    """The centre of a channel's spectrum, in cycles per symbol."""
    return float(np.angle(np.vdot(channel[:, :-1], channel[:, 1:]))) / (2 * math.pi)


def reflections(channel: Samples, offset: float) -> list[float]:
    """The first two of a channel's autoregression, less its frequency offset, by Burg's method."""
    turns = np.exp(-2j * np.pi * offset * np.arange(channel.shape[1]))
    forward = backward = channel * turns[:, None]
    found = []
    for _ in range(2):
        forward, backward = forward[:, 1:], backward[:, :-1]
        energy = np.vdot(forward, forward).real + np.vdot(backward, backward).real
        found.append(k := float(2 * np.vdot(backward, forward).real / (energy + _TINY)))
        forward, backward = forward - k * backward, backward - k * forward
    return found


def symbol_kurtosis(signal: Samples) -> float:
    """E|x|^4 of one user's h x: 1 for PSK, about 1.35 for QAM and 2 for Gaussian symbols.

    Neighbours share h but not x, so their product takes the fading out.
    """
    powers = np.square(abs(signal)).sum(axis=-1)
    return float(np.sum(powers**2) / max(np.sum(powers[:, 1:] * powers[:, :-1]), _TINY))


def rician_k_db(signal: Samples) -> float:
    """From how little one user's |h| varies: E|h|^4 / (E|h|^2)^2 = 2 - (K / (1 + K))^2."""
    powers = np.square(abs(signal))
    products = powers[:, 1:] * powers[:, :-1]  # of neighbours, whose symbols are independent
    if not products.any():
        return -math.inf
    moment = float(np.mean(products[products > 0]) / np.mean(powers[powers > 0]) ** 2)
    direct = math.sqrt(min(max(2 - moment, 1e-6), 0.99))
    return 10 * math.log10(direct / (1 - direct))


def persistence(residual: Samples) -> float:
    """How much a residual's size and direction last over the next few symbols.

    A user that the link lacks raises it above that of noise.
    """
    overlap = sum(abs(np.vecdot(residual[:, :-n], residual[:, n:])).sum() for n in _NEAR_LAGS)
    return float(overlap / max(np.square(abs(residual)).sum(), _TINY))


def with_front_end(link: Link, seen: Observation, held: frozenset[str]) -> Link:
    """The link with the DC offset and gains that the moments show, but for those that are held."""
    samples = seen.heard()
    if "dc_offset" not in held:
        link = replace(link, dc_offset=dc_offset(samples, link))
    if "antenna_gains" not in held:
        centred = without_front_end(samples, replace(link, antenna_gains=()))
        link = replace(link, antenna_gains=antenna_gains(centred))
    return link
