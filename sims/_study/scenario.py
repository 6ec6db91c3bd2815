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
from sims._data.metrics import Sizes
from sims._study import links
from sims._study.impairments import Impairments

MAX_FRAME_SAMPLES = 2 * 10**7  # symbols times antennas
_BLOCK_SYMBOLS = 50_000  # enough to hide the cost of a call, few enough to stay in cache
_CODED_BLOCK_SYMBOLS = 200_000  # so that the few frames left for later rounds fill the lanes
_MAX_BLOCK_SAMPLES = 2 * 10**6
_LANES = 32  # the kernels take this many frames at a time
_MAX_BLOCK_FRAMES = 4096
# Separate streams, so that no link is fitted to the frames it is tried on.
_TESTING, _TRAINING = 0, 1


@dataclass(frozen=True)
class Batch:
    frames: hj.Frames
    bits: NDArray[np.int8]  # what errors are counted on: the data bits, or a code's message
    priors: dict[str, NDArray[np.float64]]

    def first(self, n_frames: int) -> "Batch":
        def cut(arrays: Mapping[str, Any]) -> dict[str, Any]:
            return {name: a if a is None else a[:n_frames] for name, a in arrays.items()}

        return Batch(hj.Frames(**cut(vars(self.frames))), self.bits[:n_frames], cut(self.priors))


@dataclass(frozen=True, kw_only=True)
class Scenario:
    seed: int
    n_symbols: int
    link: hj.Link
    fadings: tuple[hj.Jakes | None, ...]
    impairments: Impairments
    code: hj.LDPC | None

    @classmethod
    def from_table(
        cls, table: Mapping[str, Any], seed: int, n_symbols: int, code: hj.LDPC | None
    ) -> "Scenario":
        """From a `[link]` table with no sweep left in it."""
        link, impairments = links.true_link(table), Impairments.from_table(table)
        fadings = tuple(links.fading_of(table, user) for user in links.USERS[: len(link.users)])
        if fadings[0] and not fadings[-1]:
            raise ValueError("Jakes fading for the desired user needs it for the interferer too")
        if code is not None:
            if impairments.prior_snrs_db:
                raise ValueError("in a coded study the priors come from the decoder")
            n_symbols = link.desired.symbols_for(code.n)
        n_symbols = whole("n_symbols", n_symbols, 1, MAX_FRAME_SAMPLES // link.antennas)
        if not link.desired.data_mask(n_symbols).any():
            raise ValueError(f"a frame of {n_symbols} symbols has no room for data")
        return cls(
            seed=seed,
            n_symbols=n_symbols,
            link=link,
            fadings=fadings,
            impairments=impairments,
            code=code,
        )

    @cached_property
    def layout(self) -> Sizes:
        user = self.link.desired
        data_symbols = int(user.data_mask(self.n_symbols).sum())
        width = user.constellation.bits_per_symbol
        symbols = _BLOCK_SYMBOLS if self.code is None else _CODED_BLOCK_SYMBOLS
        frames = _LANES * max(1, round(symbols / self.n_symbols / _LANES))
        room = max(1, _MAX_BLOCK_SAMPLES // (self.n_symbols * self.link.antennas))
        return Sizes(
            n_symbols=self.n_symbols,
            data_symbols=data_symbols,
            bits_per_symbol=width,
            counted_bits=data_symbols * width if self.code is None else self.code.k,
            block_frames=min(frames, room, _MAX_BLOCK_FRAMES),
        )

    @cached_property
    def digest(self) -> str:
        """Names the frames, but for the code: the same digest draws the same frames."""
        return text_digest((self.seed, self.n_symbols, self.link, self.fadings, self.impairments))

    def block(self, index: int) -> Batch:
        return self._draw(self.layout.block_frames, (_TESTING, index))

    def training(self, n_frames: int) -> Batch:
        return self._draw(n_frames, (_TRAINING, 0))

    @cached_property
    def _encoder(self) -> hj.TurboReceiver:
        assert self.code is not None
        return hj.TurboReceiver(self.code)

    def _draw(self, n_frames: int, stream: tuple[int, int]) -> Batch:
        rng = np.random.default_rng(np.random.SeedSequence(int(self.digest, 16), spawn_key=stream))
        message = None
        if self.code is not None:
            message = rng.integers(2, size=(n_frames, self.code.k), dtype=np.int8)
        frames = hj.simulate(
            self.link,
            n_frames,
            self.n_symbols,
            rng,
            bits=None if message is None else self._encoder.encode(message),
            fading=self.fadings[0],
            interferer_fading=self.fadings[-1],
            carrier_offset=self.impairments.carrier_offset,
        )
        frames = replace(frames, received=self.impairments.damage(frames.received, self.link, rng))
        bits = frames.bits if message is None else message
        return Batch(frames, bits, self.impairments.priors(frames, rng))
