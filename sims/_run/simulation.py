"""Where the work is done: draw a block, put it to each receiver, and score the answers."""

import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import hmmjoint as hj
from sims._common.text import describe
from sims._data.counting import frames_in_block
from sims._data.metrics import Scores
from sims._data.store import Outcome
from sims._run import scoring
from sims._run.schedule import Job
from sims._study.importing import is_library
from sims._study.receivers import INFORMATION_RATE, Receiver
from sims._study.scenario import Batch, Scenario
from sims._study.study import Case

_WARM_UP_FRAMES = 32
_LARGE_ALLOCATION = 31 * 2**20


class Simulation:
    """A study's points and receivers. Each worker has a copy, and builds plug-ins on first use."""

    def __init__(self, cases: list[Case], receivers: list[Receiver]) -> None:
        self._cases, self._receivers = cases, receivers
        self._built: dict[tuple[int, int], _ReceiverAtPoint] = {}

    def run(self, job: Job) -> list[Outcome]:
        _keep_freed_memory()
        blocks = range(job.start, max(job.ends.values()))
        return [outcome for block in blocks for outcome in self._run_block(job, block)]

    def _run_block(self, job: Job, block: int) -> Iterator[Outcome]:
        taking_part = [receiver for receiver, end in job.ends.items() if block < end]
        batch, drawing = _timed(self.batch, job.point, block, job.max_frames)
        for receiver in taking_part:
            with self._blaming(job.point, receiver):
                built = self._receiver_at(job.point, receiver, batch)
                output, detecting = _timed(built.detect, batch)
                scores, marking = _timed(built.score, output, batch)
            yield Outcome(receiver, block, scores, detecting, marking + drawing / len(taking_part))

    def batch(self, point: int, block: int, max_frames: int) -> Batch:
        """A block is drawn whole, so that its frames do not depend on where the study ends."""
        scenario = self._cases[point].scenario
        with self._blaming(point, None):
            batch = scenario.block(block)
        return batch.first(frames_in_block(block, scenario.sizes.block_frames, max_frames))

    def output(self, point: int, receiver: int, batch: Batch) -> Any:
        """What a receiver returns for a batch."""
        with self._blaming(point, receiver):
            return self._receiver_at(point, receiver, batch).detect(batch)

    def _receiver_at(self, point: int, index: int, batch: Batch) -> "_ReceiverAtPoint":
        if (point, index) not in self._built:
            receiver, case = self._receivers[index], self._cases[point]
            built = _ReceiverAtPoint(receiver, case.scenario, case.told[index])
            if receiver.kind:  # keep compiling out of the timings
                built.detect(batch.first(_WARM_UP_FRAMES))
            self._built[point, index] = built
        return self._built[point, index]

    @contextmanager
    def _blaming(self, point: int, receiver: int | None) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            culprit = "the channel"
            if receiver is not None:
                culprit = f"receiver {self._receivers[receiver].label!r}"
            place = describe(self._cases[point].settings)
            raise ValueError(f"{culprit} failed at {place}: {_explain(error)}") from error


class _ReceiverAtPoint:
    """A receiver, built for one point and told its link there."""

    def __init__(self, receiver: Receiver, scenario: Scenario, link: hj.Link) -> None:
        receiver.check_priors(scenario.impairments.prior_snrs_db)
        self._receiver, self._scenario = receiver, scenario
        # The screen may take forced fades for a wrong scale, so it is left to where it can help.
        screened = scenario.may_have_outliers or not scenario.importance
        self._built = receiver.plugin.built if screened else receiver.unscreened()
        self._frames_position = receiver.frames_position()
        if receiver.fit_frames:
            training = scenario.training(receiver.fit_frames)
            link = hj.fit_link(training.frames.received, like=link, check=False).link
        self._link = link

    def detect(self, batch: Batch) -> Any:
        detector = self._detector(batch)
        if self._scenario.code is not None:
            detector = hj.TurboReceiver(
                self._scenario.code, detector=detector, **self._receiver.turbo
            )
        return detector(batch.frames.received, self._link, **batch.priors)

    def _detector(self, batch: Batch) -> Callable[..., Any]:
        if self._receiver.is_genie:
            return lambda received, link: self._built(batch.frames, link)
        return self._built if self._receiver.kind else partial(self._ask_plugin, batch)

    def _ask_plugin(self, batch: Batch, received: Any, link: hj.Link, **priors: Any) -> Any:
        """It gets copies, since it may write on what the next receiver is about to read."""
        first = batch.frames if self._frames_position == 0 else received
        keywords = priors | ({"frames": batch.frames} if self._frames_position else {})
        output = self._built(deepcopy(first), link, **deepcopy(keywords))
        scoring.llr_of(output, (len(received), batch.frames.bits.shape[1]))
        return output

    def score(self, output: Any, batch: Batch) -> Scores:
        if self._scenario.code is not None:
            return scoring.decoder_scores(output.bits, batch, self._scenario)
        if self._receiver.kind == INFORMATION_RATE:
            return scoring.density_scores(output, batch, self._scenario)
        return scoring.detector_scores(output, batch, self._scenario, self._link)


def _keep_freed_memory() -> None:
    """Stop glibc from returning each block's arrays to the system, only to fault them in again.

    That would take a quarter of a study's time. It keeps twice the size of the largest allocation
    that has been freed, if that was under 32 MiB: see M_MMAP_THRESHOLD in mallopt(3).
    """
    np.empty(_LARGE_ALLOCATION, np.uint8)


def _timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def _explain(error: BaseException) -> str:
    """The error, and the last line of a user's code that it passed through."""
    steps = traceback.walk_tb(error.__traceback__)
    theirs = [(f, line) for f, line in steps if not is_library(f.f_globals.get("__name__", ""))]
    if not theirs:
        return str(error) or type(error).__name__
    frame, line = theirs[-1]
    return f"{type(error).__name__}: {error} ({Path(frame.f_code.co_filename).name}, line {line})"
