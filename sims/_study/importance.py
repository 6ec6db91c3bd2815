"""Importance sampling: force the fades in which errors happen, and weight each frame to undo it.

A frame is drawn plainly, and then moved to one of the tilted laws of `fades`: z shrinks at one
time, and the rest of each channel's path follows by its conditional mean. Its weight is the plain
density over that of the whole mixture, so a weighted mean is unbiased for any receiver.
"""

import itertools
import math
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import constants

import hmmjoint as hj
from sims._study.fades import Proposal, proposals
from sims._study.symbol_runs import Array

MAX_WEIGHT = 10.0  # since one frame in this many is left plain
MAX_COMBINATIONS = 4096
_EXPONENTS = (-50.0, 690.0)  # below, a term adds nothing and exp is slow; above, it overflows


def check_applies(link: hj.Link) -> None:
    if any(isinstance(user.fading, hj.Rician) for user in link.users):
        raise ValueError("it forces fades of Gaussian fading, and a line of sight is not Gaussian")
    if link != hj.Link(
        users=link.users, noise_variance=link.noise_variance, antennas=link.antennas
    ):
        raise ValueError("it needs a link with no antenna_gains, dc_offset or break_probability")
    count = math.prod(len(user.constellation.points) or 1 for user in link.users)
    if count > MAX_COMBINATIONS:
        raise ValueError(
            f"the users' symbols have {count:,} combinations; its limit is {MAX_COMBINATIONS:,}"
        )


class FadeSampler:
    """Turns plain frames of a link into weighted ones, with errors of `wanted` users in mind."""

    def __init__(
        self, link: hj.Link, n_symbols: int, wanted: Collection[int], carrier_offset: float
    ) -> None:
        self._link = link
        self._powers = np.array([user.power for user in link.users])
        lags = np.arange(1 - n_symbols, n_symbols)
        turn = np.exp(2j * np.pi * carrier_offset * lags)
        self._covariances = [user.autocorrelation(lags) * turn for user in link.users]
        self._proposals = proposals(link, n_symbols, wanted, total=1 - 1 / MAX_WEIGHT)

    def force(self, frames: hj.Frames, rng: np.random.Generator) -> tuple[hj.Frames, Array]:
        """The frames with fades forced, and their weights. The old ones' arrays are reused."""
        noise = frames.received - _signal(frames)
        points = list(map(_points_sent, self._link.users, frames.users))
        for proposal, chosen, laws in self._choose(len(noise), rng):
            self._tilt(proposal, chosen, laws, frames, noise, points, rng)
        points = list(map(_points_sent, self._link.users, frames.users))  # with the forced runs
        products = _inner_products([*(user.channel for user in frames.users), noise])
        ratios = [self._density_ratio(p, frames, products, points) for p in self._proposals]
        weights = 1 / (1 / MAX_WEIGHT + np.sum(ratios, axis=0))
        return replace(frames, received=noise + _signal(frames)), weights

    def _choose(
        self, n_frames: int, rng: np.random.Generator
    ) -> Iterator[tuple[Proposal, Array, Array]]:
        """Each proposal, its frames and their laws. Any run of frames has a fair share of each."""
        draws = (rng.random() + constants.golden * np.arange(n_frames)) % 1
        for proposal in self._proposals:
            edges = proposal.chances.cumsum()
            chosen = np.flatnonzero((draws >= 0) & (draws < edges[-1]))
            yield proposal, chosen, np.searchsorted(edges, draws[chosen], side="right")
            draws = draws - edges[-1]

    def _tilt(
        self,
        proposal: Proposal,
        chosen: Array,
        laws: Array,
        frames: hj.Frames,
        noise: Array,
        points: list[Array],
        rng: np.random.Generator,
    ) -> None:
        """Force a fade in each chosen frame, in place."""
        combination, level = np.unravel_index(laws, proposal.chances.shape)
        cumulative = proposal.times(combination).cumsum(axis=1)
        t = np.argmax(cumulative > rng.random((len(chosen), 1)) * cumulative[:, -1:], axis=1)
        users = zip(proposal.differences, points, strict=True)
        d = np.stack([table[sent[chosen, t], combination] for table, sent in users], axis=-1)
        channels = [user.channel for user in frames.users]
        h = np.stack([channel[chosen, t] for channel in channels], axis=-1)
        z = h @ d[..., None]
        if proposal.nulled:
            basis = np.linalg.qr(h[..., proposal.nulled]).Q
            z -= basis @ (basis.conj().mT @ z)
        root = np.sqrt(proposal.scales[combination, level])
        gains = d.conj() * ((root - 1) / (abs(d) ** 2 @ self._powers))[:, None]
        lags = np.arange(noise.shape[1]) - t[:, None] + noise.shape[1] - 1
        for channel, covariance, gain in zip(channels, self._covariances, gains.T, strict=True):
            channel[chosen] += (covariance[lags] * gain[:, None])[..., None] * z.mT
        noise[chosen, t] -= (root * proposal.pulls[combination, level])[:, None] * z[..., 0]
        for index in np.unique(combination):
            if run := proposal.runs[index]:
                these = combination == index
                run.force(frames, self._link, chosen[these], t[these], rng)

    def _density_ratio(
        self, proposal: Proposal, frames: hj.Frames, products: Array, points: list[Array]
    ) -> Array:
        """The proposal's density over the plain one, for each frame."""
        for k in proposal.nulled:  # a Schur complement projects that channel out of every vector
            products = products - products[:, k, None] * (products[None, k] / products[k, k].real)
        dimensions, n0 = self._link.antennas - len(proposal.nulled), self._link.noise_variance
        ratio = np.zeros(len(points[0]))
        for combination, (s, pull) in enumerate(zip(proposal.scales, proposal.pulls, strict=True)):
            d = [table[:, combination] for table in proposal.differences]
            slopes = np.column_stack([1 - 1 / s, -(pull**2) / n0, -2 * pull / n0])
            exponents = np.tensordot(slopes, self._statistics(d, products, points), axes=1)
            exponents -= dimensions * np.log(s)[:, None, None]
            if run := proposal.runs[combination]:
                exponents += run.log_ratio(frames, self._link)
            times = proposal.times(combination)
            exponents.clip(*_EXPONENTS, out=exponents)
            ratio += proposal.chances[combination] @ (np.exp(exponents) @ (times / times.sum()))
        return ratio

    def _statistics(self, tables: list[Array], products: Array, points: list[Array]) -> Array:
        """|z|^2 / v, |z|^2 and Re(n^H z) for one combination, (3, frames, symbols)."""
        d = {
            k: table[0] if (table == table[0]).all() else table[points[k]]
            for k, table in enumerate(tables)
            if table[0]
        }

        def with_z(row: int) -> Any:
            return sum(products[row, k] * d[k] for k in d)

        energy = sum((d[k].conj() * with_z(k)).real for k in d)
        variance = sum(self._powers[k] * abs(d[k]) ** 2 for k in d)
        return np.array([energy / variance, energy, with_z(len(points)).real])


def _points_sent(user: hj.User, sent: hj.UserFrames) -> Array:
    """The index of each data symbol in its constellation, (frames, symbols); 0 elsewhere."""
    points: Array = np.zeros(sent.symbols.shape, np.intp)
    if sent.bits is not None:
        width = user.constellation.bits_per_symbol
        labels = sent.bits.reshape(len(points), -1, width)
        points[:, user.data_mask(points.shape[-1])] = labels @ 2 ** np.arange(width)[::-1]
    return points


def _signal(frames: hj.Frames) -> Any:
    return sum(user.channel * user.symbols[..., None] for user in frames.users)


def _inner_products(vectors: list[Array]) -> Array:
    """a^H b over the antennas for each pair, (vectors, vectors, frames, symbols)."""
    products = np.empty((len(vectors), len(vectors), *vectors[0].shape[:-1]), complex)
    for i, j in itertools.combinations_with_replacement(range(len(vectors)), 2):
        products[i, j] = np.einsum("fta,fta->ft", vectors[i].conj(), vectors[j])
        products[j, i] = products[i, j].conj()
    return products
