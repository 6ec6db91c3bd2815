"""The quantities that a fit reports, and their standard errors."""

import math

import numpy as np

from hmmjoint._learning.maximum_likelihood import covariance
from hmmjoint._learning.parameters import USERS, is_lossy
from hmmjoint._learning.search import NOISE, USERS_AND_NOISE, Search
from hmmjoint._model.fading import Jakes, Rician, scatter_of
from hmmjoint._model.link import Link

_DIFFERENCE = 1e-3
_JAKES_BIAS, _LOSSY_BIAS, _SHARED_BIAS = 0.08, 0.2, 0.4  # as distances of a `Parameter`
_LOOSEST = 0.5  # a relative error
_LOOSEST_K_DB = 3.0


def quantities(link: Link) -> dict[str, float]:
    """The link's numbers, by the names of `Fit.standard_errors`."""
    found: dict[str, float] = {}
    for name, user in zip(USERS, link.users, strict=False):
        own = {"correlation": user.correlation, "power": user.power}
        if isinstance(scatter := scatter_of(user.fading), Jakes):
            own["doppler"] = scatter.doppler
        if isinstance(user.fading, Rician):
            own["k_db"] = user.fading.k_db
        if user.frequency_offset:
            own["frequency_offset"] = user.frequency_offset
        prefix = "" if name == "desired" else f"{name}_"
        found |= {prefix + key: value for key, value in own.items()}
    found["noise_variance"] = link.noise_variance
    if link.break_probability:
        found["break_probability"] = link.break_probability
    return found


def standard_errors(search: Search) -> dict[str, float]:
    """Of the best link, by the delta method. They are infinite for what the data leaves open."""
    link, parameters = search.link, search.parameters(search.link)
    spread = covariance(search.excerpt, search.best, parameters)
    spread += np.diag([_bias(link, p.owner) ** 2 for p in parameters])
    sides = [[quantities(p.move(link, x)) for x in (_DIFFERENCE, -_DIFFERENCE)] for p in parameters]
    errors = {}
    for name, value in quantities(link).items():
        # An infinite k_db stays so, and inf - inf is no number.
        changes = np.array([up[name] != down[name] and up[name] - down[name] for up, down in sides])
        slopes = changes / (2 * _DIFFERENCE)
        error = math.sqrt(slopes @ spread @ slopes)
        errors[name] = math.inf if error > _loosest_error(name, value) else error
    return errors


def _bias(link: Link, owner: str) -> float:
    """What the filter's approximations add to an error, however many symbols there are."""
    if owner not in USERS_AND_NOISE:
        return 0.0
    if len(link.users) > 2 and owner in (*USERS[1:], NOISE):
        return _SHARED_BIAS
    has_jakes = any(isinstance(scatter_of(user.fading), Jakes) for user in link.users)
    return _LOSSY_BIAS if is_lossy(link) else _JAKES_BIAS * has_jakes


def _loosest_error(name: str, value: float) -> float:
    if name.endswith("k_db"):
        return _LOOSEST_K_DB
    return math.inf if name.endswith("frequency_offset") else _LOOSEST * value
