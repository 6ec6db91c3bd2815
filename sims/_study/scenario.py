"""One point of a study, and the fixed blocks of frames that every receiver sees there."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

import hmmjoint as hj
from sims._common.checks import whole
from sims._common.digests import text_digest
from sims._data.metrics import Sizes, UserSizes
from sims._study import channels, links
from sims._study.impairments import Impairments
from sims._study.importance import MAX_WEIGHT, FadeSampler
from sims._study.plugins import Plugin

MAX_FRAME_SAMPLES = 2 * 10**7  # symbols times antennas
_BLOCK_SYMBOLS = 50_000  # enough to hide the cost of a call, few enough to stay in cache
_CODED_BLOCK_SYMBOLS = 200_000  # so that the few frames left for later rounds fill the lanes
_MAX_BLOCK_SAMPLES = 2 * 10**6
_LANES = 32  # the kernels take this many frames at a time
_MAX_BLOCK_FRAMES = 4096
# Separate streams, so that no link is fitted to the frames it is tried on.
_PLAIN, _TRAINING, _FORCED = range(3)


@dataclass(frozen=True)
class Batch:
    frames: hj.Frames
    bits: NDArray[np.int8]  # the desired user's data bits, or a code's message
    priors: dict[str, NDArray[np.float64]]
    weights: NDArray[np.float64]

    def first(self, n_frames: int) -> "Batch":
        cut = slice(n_frames)
        priors = {keyword: prior[cut] for keyword, prior in self.priors.items()}
        return Batch(self.frames.only(cut), self.bits[cut], priors, self.weights[cut])


@dataclass(frozen=True, kw_only=True)
class Scenario:
    seed: int
    n_symbols: int
    link: hj.Link
    wanted: dict[int, str]  # the users that are scored, and the prefix of each one's metrics
    impairments: Impairments
    code: hj.LDPC | None
    channel: Plugin | None
    importance: bool  # whether fades are forced

    @classmethod
    def from_table(
        cls, table: Mapping[str, Any], n_symbols: int, code: hj.LDPC | None, **others: Any
    ) -> "Scenario":
        """From a `[link]` table with no sweep left in it, and the fields that it does not give."""
        link, impairments = links.true_link(table), Impairments.from_table(table)
        if code is not None:
            if impairments.prior_snrs_db:
                raise ValueError("in a coded study the priors come from the decoder")
            n_symbols = link.desired.symbols_for(code.n)
        n_symbols = whole("n_symbols", n_symbols, 1, MAX_FRAME_SAMPLES // link.antennas)
        if not link.desired.data_mask(n_symbols).any():
            raise ValueError(f"a frame of {n_symbols} symbols has no room for data")
        return cls(
            n_symbols=n_symbols,
            link=link,
            wanted=links.wanted_users(table, link, n_symbols) if code is None else {0: ""},
            impairments=impairments,
            code=code,
            **others,
        )

    @cached_property
    def sizes(self) -> Sizes:
        symbols = _BLOCK_SYMBOLS if self.code is None else _CODED_BLOCK_SYMBOLS
        frames = _LANES * max(1, round(symbols / self.n_symbols / _LANES))
        room = max(1, _MAX_BLOCK_SAMPLES // (self.n_symbols * self.link.antennas))
        return Sizes(
            n_symbols=self.n_symbols,
            block_frames=min(frames, room, _MAX_BLOCK_FRAMES),
            users=[self._user_sizes(index) for index in self.wanted],
            max_weight=MAX_WEIGHT if self.importance else 1.0,
        )

    def _user_sizes(self, index: int) -> UserSizes:
        user = self.link.users[index]
        bits, width = user.bits_in(self.n_symbols), user.constellation.bits_per_symbol
        counted = bits if self.code is None else self.code.k
        return UserSizes(self.wanted[index], bits // width, width, counted)

    @cached_property
    def digest(self) -> str:
        """Seeds the frames. Every channel is given the same ones, whatever its code and options."""
        return text_digest((self.seed, self.n_symbols, self.link, self.impairments))

    @property
    def may_have_outliers(self) -> bool:
        return bool(self.channel or self.impairments.impulse_probability)

    def block(self, index: int) -> Batch:
        return self._draw(self.sizes.block_frames, _FORCED if self.importance else _PLAIN, index)

    def training(self, n_frames: int) -> Batch:
        return self._draw(n_frames, _TRAINING, 0)

    @cached_property
    def _encoder(self) -> hj.TurboReceiver:
        assert self.code is not None
        return hj.TurboReceiver(self.code)

    @cached_property
    def _sampler(self) -> FadeSampler:
        return FadeSampler(self.link, self.n_symbols, self.wanted, self.impairments.carrier_offset)

    def _draw(self, n_frames: int, stream: int, index: int) -> Batch:
        seed = np.random.SeedSequence(int(self.digest, 16), spawn_key=(stream, index))
        rng, message, weights = np.random.default_rng(seed), None, np.ones(n_frames)
        if self.code is not None:
            message = rng.integers(2, size=(n_frames, self.code.k), dtype=np.int8)
        frames = hj.simulate(
            self.link,
            n_frames,
            self.n_symbols,
            rng,
            bits=None if message is None else self._encoder.encode(message),
            carrier_offset=self.impairments.carrier_offset,
        )
        if stream == _FORCED:
            frames, weights = self._sampler.force(frames, rng)
        if self.channel is not None:
            [own_rng] = rng.spawn(1)  # so that what it draws changes nothing else
            frames = channels.pass_through(
                self.channel, frames, self.link, own_rng, keep_fades=self.importance
            )
        frames = replace(frames, received=self.impairments.damage(frames.received, self.link, rng))
        bits = frames.bits if message is None else message
        return Batch(frames, bits, self.impairments.priors(frames, rng), weights)
