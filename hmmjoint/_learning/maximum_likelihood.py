"""Maximise a log-likelihood by scoring, with the information that its terms' own scores give.

That is the method of Berndt, Hall, Hall and Hausman. Merging makes the likelihood slightly rough,
so the differences that stand for derivatives are wide.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hmmjoint._engine.observation import Vector
from hmmjoint._learning.excerpt import Excerpt
from hmmjoint._learning.parameters import Parameter
from hmmjoint._model.link import Link

_OUTLYING, _SMALL = 10, 1.0  # a frame's squared change, against the median's and outright
_LONGEST_STEP, _FARTHEST, _MOST_DOUBLINGS = 1.0, 4.0, 5
_TOLERANCE = 0.1  # nats; being one standard error off costs 0.5
_ROUGH_TOLERANCE = 4e-4  # nats a symbol
_OPTIMISM = 4  # how much more than a step promises may yet be gained


class Trial(NamedTuple):
    link: Link
    terms: Vector

    @property
    def log_likelihood(self) -> float:
        return float(self.terms.sum())


def climb(
    excerpt: Excerpt,
    trial: Trial,
    parameters: Sequence[Parameter],
    steps: int,
    roughly: bool,
    goal: float = -math.inf,
) -> Trial:
    """Take up to so many steps. Give up as soon as the log-likelihood `goal` is out of reach.

    To climb `roughly`, the slopes come from each half of the frames in turn, and gains that no
    receiver would notice are left.
    """
    parts = excerpt.halves if roughly else [(slice(None), excerpt)]
    tolerance = max(_TOLERANCE, roughly * _ROUGH_TOLERANCE * excerpt.size)
    for count in range(steps if parameters else 0):
        side, (frames, part) = (-1) ** count, parts[count % len(parts)]
        slopes = _slopes(part, trial._replace(terms=trial.terms[frames]), parameters, side)
        information = len(parts) * _information(slopes)
        # A one-sided difference holds half the curvature, which the information gives back.
        curvature = side * _differences(parameters) * information.diagonal() / 2
        gradient = len(parts) * slopes.sum(axis=1) + curvature
        step = np.linalg.solve(information + np.eye(len(gradient)), gradient)
        promise = gradient @ step / 2
        if promise < tolerance or trial.log_likelihood + _OPTIMISM * promise < goal:
            break
        step /= max(1, abs(step).max() / _LONGEST_STEP)
        before, trial = trial, _along(excerpt, trial, parameters, step, float(gradient @ step))
        if trial.log_likelihood < before.log_likelihood + tolerance:
            break
    return trial


def covariance(excerpt: Excerpt, trial: Trial, parameters: Sequence[Parameter]) -> Vector:
    """Of the parameters, from the Fisher information."""
    if not parameters:
        return np.zeros((0, 0))
    up, down = (_slopes(excerpt, trial, parameters, side) for side in (1, -1))
    information = _information((up + down) / 2)
    return np.linalg.inv(information + 1e-4 * np.eye(len(parameters))).astype(float)


def _differences(parameters: Sequence[Parameter]) -> Vector:
    return np.array([parameter.difference for parameter in parameters])


def _slopes(excerpt: Excerpt, trial: Trial, parameters: Sequence[Parameter], side: int) -> Vector:
    """Of every term, (parameters, terms), by a difference to one side."""
    moved = (parameter.move(trial.link, side * parameter.difference) for parameter in parameters)
    changes = np.array([excerpt.terms(link) - trial.terms for link in moved])
    # A frame that changes far more than the others is one where the filter has locked differently.
    sizes = np.square(changes).sum(axis=-1, keepdims=True)
    changes *= sizes <= _OUTLYING * np.median(sizes, axis=1, keepdims=True) + _SMALL
    return changes.reshape(len(parameters), -1) / (side * _differences(parameters))[:, None]


def _information(slopes: Vector) -> Vector:
    centred = slopes - slopes.mean(axis=1, keepdims=True)
    return centred @ centred.T


def _along(
    excerpt: Excerpt, trial: Trial, parameters: Sequence[Parameter], step: Vector, slope: float
) -> Trial:
    """Far from the top the information is too large, and the step too short: double it."""

    def at(length: float) -> Trial:
        link = trial.link
        for parameter, distance in zip(parameters, (length * step).tolist(), strict=True):
            link = parameter.move(link, distance)
        return Trial(link, excerpt.terms(link))

    best = at(1)
    if best.log_likelihood < trial.log_likelihood:
        return max(trial, at(1 / 3), key=lambda t: t.log_likelihood)
    for doublings in range(min(_MOST_DOUBLINGS, int(math.log2(_FARTHEST / abs(step).max())))):
        # A parabola with this slope is higher at twice the length only if it has kept 2/3 of it.
        if best.log_likelihood - trial.log_likelihood < 2 / 3 * slope * 2**doublings:
            break
        if (further := at(2 ** (doublings + 1))).log_likelihood < best.log_likelihood:
            break
        best = further
    return best
