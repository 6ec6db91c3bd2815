"""Plain simulation, for models on which a sum over all the outputs costs too much.

The average of g is read from the log-likelihoods of long paths, so a step costs the same however
many outputs there are.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from entropy._core.checks import Array
from entropy._core.information import Bracket, narrowest
from entropy._model.trellis import Trellis
from entropy._solvers.sampling.integrands import Integrand
from entropy._solvers.sampling.paths import (
    UNSEEN,
    Filter,
    Simulator,
    starts,
    step_cost,
    weighted_mean,
)

MIN_PATHS, MIN_STEPS, LONG = 48, 16, 2000
MAX_BATCH_STEPS = 2**21  # paths times steps held at once
DRAWING, CALLS = 200e-9, 25e-6  # nominal seconds of a step: for each path, and for NumPy's calls
SMALLEST_RATIO = 1e-140  # two in a row still fit in a double
SETTING_UP = 50e-9  # nominal seconds for each emission probability
RUN_IN = 1 / 8  # of a path


class _Batch(NamedTuple):
    estimates: Array  # (paths,)
    corrections: Array  # (corrections, paths)
    start_effects: Array  # on a step at the end of the run-in, (models, paths)
    weights: Array


def simulate(
    integrand: Integrand, budget: float, rng: np.random.Generator, report: Callable[[float], None]
) -> Bracket:
    """Bracket the average of g in about `budget` nominal seconds."""
    per_step = DRAWING + (1 + RUN_IN) * sum(map(step_cost, integrand.models))
    # Many paths spread the cost of the calls, and long ones the bias of the start.
    count = int(max(MIN_PATHS, min(4 * CALLS, budget / LONG) / per_step))
    paths = count + integrand.trellis.states
    left = max(budget - SETTING_UP * integrand.trellis.emit.size, 0.75 * budget)
    affordable = max(left / (CALLS + paths * per_step), MIN_STEPS)
    repeats = int(np.ceil(max(affordable * paths / MAX_BATCH_STEPS, budget)))
    steps = int(affordable / repeats)
    simulator, batches = Simulator(integrand.trellis, rng), []
    for done in range(repeats):
        batches.append(_batch(integrand, simulator, count, steps))
        report((done + 1) / repeats)
    estimates, corrections, start_effects, weights = map(np.hstack, zip(*batches, strict=True))
    counted = steps * (1 - RUN_IN)
    effect = sum(
        abs(mean) + radius
        for mean, radius in (weighted_mean(each, weights) for each in start_effects)
    )
    total = counted * len(weights)
    unseen = UNSEEN * (np.log(total / UNSEEN) + integrand.worst_penalty) / total
    corrected = estimates + _coefficients(estimates, corrections, weights) @ corrections
    brackets = (Bracket.around(*weighted_mean(each, weights)) for each in (estimates, corrected))
    return narrowest(*brackets).widened(unseen).plus(integrand.start_bias(effect, counted))


def _coefficients(estimates: Array, corrections: Array, weights: Array) -> Array:
    """By regression, but bounded: a correction may hardly vary only because its events are rare."""
    columns = np.vstack([corrections, np.ones_like(weights)]).T * weights[:, None]
    solution = np.linalg.lstsq(columns, -estimates * weights, rcond=1e-6)[0]
    return solution[:-1].clip(-1, 1)


def check_within_range(first: Trellis, second: Trellis) -> None:
    """Refuse a second model whose filter would need likelihood ratios that a double cannot hold."""
    marginal = first.stationary @ first.predictions
    if (second.predictions > SMALLEST_RATIO * marginal).all():
        return
    walk = Simulator(first, np.random.default_rng(0)).walk(MIN_PATHS, 4 * MIN_STEPS)
    start = np.tile(second.stationary, (len(walk.weights), 1))
    scales = [scale for _, scale in Filter.forward(*second.factors).steps(start, walk.outputs)]
    if (scales < SMALLEST_RATIO * marginal[walk.outputs]).any():
        raise ValueError(
            "the second model finds some outputs of the first too unlikely for double precision: "
            "the rate is very large"
        )


def _batch(integrand: Integrand, simulator: Simulator, count: int, steps: int) -> _Batch:
    walk, models = simulator.walk(count, steps), integrand.models
    run_in = int(RUN_IN * steps)
    last = max(1, run_in // 4)
    pieces = np.split(walk.outputs, [run_in - last, run_in])
    ignorant, informed = [], []
    for model, start in zip(models, starts(models, walk.states[0], simulator.rng), strict=True):
        run = Filter.forward(*model.factors).run
        ignorant.append(np.diff(run(np.ones_like(start) * model.stationary, pieces)[1], axis=0))
        informed.append(np.diff(run(start, pieces[:-1])[1], axis=0))
    settling, settled = np.swapaxes(ignorant, 0, 1)
    effects = (settling - np.concatenate(informed)) / last
    plain = integrand.per_symbol(settled, steps - run_in)
    corrections = integrand.corrections(walk.after(run_in))
    return _Batch(plain, corrections, effects, walk.weights)
