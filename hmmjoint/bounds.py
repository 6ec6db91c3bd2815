"""Genie-aided receivers. Each is told part of the truth, so no real receiver can do better."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmmjoint._engine import runner
from hmmjoint._engine.budget import KALMAN
from hmmjoint._engine.observation import observe
from hmmjoint._engine.threads import in_chunks
from hmmjoint._model.frames import Frames, check_frames
from hmmjoint._model.link import Link, User
from hmmjoint._model.posterior import Posterior

__all__ = ["known_channel", "known_symbols"]

Array = NDArray[Any]
_NUMBERS_AT_ONCE = 2**17


def known_symbols(
    frames: Frames, link: Link, *, workers: int | None = None, outliers: str = "erase"
) -> Posterior:
    """Detect each symbol knowing both users' symbols at all other times.

    The channel estimate is the Kalman smoother's, with every symbol known.
    """
    check_frames(frames, link)
    seen = observe(frames.received, link, outliers, workers)
    truth = (frames.symbols, frames.interferer_symbols)
    x, z = (None if s is None else s.reshape(seen.missing.shape) for s in truth)
    recipe = runner.Recipe(
        budget=KALMAN, wanted=runner.DETECTION, precision="double", assumed=(x, z)
    )
    fields = runner.run(seen, link, recipe, workers)
    del fields["log_likelihood"]  # it is conditional on the symbols
    return seen.posterior(**fields)


def known_channel(
    frames: Frames, link: Link, *, workers: int | None = None, outliers: str = "erase"
) -> Posterior:
    """Detect each symbol knowing h and h', but not the interferer's data."""
    check_frames(frames, link)
    seen = observe(frames.received, link, outliers, workers)
    n_frames, n_symbols = seen.missing.shape
    h = frames.channel.reshape(seen.received.shape)
    g = h if frames.interferer_channel is None else frames.interferer_channel.reshape(h.shape)
    times = np.flatnonzero(link.desired.data_mask(n_symbols))
    z = _candidates(link.interferer, n_symbols)[:, times]
    width = link.desired.constellation.bits_per_symbol
    llr = np.empty((n_frames * len(times), width))

    def detect(part: slice) -> None:
        frame, column = np.divmod(np.arange(part.start, part.stop), len(times))
        at = frame, times[column]
        y = np.where(seen.missing[at][:, None], 0, seen.received[at])
        llr[part] = _coherent_llr(link, y, h[at], g[at], z[:, column])
        llr[part][seen.missing[at]] = 0

    in_chunks(detect, len(llr), max(1, _NUMBERS_AT_ONCE // (len(z) << width)), workers)
    return seen.posterior([llr.reshape(n_frames, len(times) * width)], [])


def _candidates(user: User | None, n_symbols: int) -> Array:
    """Equally likely symbols at each time, (candidates, symbols)."""
    if user is None:
        return np.zeros((1, n_symbols))
    points = np.array(user.constellation.points)[:, None]
    return np.where(user.data_mask(n_symbols), points, user.known_symbols(n_symbols))


def _coherent_llr(link: Link, y: Array, h: Array, g: Array, z: Array) -> Array:
    """LLRs from -|y - h x - g z|^2 / N0, expanded so that antennas are summed once."""

    def inner(a: Array, b: Array) -> Array:
        return np.einsum("sa,sa->s", a, b.conj()) / link.noise_variance

    constellation = link.desired.constellation
    x = np.array(constellation.points)[:, None]
    own = 2 * (inner(h, y) * x).real - inner(h, h).real * abs(x) ** 2
    other = 2 * (inner(g, y) * z).real - inner(g, g).real * abs(z) ** 2
    shared = 2 * ((inner(h, g) * x)[:, None] * z.conj()).real
    evidence = own + _log_sum(other - shared, axis=1)
    return np.column_stack(
        [
            _log_sum(evidence[b == 0], 0) - _log_sum(evidence[b == 1], 0)
            for b in constellation.labels.T
        ]
    )


def _log_sum(terms: Array, axis: int) -> Array:
    """SciPy's logsumexp is several times slower on short axes."""
    top = terms.max(axis, keepdims=True)
    return top.squeeze(axis) + np.log(np.exp(terms - top).sum(axis))
