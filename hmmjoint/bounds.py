"""Genie-aided receivers. Each is told part of the truth, so no real receiver can do better.

Where the users' symbols make over 65,536 combinations, a genie is told more, which leaves it a
bound: the channels and symbols of the weakest interferers.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmmjoint._engine import runner
from hmmjoint._engine.budget import KALMAN, MAX_HYPOTHESES
from hmmjoint._engine.observation import Observation, observe, refuse_breaks
from hmmjoint._model.constellation import GAUSSIAN
from hmmjoint._model.frames import Frames, check_frames
from hmmjoint._model.link import Link
from hmmjoint._model.posterior import Posterior
from hmmjoint._receivers import coherent, low_rank
from hmmjoint._receivers.stretches import Piece, in_pieces

__all__ = ["known_channel", "known_symbols"]

Array = NDArray[Any]


def known_symbols(
    frames: Frames, link: Link, *, workers: int | None = None, outliers: str = "erase"
) -> Posterior:
    """Detect each of the desired user's symbols knowing every user's symbols at all other times.

    It knows the channels of `GAUSSIAN` users too. The channel estimate is the Wiener filter's for
    the true fading law, with every symbol known.

    Parameters
    ----------
    frames : Frames
    link : Link
    workers, outliers
        As for `BeliefPropagation`.
    """
    told = _tell(frames, link, workers, outliers)
    refuse_breaks(link, "known_symbols")
    seen, link = told.seen, told.link
    if low_rank.has_finite_state(link.users) and not told.gaussian_channels:
        recipe = runner.Recipe(
            budget=KALMAN, wanted=runner.DETECTION, precision="double", assumed=told.symbols
        )
        fields = runner.run(replace(seen, priors=(None,) * len(link.users)), link, recipe, workers)
        llr, channel = fields["extrinsic_llrs"][0], fields["channels"][0]
        return seen.posterior([llr], [channel], channel_variance=fields["channel_variance"])
    beliefs = _beliefs(told, workers)
    llr = _detect(told, beliefs.other_means, beliefs.other_covariance, workers)
    return seen.posterior([llr], [beliefs.channel], channel_variance=beliefs.variance)


def known_channel(
    frames: Frames, link: Link, *, workers: int | None = None, outliers: str = "erase"
) -> Posterior:
    """Detect each of the desired user's symbols knowing every channel, but no user's data.

    Parameters
    ----------
    frames : Frames
    link : Link
    workers, outliers
        As for `BeliefPropagation`.
    """
    told = _tell(frames, link, workers, outliers)
    return told.seen.posterior([_detect(told, told.channels, None, workers)], [])


class _Told(NamedTuple):
    """The truth about the discrete users in `link`, and about the Gaussian ones."""

    seen: Observation  # less the signals that the genie is told outright
    link: Link
    symbols: tuple[Array, ...]
    channels: list[Array]
    gaussian_channels: list[Array]  # 0 where the symbol is known
    gaussian_symbols: list[Array]


def _tell(frames: Frames, link: Link, workers: int | None, outliers: str) -> _Told:
    check_frames(frames, link)
    seen = observe(frames.received, link, outliers, workers)
    h = [user.channel.reshape(seen.received.shape) for user in frames.users]
    x = [user.symbols.reshape(seen.missing.shape) for user in frames.users]
    gaussian = [k for k, user in enumerate(link.users) if user.constellation is GAUSSIAN]
    summed = _few_enough(link, [k for k in range(len(h)) if k not in gaussian])
    received, unknown = seen.received, []
    for k in sorted({*range(len(h))} - {*summed}):
        is_hidden = link.users[k].data_mask(seen.n_symbols) & (k in gaussian)
        received = received - h[k] * (x[k] * ~is_hidden)[..., None]
        unknown += [h[k] * is_hidden[:, None]] * (k in gaussian)
    return _Told(
        replace(seen, received=received),
        replace(link, users=tuple(link.users[k] for k in summed)),
        tuple(x[k] for k in summed),
        [h[k] for k in summed],
        unknown,
        [x[k] for k in gaussian],
    )


def _few_enough(link: Link, discrete: list[int]) -> list[int]:
    """The strongest users whose symbols can be summed over, after user 0."""
    kept = [0, *sorted(discrete[1:], key=lambda k: -link.users[k].power)]
    while math.prod(len(link.users[k].constellation.points) for k in kept) > MAX_HYPOTHESES:
        kept.pop()
    return kept


def _detect(told: _Told, means: Any, covariance: Array | None, workers: int | None) -> Array:
    noise = np.full(told.seen.n_symbols, told.link.noise_variance)
    return coherent.extrinsic_llrs(
        told.seen, told.link.users, means, covariance, noise, workers, told.gaussian_channels
    )


class _ChannelBeliefs(NamedTuple):
    """About user 0's channel given every sample, and about all given the samples at other times."""

    channel: Array
    variance: Array
    other_means: Array  # (users, frames, symbols, antennas)
    other_covariance: Array  # (frames, symbols, users, users)


def _beliefs(told: _Told, workers: int | None) -> _ChannelBeliefs:
    seen, link, shape = told.seen, told.link, told.seen.received.shape
    n_users = len(link.users)
    found = _ChannelBeliefs(
        np.empty(shape, complex),
        np.empty(shape[:2]),
        np.empty((n_users, *shape), complex),
        np.empty((*shape[:2], n_users, n_users), complex),
    )

    def smooth(piece: Piece) -> None:
        every = np.arange(piece.frames.start, piece.frames.stop)
        for frames in low_rank.batches(link, length, every):
            at, core, inner = (frames, piece.symbols), (frames, piece.core), piece.inner
            y = np.where(seen.missing[at][..., None], np.complex128(0), seen.received[at])
            for h, z in zip(told.gaussian_channels, told.gaussian_symbols, strict=True):
                y -= h[at] * z[at][..., None]
            x = np.stack([own[at] * ~seen.missing[at] for own in told.symbols], axis=1)
            smoother = low_rank.smoother(link, x, np.full(length, link.noise_variance))
            means, covariance = smoother.means(y), smoother.covariance
            found.channel[core] = means[:, 0, inner]
            found.variance[core] = covariance[:, inner, 0, 0].real
            means, covariance = _without_own_sample(means, covariance, x, y, link.noise_variance)
            found.other_means[:, *core] = means[:, :, inner].swapaxes(0, 1)
            found.other_covariance[core] = covariance[:, inner]

    length = low_rank.stretch_length(link.users, seen.n_symbols)
    in_pieces(smooth, shape, workers, length, length // 4)
    return found


def _without_own_sample(
    means: Array, covariance: Array, x: Array, y: Array, noise: float
) -> tuple[Array, Array]:
    """Undo a Kalman update at each time. The axes are frame, user k or l, time and antenna."""
    cross = np.einsum("ftkl,flt->ftk", covariance, x.conj())
    gain = cross / (noise - np.einsum("fkt,ftk->ft", x, cross).real)[..., None]
    residual = y - np.einsum("fkt,fkta->fta", x, means)
    return (
        means - np.einsum("ftk,fta->fkta", gain, residual),
        covariance + np.einsum("ftk,ftl->ftkl", gain, cross.conj()),
    )
