"""The samples that trial links are judged on, and the receiver's passes over them."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hmmjoint._engine import runner
from hmmjoint._engine.idle import idle_stretches
from hmmjoint._engine.observation import (
    Flags,
    Observation,
    Samples,
    Vector,
    log_gain,
    without_front_end,
)
from hmmjoint._kernel.job import Budget
from hmmjoint._model.link import Link

# One for every trial link, or the likelihood would jump: a noisy link's, with low limits.
_BUDGET = Budget(components=8, children=48, pairs=16, tolerance=1e-4, merge_cost=0.02, restart=2e-6)
_BINARY_BUDGET = _BUDGET._replace(children=32)  # such a desired user has half the hypotheses
_PIECE = 256  # symbols
_FINEST = 2e-5  # the least share of noise that single precision serves
_LANES = 8  # fewer frames take as long


class Smoothed(NamedTuple):
    """The posterior of the desired user, and what is left of the samples."""

    llr: Vector
    channel: Samples
    cleaned: Samples  # the samples, less the interference
    others: Samples  # the samples, less the desired user's likeliest signal
    residual: Samples  # less both


class Excerpt:
    """Frames to judge links on. They start `skip` symbols into the link's own frames."""

    def __init__(self, seen: Observation, workers: int | None, skip: int = 0) -> None:
        self.seen, self.workers, self.skip = seen, workers, skip
        self.size = int(np.count_nonzero(~seen.missing))
        self.order = 2  # of the states that stand for Jakes fading
        self._heard = seen.heard()

    @cached_property
    def halves(self) -> list[tuple[slice, "Excerpt"]]:
        """The even frames and the odd ones, or all of them if fewer would take as long."""
        count = 2 if len(self.seen.missing) >= 2 * _LANES else 1
        parts = (slice(first, None, count) for first in range(count))
        return [(part, self._only(part)) for part in parts]

    def aligned(self, link: Link) -> Link:
        """The link whose frames are these."""
        if not self.skip:
            return link
        return replace(link, users=tuple(user.starting_at(self.skip) for user in link.users))

    def samples(self, link: Link) -> Samples:
        """Without the link's front end, and with 0 for those that are missing."""
        return without_front_end(self._heard, link)

    def terms(self, link: Link) -> Vector:
        """log p(y[t] | earlier y), (frames, symbols)."""
        found = self._run(self.aligned(link), "log_likelihood_terms")
        return np.where(self.seen.missing, 0, found["log_likelihood_terms"] - log_gain(link))

    def smoothed(self, link: Link) -> Smoothed:
        """`link` must be aligned already."""
        found = self._run(link, "interference", *runner.DETECTION)
        samples, user, n_symbols = self.samples(link), link.desired, self.seen.n_symbols
        present = ~self.seen.missing[..., None]
        channel, interference = found["channels"][0] * present, found["interference"] * present
        llr = found["extrinsic_llrs"][0]
        others = samples - channel * user.modulate(llr < 0, n_symbols)[..., None]
        return Smoothed(llr, channel, samples - interference, others, others - interference)

    def idle(self, link: Link) -> Flags:
        return idle_stretches(*self._call(self.aligned(link)), self.workers)

    def _only(self, frames: slice) -> "Excerpt":
        seen = self.seen.only(np.arange(len(self.seen.missing))[frames])
        part = Excerpt(seen, self.workers, self.skip)
        part.order = self.order
        return part

    def _run(self, link: Link, *wanted: str) -> dict[str, Any]:
        return runner.run(*self._call(link, *wanted), self.workers)

    def _call(self, link: Link, *wanted: str) -> tuple[Observation, Link, runner.Recipe]:
        """One precision and order of state, and sorted users, so that links share kernels."""
        recipe = runner.Recipe(
            budget=_BINARY_BUDGET if len(link.desired.constellation.points) == 2 else _BUDGET,
            wanted=frozenset(wanted),
            precision="single" if link.noise_variance > _FINEST * link.total_power else "double",
            order=self.order,
            padded=True,
        )
        seen = replace(self.seen, received=self.samples(link), priors=(None,) * len(link.users))
        others = sorted(link.users[1:], key=lambda user: user.constellation.rotations or math.inf)
        return seen, replace(link, users=(link.desired, *others)), recipe


def excerpt_of(
    seen: Observation,
    left_out: Flags,
    like: Link,
    most: int | None,
    workers: int | None,
) -> Excerpt:
    """About so many symbols, evenly spread, without those that are `left_out`.

    Long frames are cut into pieces, which fill the vector lanes, and which lose the preamble.
    """
    received, missing, skip = seen.received, seen.missing | left_out, 0
    if any(like.desired.pilots):
        longest_preamble = max(len(user.preamble) for user in like.users)
        cycles = (seen.n_symbols - longest_preamble) // like.period
        pieces = cycles // max(_PIECE // like.period, 2)
        if pieces > 1:
            skip, length = longest_preamble, cycles // pieces * like.period
            stretch = slice(skip, skip + pieces * length)
            received = received[:, stretch].reshape(-1, length, like.antennas)
            missing = missing[:, stretch].reshape(-1, length)
    elif most is not None:
        received, missing = received[:, :most], missing[:, :most]
    counts = np.count_nonzero(~missing, axis=1)
    useful = np.flatnonzero(counts >= counts.max() / 4)
    count = len(useful)
    if most is not None:
        wanted = max(int(most / counts[useful].mean()), 1)
        count = min(count, wanted // _LANES * _LANES or wanted)
    pool = Observation(received, missing, seen.priors, missing.shape[:1])
    return Excerpt(pool.only(useful[np.arange(count) * len(useful) // count]), workers, skip)
