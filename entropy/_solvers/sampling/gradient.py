"""The gradient of an entropy rate, from the laws of the forward and backward vectors.

Let alpha be the filter's belief, and beta the likelihood of the future given each state, over its
mean. Then dH / dM_y[a, b] = pi_a V_b - E alpha_a beta_b log(alpha M_y beta), for independent alpha
and beta, where V_b is the excess of -log P(future) that starting from state b brings.
"""

from typing import NamedTuple

import numpy as np

from entropy._core.checks import Array
from entropy._core.information import TINY
from entropy._model.trellis import Trellis
from entropy._solvers.sampling.control_variate import stationary_weights, thin
from entropy._solvers.sampling.integrands import Information
from entropy._solvers.sampling.paths import BELIEFS_PER_PATH, Sampler, step_cost

MEMORY = 32
POINTS_PER_TERM = 3
CLOUD_PER_POINT = 8


class Cloud(NamedTuple):
    points: Array  # (points, states)
    weights: Array


def rate_and_gradient(trellis: Trellis, points: int, seed: int) -> tuple[float, Array]:
    """The entropy rate in nats, and its derivative in each branch's probability.

    Each branch must leave one state. The derivative holds along changes that keep the sums at 1.
    """
    law = trellis.stationary
    if trellis.is_unifilar:
        losses, logs = trellis.output_entropies, np.log(trellis.predictions[trellis.tails] + TINY)
        direct = -law[trellis.tails] * (trellis.emit * logs).sum(axis=1)
    else:
        losses, direct = _expectations(trellis, *_clouds(trellis, points, seed))
    rate = float(law @ losses)
    excess = np.linalg.solve(np.eye(trellis.states) - trellis.transition + law, losses - rate)
    return rate, direct + law[trellis.tails] * excess[trellis.targets]


def gradient_cost(trellis: Trellis, points: int) -> float:
    """In nominal seconds."""
    states, outputs = trellis.states, trellis.outputs
    chain = 5e-4 + 3e-5 * states + 2e-9 * states**3
    if trellis.is_unifilar:
        return chain
    pairs = points**2 * outputs * (1 + 2 / POINTS_PER_TERM) * (5 + 0.15 * states)
    steps = 2 * (points + states) * outputs * states * (10 + 0.1 * states)
    thinning = points * (points * (60 + 1.5 * states) + 1000 * states)
    sampling = 8 * points * MEMORY * (100e-9 + step_cost(trellis))
    return 0.012 + 3 * chain + sampling + (pairs + steps + thinning) * 1e-9


def _clouds(trellis: Trellis, points: int, seed: int) -> tuple[Cloud, Cloud]:
    """Weighted points that stand for the laws of alpha and of beta.

    Sampled weights would leave the noise of a few hundred draws. They are adjusted until each
    cloud is stationary for the control variate's terms, whose futures the other cloud supplies.
    """
    rng, law = np.random.default_rng(seed), trellis.stationary + TINY
    directions = trellis, trellis.reversed()
    sampled = [_sampled(each, points, rng) for each in directions]
    adjusted = []
    for direction, cloud, other in zip(directions, sampled, sampled[::-1], strict=True):
        futures, _ = thin(*other, points // POINTS_PER_TERM, rng)
        weights = stationary_weights(Information(direction), futures / law, *cloud)
        adjusted.append(Cloud(cloud.points, weights))
    forward, backward = adjusted
    return forward, backward._replace(points=backward.points / law)


def _sampled(trellis: Trellis, points: int, rng: np.random.Generator) -> Cloud:
    sampler = Sampler([trellis], MEMORY, rng)
    beliefs = sampler.beliefs(sampler.paths(CLOUD_PER_POINT * points // BELIEFS_PER_PATH))
    return Cloud(*thin(np.concatenate(beliefs.ignorant), beliefs.weights.ravel(), points, rng))


def _expectations(trellis: Trellis, forward: Cloud, backward: Cloud) -> tuple[Array, Array]:
    """Each state's mean -log P(next output | later ones), and the gradient's second term."""
    alpha, beta = (cloud.points.T * cloud.weights for cloud in (forward, backward))
    losses, direct = np.zeros(trellis.states), np.zeros(len(trellis.emit))
    for matrix, emitted in zip(trellis.kernel.swapaxes(0, 1), trellis.emit.T, strict=True):
        extended = matrix @ backward.points.T + TINY
        losses -= extended @ (backward.weights * np.log(trellis.stationary @ extended))
        overlap = forward.points @ extended
        by_pair = alpha @ np.log(overlap, out=overlap) @ beta.T
        direct -= emitted * by_pair[trellis.tails, trellis.targets]
    return losses, direct
