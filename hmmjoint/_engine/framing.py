"""A stretch of a link's frame, as the plain arrays that the kernel reads."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmmjoint._kernel.job import Pattern, Startup, Symmetry
from hmmjoint._model.link import Link, User

_LONGEST_CACHED = 2**13
_PILOTS_TO_STEADY = 7


class Framing(NamedTuple):
    patterns: tuple[Pattern, Pattern]
    symmetry: Symmetry
    startups: tuple[Startup, Startup]
    noise: NDArray[np.float64]


def frame_stretch(link: Link, start: int, length: int, rotations: int, as_noise: bool) -> Framing:
    """Symbols `start` onwards, at unit total power; `as_noise` makes the interferer noise."""
    build = _cached if length <= _LONGEST_CACHED else _build
    return build(link, start, length, rotations, as_noise)


def _build(link: Link, start: int, length: int, rotations: int, as_noise: bool) -> Framing:
    desired, *others = (_pattern(user, start, length, link.total_power) for user in link.users)
    noise = np.full(length, link.noise_variance / link.total_power)
    if others and as_noise:
        other = others.pop()
        noise += other.amplitude**2 * np.where(np.diff(other.bits_before), 1, abs(other.known) ** 2)
    interferer = others[0] if others else _silence(length)
    return Framing(
        (desired, interferer),
        _symmetry(desired.points, interferer.points, rotations),
        _startups(desired, interferer),
        noise,
    )


_cached = functools.lru_cache(maxsize=32)(_build)


def _pattern(user: User, start: int, length: int, total_power: float) -> Pattern:
    user = user.starting_at(start)
    bits_before = np.zeros(length + 1, np.int64)
    np.cumsum(user.data_mask(length) * user.constellation.bits_per_symbol, out=bits_before[1:])
    points = np.array(user.constellation.points)
    amplitude = math.sqrt(user.power / total_power)
    correlation = abs(user.fading.transition(1, 0.01).item())
    return Pattern(amplitude, correlation, points, user.known_symbols(length), bits_before)


def _silence(length: int) -> Pattern:
    no_bits = np.zeros(length + 1, np.int64)
    return Pattern(0.0, 0.0, np.zeros(1, complex), np.zeros(length, complex), no_bits)


def _symmetry(
    own_points: NDArray[np.complex128], points: NDArray[np.complex128], order: int
) -> Symmetry:
    rotations = np.exp(2j * np.pi * np.arange(order) / order)
    images = abs(np.outer(points, rotations)[..., None] - points).argmin(axis=-1)
    sizes = np.bincount(images.min(axis=1), minlength=len(points))
    log_orbit = np.array([math.log(size) if size else -math.inf for size in sizes])
    antipodal = all(np.array_equal(p[::-1], -p) for p in (own_points, points))
    return Symmetry(rotations, log_orbit, antipodal)


def _startups(desired: Pattern, interferer: Pattern) -> tuple[Startup, Startup]:
    """Until its second pilot, a filter must hold h's sign and the users' identities open."""
    length = len(desired.known)
    data, pilots = np.flatnonzero(np.diff(interferer.bits_before)), np.flatnonzero(desired.known)

    def startup(data: Any, pilots: Any, never: int) -> Startup:
        marks = ((data, 1), (pilots, 2), (pilots, _PILOTS_TO_STEADY))
        return Startup(*(int(times[n - 1]) if len(times) >= n else never for times, n in marks))

    return startup(data, pilots, length), startup(data[::-1], pilots[::-1], -1)
