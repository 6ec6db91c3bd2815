"""Run the compiled forward-backward recursion on an observation, as a `Recipe` directs."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmmjoint._engine import memory, windows
from hmmjoint._engine.effort import Retry
from hmmjoint._engine.framing import Symmetries, frame_stretch, schedule
from hmmjoint._engine.observation import Observation
from hmmjoint._engine.threads import in_chunks, worker_count
from hmmjoint._engine.tracking import Approximation, choose_precision, tracking_of, turning_dynamics
from hmmjoint._engine.windows import TaskArrays, Windows
from hmmjoint._kernel.job import ANY_PHASE, Budget, Job, Sender, Shape
from hmmjoint._kernel.recursion import forward_backward
from hmmjoint._model.constellation import GAUSSIAN
from hmmjoint._model.link import Link
from hmmjoint._model.user import User
from hmmjoint._simd.compiling import lane_count

Array = NDArray[Any]
_HELD_NUMBERS = 2**20  # per lane: the most room for future messages, of which little is touched
_SHORT_SEGMENT = 64
_MOST_OWN_ROTATIONS = 8  # a message needs room for each
_DTYPES = {"single": np.float32, "double": np.float64}

DETECTION = frozenset({"extrinsic_llrs", "channels", "channel_variance"})


@dataclass(frozen=True, kw_only=True, eq=False)
class Recipe:
    """What the recursion is to assume, and what it is to compute besides the log-likelihood.

    `wanted` may name `DETECTION`, "interference", "log_likelihood_terms" and "surprisal".
    """

    budget: Budget
    wanted: frozenset[str] = frozenset()
    precision: str = "auto"
    order: int | None = None  # of the autoregressions that stand for Jakes fading
    padded: bool = False  # every state is complex and of that order at least: fewer kernels compile
    symmetry: bool = True
    warm_start: bool = False  # whether each filter starts from where the other ended
    retry: Retry | None = None
    signal_subspace: bool = False  # whether the span of the discrete users' channels is kept apart
    assumed: tuple[Array | None, ...] = ()  # users' symbols, as certain, (frames, symbols)
    backward_assumes: bool = True  # or else only the forward filter does
    extra_noise: Array | None = None  # noise that the assumed symbols add, (frames, symbols)


def run(
    observation: Observation, link: Link, recipe: Recipe, workers: int | None
) -> dict[str, Any]:
    """The log-likelihood and the wanted outputs, named as `Observation.posterior` wants.

    "extrinsic_llrs" and "channels" are lists, with None for each user whose sign can't be known.
    """
    call = _Call(observation, link, recipe)
    n_frames, n_symbols, antennas = observation.received.shape
    margins = windows.margins(link, call.tracking.memory)
    n_windows = 1 if call.needs_whole_frame else windows.windows_per_frame(margins, n_symbols)
    lanes = lane_count(call.dtype)
    tasks = windows.plan(margins, n_frames, n_symbols, n_windows, lanes, worker_count(workers))
    sums: list[Any] = [None] * len(tasks)

    def work(index: slice) -> None:
        sums[index.start] = call.run(tasks[index.start])

    in_chunks(work, len(tasks), 1, workers)
    n_present = n_symbols - np.count_nonzero(observation.missing, axis=1)
    per_sample = -antennas * math.log(math.pi * link.total_power)  # the kernel leaves it out
    log_likelihood = per_sample * n_present
    if "log_likelihood_terms" in call.outputs:
        call.outputs["log_likelihood_terms"][~observation.missing] += per_sample
    for task, part in zip(tasks, sums, strict=True):
        log_likelihood[task.frames] += part.reshape(-1, task.repeats).sum(axis=1)
    return call.outputs | {"log_likelihood": log_likelihood}


class _Call:
    """What the tasks of one call share: the kernel's instance, and the outputs."""

    def __init__(self, observation: Observation, link: Link, recipe: Recipe) -> None:
        self.observation, self.link, self.recipe = observation, link, recipe
        self.approximation = approximation = Approximation(recipe.order, recipe.padded)
        self.tracking = tracking_of(link, approximation)
        self.dtype = _DTYPES[choose_precision(link, recipe.precision, approximation)]
        self.users = link.users
        self.assumed = (*recipe.assumed, *(None,) * len(self.users))[: len(self.users)]
        self.smoothing = bool(recipe.wanted - {"log_likelihood_terms"})
        hidden = zip(observation.hidden_rotations(link), self.assumed, strict=True)
        self.hidden = [n if k and given is None else 1 for k, (n, given) in enumerate(hidden)]
        self.shape, self.outputs = self._shape(), self._outputs()
        self.symmetries = self._symmetries()

    def _shape(self) -> Shape:
        gaussian = tuple(user.constellation is GAUSSIAN for user in self.users)
        symbols = (s for u in self.users for s in (*u.constellation.points, *u.pilots, *u.preamble))
        is_complex = (
            self.recipe.padded
            or any(gaussian)
            or any(complex(symbol).imag for symbol in symbols)
            or bool(self.tracking.dynamics.transition.imag.any())
        )
        rotations = tuple(n if self.recipe.symmetry or n == ANY_PHASE else 1 for n in self.hidden)
        mixed = self.tracking.mixed and rotations.count(ANY_PHASE) > 1
        return Shape(
            self.tracking.orders, rotations, gaussian, mixed, self._subspaces(gaussian), is_complex
        )

    def _subspaces(self, gaussian: tuple[bool, ...]) -> tuple[tuple[int, ...], ...]:
        """That of the Gaussian users, and that of the others, while some antenna is left over."""
        kinds = (True, False) if self.recipe.signal_subspace else (True,)
        spans = [tuple(k for k, g in enumerate(gaussian) if g == kind) for kind in kinds]
        sizes = itertools.accumulate(map(len, spans))
        return tuple(s for s, n in zip(spans, sizes, strict=True) if s and n < self.link.antennas)

    def _symmetries(self) -> Symmetries:
        n, recipe = self.link.desired.constellation.rotations, self.recipe
        has_zero = 0 in self.link.desired.constellation.points  # which no rotation moves
        has_priors = self.observation.priors[0] is not None
        if not recipe.symmetry or n > _MOST_OWN_ROTATIONS or has_zero or has_priors:
            n = 1
        forward = n if self.assumed[0] is None else 1
        backward = forward if recipe.backward_assumes else n
        return Symmetries(self.shape.rotations, (forward, backward))

    def _outputs(self) -> dict[str, Any]:
        shape = self.observation.received.shape
        users = [user if n == 1 else None for user, n in zip(self.users, self.hidden, strict=True)]

        def bits_of(user: User | None) -> Array | None:
            if user is None or user.constellation is GAUSSIAN:
                return None
            return memory.empty((shape[0], user.bits_in(shape[1])), float)

        makers = {
            "extrinsic_llrs": lambda: [bits_of(user) for user in users],
            "channels": lambda: [user and memory.empty(shape, complex) for user in users],
            "interference": lambda: memory.empty(shape, complex),
            "channel_variance": lambda: memory.empty(shape[:2], float),
            "log_likelihood_terms": lambda: memory.empty(shape[:2], float),
            "surprisal": lambda: np.zeros(shape[:2]),
        }
        return {name: makers[name]() for name in self.recipe.wanted}

    @property
    def needs_whole_frame(self) -> bool:
        """Whether a user's sign is told only by a preamble or priors, which a window may miss."""
        told = [given is not None for given in self.assumed]
        return self.smoothing and any(
            n == 1 and not is_told and not any(user.pilots)
            for user, n, is_told in zip(self.users, self.hidden, told, strict=True)
        )

    def _segment(self, core: int) -> int:
        """Hold all the future messages if that is cheap, or else one for each checkpoint."""
        size = sum(self.shape.orders)
        numbers = core * self.recipe.budget.components * size * (size + 2 * self.link.antennas)
        return core if numbers <= _HELD_NUMBERS else max(_SHORT_SEGMENT, math.isqrt(core))

    def run(self, task: Windows) -> Array:
        """Fill in one task's part of the outputs, and return its windows' unscaled likelihoods."""
        seen, recipe, arrays = self.observation, self.recipe, TaskArrays(task)
        length, segment = arrays.high - arrays.low, min(self._segment(task.core), task.core)
        segment *= self.smoothing
        framing = frame_stretch(
            self.link, arrays.low, length, self.tracking.powers, self.symmetries
        )
        llrs, channels = (
            self.outputs.get(name, [None] * len(self.users))
            for name in ("extrinsic_llrs", "channels")
        )
        senders = tuple(
            Sender(
                framing.patterns[k],
                prior_llr=arrays.given(seen.priors[k], float, user),
                assumed=arrays.given(self.assumed[k], complex),
                extrinsic_llr=arrays.wanted(llrs[k], 2, user),
                channel=arrays.wanted(channels[k], 3),
            )
            for k, user in enumerate(self.users)
        )
        received, missing = arrays.given(seen.received, complex), arrays.given(seen.missing, bool)
        job = Job(
            budget=recipe.budget,
            frames=np.arange(len(received)),
            senders=senders,
            rotations=framing.rotations,
            phase=framing.phase,
            segment=segment,
            break_probability=self.link.break_probability,
            unit=math.sqrt(self.link.total_power),
            received=received,
            missing=missing if missing.any() else arrays.given(None, bool),
            noise=self.link.noise_variance / self.link.total_power,
            extra_noise=arrays.given(recipe.extra_noise, float),
            backward_assumes=recipe.backward_assumes,
            smoothing=self.smoothing,
            begin=task.lead,
            log_likelihood=np.zeros(len(received)),
            drift=np.zeros(len(received)),
            log_likelihood_terms=arrays.wanted(self.outputs.get("log_likelihood_terms"), 2),
            surprisal=arrays.wanted(self.outputs.get("surprisal"), 2),
            channel_variance=arrays.wanted(self.outputs.get("channel_variance"), 2),
            interference=arrays.wanted(self.outputs.get("interference"), 3),
            **self._passes(task, segment, recipe.warm_start),
        )
        forward_backward(self.dtype, self.shape, job)
        if recipe.retry and len(failed := recipe.retry.failures(job.drift, task.core)):
            passes = self._passes(task, segment, warm=True)
            again = job._replace(budget=recipe.retry.budget, frames=failed, **passes)
            forward_backward(self.dtype, self.shape, again)
        arrays.copy_back()
        return job.log_likelihood

    def _passes(self, task: Windows, segment: int, warm: bool) -> dict[str, Any]:
        """The job's fields that a warm start changes. A window has its overlaps instead."""
        end, warm = task.lead + task.core, warm and self.smoothing and task.lead == task.trail == 0
        sweeps, checkpoints = schedule(end + task.trail, task.lead, end, segment, warm)
        dynamics = self.tracking.dynamics
        if warm:
            dynamics = turning_dynamics(self.link, self.approximation, task.core)
        return {"schedule": sweeps, "checkpoints": checkpoints, "dynamics": dynamics}
