"""The Gaussian posterior of channels whose symbols are known, for fading with no finite state.

Over a stretch of a frame each user's channel is B c, where B B^H is its covariance and the entries
of c are independent. Jakes fading is band-limited, so its B has few columns.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmmjoint._model.fading import Fading, Jakes, Rician, scatter_of
from hmmjoint._model.link import Link
from hmmjoint._model.user import User

Array = NDArray[Any]

_NEGLIGIBLE = 1e-8  # an eigenvalue of the covariance, against the noise
_NUMBERS_AT_ONCE = 2**15
_WHOLE_FRAME = 1024  # symbols
_DOPPLER_CYCLES = 32
_SHORTEST, _LONGEST, _LONGEST_ON_A_PREAMBLE = 2**8, 2**13, 2**17  # of a stretch


class Smoother(NamedTuple):
    """The posterior's dependence on the samples. Frames are the first axis, of size 1 if shared."""

    analysis: Array  # from samples to whitened coefficients, (frames, rank, symbols)
    synthesis: Array  # from those to the channels, (frames, users, symbols, rank)
    covariance: Array  # of the channels' errors, (frames, symbols, users, users)

    def means(self, received: Array) -> Array:
        """E[h | y], (frames, users, symbols, antennas). Samples must be finite."""
        return self.synthesis @ (self.analysis @ received)[:, None]


def has_finite_state(users: Sequence[User]) -> bool:
    """Whether a Kalman smoother is exact for these users."""
    return not any(isinstance(scatter_of(user.fading), Jakes) for user in users)


def stretch_length(users: Sequence[User], n_symbols: int) -> int:
    """An ordinary frame is taken whole, and a long one some Doppler cycles at a time."""
    laws = [scatter_of(user.fading) for user in users]
    fastest = max(law.doppler if isinstance(law, Jakes) else 0.5 for law in laws)
    longest = _LONGEST if any(users[0].pilots) else _LONGEST_ON_A_PREAMBLE
    length = int(np.clip(_DOPPLER_CYCLES / max(fastest, 1e-9), _SHORTEST, longest))
    return n_symbols if n_symbols <= max(length, _WHOLE_FRAME) else length


def batches(link: Link, length: int, frames: Array) -> list[Array]:
    """These frames, in groups whose smoothers stay in the cache."""
    rank = sum(basis.shape[1] for basis in _bases(link, length))
    step = max(1, _NUMBERS_AT_ONCE // (rank * length))
    return [frames[i : i + step] for i in range(0, len(frames), step)]


def smoother(link: Link, symbols: Array, noise: Array) -> Smoother:
    """For `symbols[frame, user, t]`, all 0 at a sample that is left out, in white `noise[t]`."""
    bases = _bases(link, len(noise))
    heard = np.concatenate([symbols[:, k, :, None] * b for k, b in enumerate(bases)], axis=-1)
    weighted = heard.conj().mT / noise
    root = np.linalg.inv(np.linalg.cholesky(weighted @ heard + np.eye(heard.shape[-1])))
    ends = np.cumsum([basis.shape[1] for basis in bases])
    blocks = np.split(root.conj().mT, ends[:-1], axis=1)
    synthesis = np.stack([b @ block for b, block in zip(bases, blocks, strict=True)], axis=1)
    by_time = synthesis.swapaxes(1, 2)
    covariance = np.vecdot(by_time[:, :, None], by_time[:, :, :, None])
    return Smoother(root @ weighted, synthesis, covariance)


@functools.lru_cache(maxsize=8)
def _bases(link: Link, length: int) -> list[Array]:
    bases = []
    for user in link.users:
        vectors, sizes, _ = np.linalg.svd(_factor(user.fading, length), full_matrices=False)
        kept = user.power * sizes**2 >= min(_NEGLIGIBLE * link.noise_variance, user.power)
        turn = np.exp(2j * np.pi * user.frequency_offset * np.arange(length))[:, None]
        bases.append(math.sqrt(user.power) * turn * (vectors * sizes)[:, kept])
    return bases


def _factor(law: Fading, length: int) -> Array:
    """Some B for a law at unit power."""
    from scipy.linalg import toeplitz

    if isinstance(law, Rician):
        share = law.scattered_share
        direct = np.full((length, 1), math.sqrt(1 - share))
        return np.hstack([math.sqrt(share) * _factor(law.scatter, length), direct])
    if isinstance(law, Jakes):  # its rays come in opposite pairs, so real waves serve
        angles = 2 * np.pi * np.outer(np.arange(length), law.rays(length))
        return (np.cos(angles) + np.sin(angles)) / math.sqrt(angles.shape[1])
    values, vectors = np.linalg.eigh(toeplitz(law.autocorrelation(np.arange(length))))
    return vectors * np.sqrt(values.clip(0))
