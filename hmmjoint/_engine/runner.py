"""Run the compiled forward-backward recursion on an observation, as a `Recipe` directs."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmmjoint._engine import memory, windows
from hmmjoint._engine.budget import choose_precision
from hmmjoint._engine.framing import frame_stretch
from hmmjoint._engine.observation import Observation
from hmmjoint._engine.threads import in_chunks, worker_count
from hmmjoint._engine.windows import Windows
from hmmjoint._kernel import recursion
from hmmjoint._kernel.job import Budget, Job, Sender
from hmmjoint._model.fading import GaussMarkov, Jakes
from hmmjoint._model.link import Link, User
from hmmjoint._model.posterior import Posterior
from hmmjoint._simd.compiling import lane_count
from hmmjoint._simd.tables import with_scratch

Array = NDArray[Any]
_HELD_NUMBERS = 2**18  # per lane, in stored future messages: 16 or 32 MB in all
_SHORT_SEGMENT = 64
_MOST_IN_WIDE_LANES = 8  # components; more would overflow the first-level cache
_SCALARS: dict[tuple[str, bool], np.number] = {
    ("single", False): np.float32(0),
    ("double", False): np.float64(0),
    ("single", True): np.complex64(0),
    ("double", True): np.complex128(0),
}


@dataclass(frozen=True, kw_only=True, eq=False)
class Recipe:
    """What the recursion is to assume, and what it is to compute besides the log-likelihood."""

    budget: Budget
    wanted: frozenset[str] = frozenset()  # the outputs of `run`
    precision: str = "auto"
    rotations: int = 1  # of h', that one component stands for
    assumed: tuple[Array | None, Array | None] = (None, None)  # each user's symbols, as certain
    extra_noise: Array | None = None  # noise that the assumed symbols add, (frames, symbols)
    interferer_is_noise: bool = False


DETECTION = frozenset({"extrinsic_llr", "channel", "channel_variance"})
INTERFERER = frozenset({"interferer_extrinsic_llr", "interferer_channel"})


def hidden_rotations(link: Link, observation: Observation) -> int:
    """How many rotations of (h', x') are equally likely, whatever is received."""
    return (*observation.hidden_rotations(link), 1)[1]


def posterior(observation: Observation, fields: dict[str, Any]) -> Posterior:
    """The outputs of `run`, wrapped."""
    prefixes = ("", "interferer_")[: len(observation.priors)]
    llrs, channels = (
        [fields.pop(prefix + name, None) for prefix in prefixes]
        for name in ("extrinsic_llr", "channel")
    )
    return observation.posterior(llrs, channels, **fields)


def run(
    observation: Observation, link: Link, recipe: Recipe, workers: int | None
) -> dict[str, Any]:
    """The log-likelihood and the wanted outputs, named as `Observation.posterior` wants."""
    if len(link.users) > 2 or any(
        not isinstance(user.fading, GaussMarkov | Jakes)
        or user.frequency_offset
        or not user.constellation.points
        for user in link.users
    ):
        raise ValueError("the kernel takes at most two discrete users on Gauss-Markov fading")
    n_frames, n_symbols, antennas = observation.received.shape
    whole = "extrinsic_llr" in recipe.wanted and _signs_travel(link, observation, recipe)
    n_windows = 1 if whole else windows.windows_per_frame(link, n_symbols)
    like = _lane_type(link, recipe, n_frames * n_windows)
    lanes = len(like) * lane_count(like[0].real.dtype)
    bits = [user.bits_in(n_symbols) for user in link.users]
    shapes = {
        "extrinsic_llr": ((n_frames, bits[0]), float),
        "interferer_extrinsic_llr": ((n_frames, bits[-1]), float),
        "log_likelihood_terms": ((n_frames, n_symbols), float),
        "channel_variance": ((n_frames, n_symbols), float),
    }
    outputs = {
        name: memory.empty(*shapes.get(name, (observation.received.shape, complex)))
        for name in recipe.wanted
    }
    tasks = windows.plan(link, n_frames, n_symbols, n_windows, lanes, worker_count(workers))
    sums: list[Any] = [None] * len(tasks)

    def work(index: slice) -> None:
        sums[index.start] = _run_windows(
            tasks[index.start], observation, link, recipe, like, outputs
        )

    in_chunks(work, len(tasks), 1, workers)
    n_present = n_symbols - np.count_nonzero(observation.missing, axis=1)
    per_sample = -antennas * math.log(math.pi * link.total_power)  # the kernel leaves it out
    log_likelihood = per_sample * n_present
    if "log_likelihood_terms" in outputs:
        outputs["log_likelihood_terms"][~observation.missing] += per_sample
    for task, part in zip(tasks, sums, strict=True):
        log_likelihood[task.frames] += part.reshape(-1, task.repeats).sum(axis=1)
    return outputs | {"log_likelihood": log_likelihood}


def _signs_travel(link: Link, observation: Observation, recipe: Recipe) -> bool:
    """Whether a user's sign is told only by a preamble or priors, which a window may not reach."""
    if recipe.assumed[0] is None and not any(link.desired.pilots):
        return True
    if link.interferer is None or recipe.interferer_is_noise or recipe.assumed[1] is not None:
        return False
    return not any(link.interferer.pilots) and hidden_rotations(link, observation) == 1


def _lane_type(link: Link, recipe: Recipe, n_windows: int) -> tuple[np.number, ...]:
    """Two registers at a time hide the latency of small mixtures, if the job can fill them."""
    users = link.users[:1] if recipe.interferer_is_noise else link.users
    is_complex = any(
        complex(s).imag for u in users for s in (*u.constellation.points, *u.pilots, *u.preamble)
    )
    scalar = _SCALARS[choose_precision(link, recipe.precision), is_complex]
    small = scalar.dtype == np.float32 and recipe.budget.startup_components <= _MOST_IN_WIDE_LANES
    return (scalar,) * (2 if small and n_windows >= 4 * lane_count(np.float32) else 1)


def _segment(core: int, budget: Budget, antennas: int) -> int:
    """Hold all the future messages if that is cheap; else few enough to stay in the cache."""
    numbers = core * budget.startup_components * (5 + 4 * antennas)
    return core if numbers <= _HELD_NUMBERS else max(_SHORT_SEGMENT, math.isqrt(core) // 4)


def _run_windows(
    windows: Windows,
    observation: Observation,
    link: Link,
    recipe: Recipe,
    like: tuple[np.number, ...],
    outputs: dict[str, Array],
) -> Array:
    """Fill in one task's part of the outputs, and return its windows' unscaled log-likelihoods."""
    begin, end = windows.start, windows.start + windows.core
    low, high = begin - windows.lead, end + windows.trail
    framing = frame_stretch(link, low, high - low, recipe.rotations, recipe.interferer_is_noise)
    copies = []

    def view(array: Array, a: int, b: int, user: User | None) -> Array:
        """Symbols a to b of each window, or the bits that `user` sends in them."""
        column = user.bits_in if user else int
        return windows.cut(array, column(a), column(b), column(end) - column(begin))

    def given(array: Array | None, dtype: type, user: User | None = None) -> Array:
        if array is None:
            return np.empty((0, 0), dtype)
        return np.require(view(array, low, high, user), dtype, ["C", "W", "A"])

    def wanted(name: str, ndim: int, user: User | None = None) -> Array:
        if name not in outputs:
            return np.empty((0,) * ndim, complex if ndim == 3 else float)
        target = view(outputs[name], begin, end, user)
        if not target.flags.c_contiguous:
            copies.append((target, np.empty(target.shape, target.dtype)))
            return copies[-1][1]
        return target

    desired, interferer = (
        Sender(
            pattern,
            prior_llr=given(prior, float, user),
            assumed=given(assumed, complex),
            extrinsic_llr=wanted(f"{prefix}extrinsic_llr", 2, user),
            channel=wanted(f"{prefix}channel", 3),
        )
        for prefix, user, pattern, prior, assumed in zip(
            ("", "interferer_"),
            (link.desired, link.interferer),
            framing.patterns,
            (*observation.priors, None)[:2],
            recipe.assumed,
            strict=True,
        )
    )
    received, missing = given(observation.received, complex), given(observation.missing, bool)
    job = Job(
        like=like,
        budget=recipe.budget,
        senders=(desired, interferer),
        symmetry=framing.symmetry,
        startups=framing.startups,
        segment=_segment(windows.core, recipe.budget, link.antennas),
        unit=math.sqrt(link.total_power),
        received=received,
        missing=missing if missing.any() else given(None, bool),
        noise=framing.noise,
        extra_noise=given(recipe.extra_noise, float),
        begin=windows.lead,
        end=windows.lead + windows.core,
        log_likelihood=np.zeros(len(received)),
        log_likelihood_terms=wanted("log_likelihood_terms", 2),
        channel_variance=wanted("channel_variance", 2),
        interference=wanted("interference", 3),
    )
    with_scratch(recursion.forward_backward, job)
    for target, filled in copies:
        target[...] = filled
    return job.log_likelihood
