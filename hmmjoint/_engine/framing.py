"""A stretch of a link's frame, as the plain arrays that the kernel reads."""

import functools
import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmmjoint._kernel.job import BACKWARD, FORWARD, NO_MESSAGE, Pattern, Phase, Sweep
from hmmjoint._kernel.symmetry import roots_of_unity
from hmmjoint._model.link import Link
from hmmjoint._model.user import User

Array = NDArray[Any]
_LONGEST_CACHED = 2**13
_NEVER = (0, -1)  # a range of times; a filter that starts warm knows the phase throughout
_PAST = 0  # the checkpoint of the forward message


class Framing(NamedTuple):
    patterns: tuple[Pattern, ...]
    rotations: Array
    phase: Phase


class Symmetries(NamedTuple):
    """How many rotations of a channel one component may stand for."""

    always: tuple[int, ...]  # for each user
    until_pilot: tuple[int, int]  # for user 0, in each direction


def frame_stretch(
    link: Link, start: int, length: int, powers: tuple[float, ...], symmetries: Symmetries
) -> Framing:
    """Symbols `start` onwards, with the users at these `powers`."""
    build = _cached if length <= _LONGEST_CACHED else _build
    return build(link, start, length, powers, symmetries)


def _build(
    link: Link, start: int, length: int, powers: tuple[float, ...], symmetries: Symmetries
) -> Framing:
    turns = [_rotations(n) for n in symmetries.always]
    own_turns = _rotations(max(symmetries.until_pilot))
    own, *others = (
        _pattern(user.starting_at(start), power, rotations, length)
        for user, power, rotations in zip(link.users, powers, [own_turns, *turns[1:]], strict=True)
    )
    pilots = np.flatnonzero(own.known)
    first, last = pilots[[0, -1]] if len(pilots) else (length, -1)
    unknown = np.array(
        [[own.first_data[FORWARD] + 1, first], [last, own.first_data[BACKWARD] - 1], _NEVER]
    )
    for way, n in enumerate(symmetries.until_pilot):
        if n == 1 or not own.data_before[-1] or unknown[way, 0] > unknown[way, 1]:
            unknown[way], own.first_data[way] = _NEVER, -1
    rotations = np.array(list(itertools.product(*turns)))
    return Framing((own, *others), rotations, Phase(own_turns, unknown))


_cached = functools.lru_cache(maxsize=32)(_build)


def _rotations(n: int) -> Array:
    return np.array(roots_of_unity(n or 1))


def _pattern(user: User, power: float, rotations: Array, length: int) -> Pattern:
    data_before, is_data = np.zeros(length + 1, np.int64), user.data_mask(length)
    np.cumsum(is_data, out=data_before[1:])
    points = np.array(user.constellation.points or (0j,))
    images = abs(np.outer(points, rotations)[..., None] - points).argmin(axis=-1)
    sizes = np.bincount(images.min(axis=1), minlength=len(points))
    return Pattern(
        amplitude=math.sqrt(power),
        points=points,
        log_orbit=np.array([math.log(size) if size else -math.inf for size in sizes]),
        known=user.known_symbols(length),
        data_before=data_before,
        bits_per_symbol=user.constellation.bits_per_symbol,
        first_data=np.array([is_data.argmax(), length - 1 - is_data[::-1].argmax(), -1]),
    )


@functools.lru_cache(maxsize=32)
def schedule(
    length: int, begin: int, end: int, segment: int, warm: bool = False
) -> tuple[NDArray[np.int64], int]:
    """The sweeps that give outputs from `begin` to `end`, and how many checkpoints they need.

    Future messages are held for one `segment` at a time, or not found at all if that is 0. A first
    backward pass leaves a checkpoint at each segment's end, so memory hardly grows with the length.
    With `warm`, a forward pass comes before all, and each filter starts where the last ended.
    """
    edges = [*range(begin, end, segment or end - begin), end]
    futures: dict[int, int] = {}
    sweeps, source = [], NO_MESSAGE
    if warm:
        futures[length] = source = _PAST + 1
        sweeps.append(Sweep(FORWARD, 0, length, NO_MESSAGE, source, False, scored=True, turns=True))
    sweep = functools.partial(Sweep, warm=warm)
    for start, stop in reversed(list(itertools.pairwise([*edges[1:], length])) if segment else []):
        if start < stop:
            sweeps.append(sweep(BACKWARD, start, stop, source, _PAST + 1 + len(futures), False))
            futures[start] = source = sweeps[-1].target
    if begin:
        sweeps.append(sweep(FORWARD, 0, begin, NO_MESSAGE, _PAST, False))
    for start, stop in itertools.pairwise(edges):
        turns = warm and not start
        if segment:
            future, target = futures.get(stop, NO_MESSAGE), _PAST if turns else NO_MESSAGE
            sweeps.append(sweep(BACKWARD, start, stop, future, target, True, turns=turns))
        past, target = _PAST if start or turns else NO_MESSAGE, _PAST if stop < end else NO_MESSAGE
        sweeps.append(sweep(FORWARD, start, stop, past, target, True, scored=not warm))
    return np.array(sweeps, np.int64), 1 + len(futures)
