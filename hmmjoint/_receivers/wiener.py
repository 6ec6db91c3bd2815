"""The linear least-squares estimate of the desired user's channel, from its pilots."""

import functools
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmmjoint._engine import runner
from hmmjoint._engine.budget import KALMAN
from hmmjoint._engine.observation import Observation
from hmmjoint._model.constellation import BPSK
from hmmjoint._model.link import Link
from hmmjoint._model.user import SILENT, User
from hmmjoint._receivers import low_rank
from hmmjoint._receivers.stretches import Piece, in_pieces

Array = NDArray[Any]


class ChannelEstimate(NamedTuple):
    channel: Array  # (frames, symbols, antennas)
    variance: Array  # of its error, (frames, symbols)


def white_noise(link: Link, n_symbols: int) -> Array:
    """N0 plus the power of all users but the desired one, at each symbol."""
    noise = np.full(n_symbols, link.noise_variance)
    for user in link.users[1:]:
        noise += user.power * (abs(user.known_symbols(n_symbols)) ** 2 + user.data_mask(n_symbols))
    return noise


def from_pilots(seen: Observation, link: Link, workers: int | None) -> ChannelEstimate:
    """Other users' data is white noise. Their pilots, where they meet these, are not."""
    n = seen.n_symbols
    is_pilot = link.desired.known_symbols(n) != 0
    noise = np.full(n, link.noise_variance)
    tracked = [_pilots_only(link.desired)]
    for user in link.users[1:]:
        noise += user.power * user.data_mask(n)
        if user.known_symbols(n)[is_pilot].any():
            tracked.append(_pilots_only(user))
    link = Link(users=tracked, noise_variance=link.noise_variance, antennas=link.antennas)
    if low_rank.has_finite_state(tracked):
        return _by_kalman(seen, link, is_pilot, noise, workers)
    return _by_low_rank(seen, link, is_pilot, noise, workers)


@functools.lru_cache(maxsize=64)
def _pilots_only(user: User) -> User:
    pilots = tuple(slot or SILENT for slot in user.pilots or (0,))
    return replace(user, constellation=BPSK, pilots=pilots)


def _by_kalman(
    seen: Observation, link: Link, is_pilot: Array, noise: Array, workers: int | None
) -> ChannelEstimate:
    recipe = runner.Recipe(
        budget=KALMAN,
        wanted=frozenset({"channels", "channel_variance"}),
        precision="double",
        assumed=(np.broadcast_to(link.desired.known_symbols(seen.n_symbols), seen.missing.shape),),
        extra_noise=np.broadcast_to(noise - link.noise_variance, seen.missing.shape),
    )
    pilots = replace(seen, missing=seen.missing | ~is_pilot, priors=(None,) * len(link.users))
    fields = runner.run(pilots, link, recipe, workers)
    return ChannelEstimate(fields["channels"][0], fields["channel_variance"])


def _by_low_rank(
    seen: Observation, link: Link, is_pilot: Array, noise: Array, workers: int | None
) -> ChannelEstimate:
    found = ChannelEstimate(np.empty(seen.received.shape, complex), np.empty(seen.missing.shape))
    symbols = np.array([user.known_symbols(seen.n_symbols) * is_pilot for user in link.users])

    def estimate(piece: Piece) -> None:
        at, core = (piece.frames, piece.symbols), (piece.frames, piece.core)
        lost, sent = seen.missing[at] & is_pilot[piece.symbols], symbols[:, piece.symbols]
        y = np.where(seen.missing[at][..., None], np.complex128(0), seen.received[at])

        def apply(smoother: low_rank.Smoother, frames: Any) -> None:
            found.channel[core][frames] = smoother.means(y[frames])[:, 0, piece.inner]
            found.variance[core][frames] = smoother.covariance[:, piece.inner, 0, 0].real

        apply(_shared(link, sent.tobytes(), noise[piece.symbols].tobytes()), slice(None))
        for frames in low_rank.batches(link, y.shape[1], np.flatnonzero(lost.any(axis=1))):
            heard = sent * ~lost[frames, None]
            apply(low_rank.smoother(link, heard, noise[piece.symbols]), frames)

    length = low_rank.stretch_length(link.users, seen.n_symbols)
    in_pieces(estimate, seen.received.shape, workers, length, length // 4, link.period)
    return found


@functools.lru_cache(maxsize=8)
def _shared(link: Link, symbols: bytes, noise: bytes) -> low_rank.Smoother:
    """For every frame, and every like stretch of a long one, that has lost no pilot."""
    sent = np.frombuffer(symbols, complex).reshape(1, len(link.users), -1)
    return low_rank.smoother(link, sent, np.frombuffer(noise))
