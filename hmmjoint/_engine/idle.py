"""Find the stretches of a recording in which the desired user is not on the air."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hmmjoint._engine import runner
from hmmjoint._engine.observation import Flags, Observation, Samples, Vector
from hmmjoint._model.link import Link
from hmmjoint._model.user import SILENT, User
from hmmjoint._simd.compiling import kernel

_SWITCH = 15.0  # nats that a start or a stop costs
_NEGLIGIBLE = 0.1  # of the mean gain in log-likelihood at a symbol, and of a nat
_GUARD = 4  # symbols kept at each end of an idle stretch, as a burst may end in a fade
_PILOTS_SHOW = 3.0  # a score that chance passes once in 700


def idle_stretches(
    seen: Observation, link: Link, recipe: runner.Recipe, workers: int | None
) -> Flags:
    """Where noise, or interference and noise, explain the samples better than the link does."""
    from scipy.ndimage import minimum_filter1d

    recipe = replace(recipe, wanted=frozenset({"log_likelihood_terms"}))
    seen, samples = replace(seen, priors=(None, *seen.priors[1:])), seen.heard()

    def terms(desired: User) -> Vector:
        found = runner.run(seen, replace(link, users=(desired, *link.users[1:])), recipe, workers)
        return np.where(seen.missing, 0, found["log_likelihood_terms"])

    rivals, own = [noise_terms(samples, link.noise_variance)], terms(link.desired)
    if link.interferer is not None:
        rivals.append(terms(replace(link.desired, pilots=(SILENT,), preamble=())))
    is_idle = np.any([_without_gain(own - rival, seen.missing) for rival in rivals], axis=0)
    is_idle = minimum_filter1d(is_idle, 2 * _GUARD + 1, mode="nearest")
    return _without_pilots(is_idle, samples, link.desired) & ~seen.missing


def noise_terms(samples: Samples, variance: float) -> Vector:
    """log p(y[t]) if it is white noise, and 0 for a sample that is missing."""
    energy = np.square(abs(samples)).sum(axis=-1)
    return -energy / variance - (energy > 0) * samples.shape[-1] * np.log(np.pi * variance)


def likeliest_runs(log_ratios: Vector) -> Flags:
    """Where the log-ratios are positive for long enough to pay for a start and a stop.

    Frames are taken to follow each other, so that a run of idle ones is judged as a whole.
    """
    odds, states = log_ratios.astype(float).ravel(), np.empty(log_ratios.size, bool)
    _viterbi(odds, states, _SWITCH)
    return states.reshape(log_ratios.shape)


def _without_gain(gains: Vector, missing: Flags) -> Flags:
    """A still channel can stay at 0 for little cost, so a near tie counts against the link.

    But a run over which the link does gain is a deep fade.
    """
    least = np.clip(_NEGLIGIBLE * gains.sum() / max(gains.size, 1), 0, _NEGLIGIBLE)
    runs = _numbered(likeliest_runs(least * ~missing - gains))
    return (runs > 0) & (np.bincount(runs.ravel(), gains.ravel()) <= 0)[runs]


def _numbered(flags: Flags) -> NDArray[np.intp]:
    """Each run of flags by its number, from 1. A run may go on into the next frame."""
    from scipy.ndimage import label

    return label(flags.ravel())[0].reshape(flags.shape)


def _without_pilots(is_idle: Flags, samples: Samples, user: User) -> Flags:
    """Keep the runs in which the pilots don't show. The others are where the gain has dropped."""
    known = user.known_symbols(samples.shape[1])
    (times,) = known.nonzero()
    undo = known[times].conj() * np.exp(-2j * np.pi * user.frequency_offset * times)
    pilots = samples[:, times] * undo[:, None]
    agreements = np.sign(np.vecdot(pilots[:, :-1], pilots[:, 1:])).real.ravel()
    runs = _numbered(is_idle)
    total, energy = (np.bincount(runs[:, times[1:]].ravel(), agreements**n) for n in (1, 2))
    return is_idle & ~np.isin(runs, np.flatnonzero(total > _PILOTS_SHOW * np.sqrt(energy)))


@kernel
def _viterbi(odds: np.ndarray, states: np.ndarray, switch: float) -> None:
    """The likeliest path of two states that starts and ends in 0. It overwrites the log-odds."""
    carried = -switch
    for t in range(len(odds)):
        odds[t] += carried
        carried = min(max(odds[t], -switch), switch)
    state = False
    for t in range(len(odds) - 1, -1, -1):
        state = odds[t] > (-switch if state else switch)
        states[t] = state
