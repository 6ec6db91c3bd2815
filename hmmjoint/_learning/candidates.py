"""The links that a search tries: its first guesses, and those one change away from a link."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from hmmjoint._engine.observation import Samples
from hmmjoint._learning.excerpt import Excerpt
from hmmjoint._learning.moments import fit_pilots, mean_offset, mean_power, reflections
from hmmjoint._learning.parameters import (
    doppler_spread,
    from_reflections,
    innovation,
    levels,
    with_levels,
    with_user,
)
from hmmjoint._model import autoregression
from hmmjoint._model.constellation import BPSK, GAUSSIAN, QPSK, Constellation
from hmmjoint._model.fading import Fading, GaussMarkov, Jakes, Rician, scatter_of
from hmmjoint._model.link import Link
from hmmjoint._model.user import User

UNKNOWN_FADING = GaussMarkov(0.98)
"""Fast enough to follow most channels, and a small frequency offset."""

_LEAST_SHARE = 0.03  # of the power, for the desired user and for the rest
_NOISE_SHARES = (0.7, 0.25, 0.05)  # what may be left of it beside a new user
_UNEXPLAINED = 0.25  # of 16-QAM's power, against what QPSK explains
_SLOWEST_AUTOREGRESSION = 0.999  # a correlation
_FAST_DOPPLERS = (0.008, 0.02)
_SLIGHT_OFFSET = 0.005
_FIRST_BREAK_PROBABILITY = 1e-3
_LEAST_TRACKING_NOISE = 0.01  # it stands for the interference that detection leaves behind


def rescaled(link: Link, total_power: float) -> Link:
    factor = total_power / link.total_power
    return with_levels(link, {name: level * factor for name, level in levels(link).items()})


def from_pilots(excerpt: Excerpt, like: Link) -> list[Link]:
    """The desired user alone, with all else as noise: one link for each likely frequency offset."""
    samples = excerpt.samples(like)
    total = float(mean_power(samples).mean())
    pilots = fit_pilots(samples, excerpt.aligned(like).desired)
    power = total * min(max(pilots.power / total, _LEAST_SHARE), 1 - _LEAST_SHARE)
    told, offsets = like.desired.frequency_offset, pilots.offsets
    is_shared = any(any(user.pilots) for user in like.users[1:])  # theirs may pass for an offset
    if is_shared or not offsets or any(abs(f - told) < _SLIGHT_OFFSET for f in offsets):
        offsets = [told, *offsets]
    return [
        replace(
            like,
            users=(replace(like.desired, power=power, fading=pilots.fading, frequency_offset=f),),
            noise_variance=total - power,
            break_probability=like.break_probability or _FIRST_BREAK_PROBABILITY,
        )
        for f in dict.fromkeys(offsets)
    ]


def with_interferers(link: Link, *others: User) -> Iterator[Link]:
    """Part of the noise goes to these users, in proportion to their powers."""
    for share in _NOISE_SHARES:
        unit = (1 - share) * link.noise_variance / sum(user.power for user in others)
        added = (replace(user, power=unit * user.power) for user in others)
        yield replace(link, users=(*link.users, *added), noise_variance=share * link.noise_variance)


def with_third_user(link: Link, may_split: bool) -> Iterator[Link]:
    """Beside a small first interferer, or as two in place of one that may be their sum."""
    desired, first = link.users
    added = User(fading=UNKNOWN_FADING, constellation=QPSK)
    if stays := first.constellation in (BPSK, QPSK) or any(first.pilots + first.preamble):
        yield from with_interferers(link, added)
    if may_split and (first.constellation == QPSK or not stays):
        merged = replace(link, users=(desired,), noise_variance=first.power + link.noise_variance)
        twin = replace(added, fading=first.fading)
        for weaker in (twin, added):
            yield from with_interferers(merged, replace(twin, power=2), weaker)


def evened(link: Link) -> Iterator[Link]:
    """Two interferers of one power and law. A weak, fast one may stand for a strong, slow one."""
    desired, *others = link.users
    power = sum(user.power for user in others) / len(others)
    for law in (user.fading for user in others):
        yield replace(link, users=(desired, *(replace(u, power=power, fading=law) for u in others)))


def without_last_user(link: Link) -> Iterator[Link]:
    """Its power may have been noise, or nothing."""
    for noise in (link.noise_variance, link.noise_variance + link.users[-1].power):
        yield replace(link, users=link.users[:-1], noise_variance=noise)


def modulated(link: Link, k: int, constellation: Constellation, offset: float) -> Link:
    """A Gaussian user's offset can't be seen."""
    offset = 0.0 if constellation is GAUSSIAN else offset
    return with_user(link, k, constellation=constellation, frequency_offset=offset)


def remodulated(
    bases: Iterable[Link], k: int, constellation: Constellation, offsets: Sequence[float]
) -> Iterator[Link]:
    """User k of each link that has one, at its own frequency offset and at each of these."""
    for base in (base for base in bases if k < len(base.users)):
        for offset in (base.users[k].frequency_offset, *offsets):
            yield modulated(base, k, constellation, offset)


def quieter(link: Link) -> Link:
    """Most of the noise may be the part of a user that the link failed to follow."""
    return replace(link, noise_variance=_NOISE_SHARES[1] * link.noise_variance)


def less_noisy(link: Link) -> Link:
    """Too few points leave some of the interferer's power to the noise. Give it back."""
    noise = link.noise_variance
    moved = noise - max(noise - _UNEXPLAINED * link.users[1].power, _NOISE_SHARES[1] * noise)
    return with_levels(
        link, {"interferer": link.users[1].power + moved, "noise_variance": noise - moved}
    )


def recast(link: Link, constellation: Constellation) -> Link:
    """The desired user with other points. Its pilots keep their relation to the first one."""
    user = link.desired
    factor = constellation.points[0] / (user.constellation.points[0] or constellation.points[0])
    pilots, preamble = ([x and x * factor for x in known] for known in (user.pilots, user.preamble))
    power = user.power / abs(factor) ** 2
    return with_user(
        link, 0, constellation=constellation, pilots=pilots, preamble=preamble, power=power
    )


def of_other_order(link: Link, k: int) -> Iterator[Link]:
    """Jakes in place of first-order fading, or the reverse, at a speed that tracks alike."""
    law, noise = scatter_of(link.users[k].fading), _tracking_noise(link, k)
    if isinstance(law, GaussMarkov):
        doppler = _doppler_like(law, noise)
        hidden = innovation(link)  # first-order fading may stand for noise
        for factor, share in ((0.5, 0.1), (1, 0.1), (2, 0.1), (0.5, 0.5), (0.75, 0.5)):
            trial = _with_scatter(link, k, Jakes(min(factor * doppler, 0.25)))
            yield replace(trial, noise_variance=max(link.noise_variance, share * hidden))
    elif isinstance(law, Jakes):
        step = 2 * ((2 * math.pi * law.doppler) ** 4 * noise) ** (1 / 3)
        for factor in (0.5, 2):
            yield _with_scatter(link, k, GaussMarkov(math.sqrt(max(1 - factor * step, 0))))
    else:
        correlation = float(abs(law.autocorrelation(1)))
        yield _with_scatter(link, k, GaussMarkov(correlation))
        yield _with_scatter(link, k, Jakes(math.acos(correlation) / (math.pi * math.sqrt(2))))


def faster(link: Link, k: int) -> Iterator[Link]:
    """A law that is far too slow leaves the user to the noise, and no small step shows that."""
    if doppler_spread(link.users[k]) < _FAST_DOPPLERS[0]:
        for law in (UNKNOWN_FADING, *map(Jakes, _FAST_DOPPLERS)):
            yield _with_scatter(quieter(link), k, law)


def of_second_order(link: Link, k: int) -> Iterator[Link]:
    """The autoregression that is nearest to the user's law, and free to leave it."""
    match scatter_of(link.users[k].fading):
        case Jakes(doppler) if doppler > 1e-3:
            lattice = autoregression.nearest_to_jakes(doppler, 2, _tracking_noise(link, k))
            yield _with_scatter(link, k, from_reflections(lattice.reflections))
        case GaussMarkov(correlation) if correlation < _SLOWEST_AUTOREGRESSION:
            yield _with_scatter(link, k, from_reflections([correlation, -0.2]))


def centred(link: Link, channel: Samples) -> Iterator[Link]:
    """The desired user at the offset that its tracked channel shows. It may then fade slowly."""
    offset, power = mean_offset(channel), float(mean_power(channel).mean())
    if abs(offset - link.desired.frequency_offset) > doppler_spread(link.desired) / 2:
        decay = 1 - max(reflections(channel, offset)[0], 0)
        for law in (link.desired.fading, GaussMarkov(1 - decay), GaussMarkov(1 - decay / 10)):
            yield with_user(link, 0, frequency_offset=offset, fading=law, power=power)


def like_the_channel(link: Link, channel: Samples) -> Iterator[Link]:
    """The desired user with the autoregression of its tracked channel."""
    lattice = reflections(channel, link.desired.frequency_offset)
    if 0 < min(map(abs, lattice)) <= max(map(abs, lattice)) < _SLOWEST_AUTOREGRESSION:
        power = float(mean_power(channel).mean())
        yield with_user(link, 0, fading=from_reflections(lattice), power=power)


def with_line_of_sight(link: Link, k: int, k_db: float, power: float) -> Iterator[Link]:
    """The scatter is the weaker for it, and so must be faster to change the channel as much."""
    law, share = link.users[k].fading, Rician(k_db).scattered_share
    faster: list[Fading] = [law]
    if isinstance(law, GaussMarkov):
        faster = [GaussMarkov(max(1 - (1 - law.correlation) / share, 0))]
    elif isinstance(law, Jakes):
        faster = [Jakes(min(law.doppler / share**exponent, 0.25)) for exponent in (0.25, 0.4)]
    for scatter in faster:
        yield with_user(link, k, fading=Rician(k_db, scatter), power=power)


def without_line_of_sight(link: Link, k: int) -> Iterator[Link]:
    if isinstance(law := link.users[k].fading, Rician):
        yield with_user(link, k, fading=law.scatter)
        yield with_user(link, k, fading=GaussMarkov(link.users[k].correlation))


def _with_scatter(link: Link, k: int, scatter: Fading) -> Link:
    law = link.users[k].fading
    return with_user(
        link, k, fading=Rician(law.k_db, scatter) if isinstance(law, Rician) else scatter
    )


def _tracking_noise(link: Link, k: int) -> float:
    return max(link.noise_variance / link.users[k].power, _LEAST_TRACKING_NOISE)


def _doppler_like(law: GaussMarkov, noise: float) -> float:
    """A first-order filter best tracks Jakes fading at 1 - a^2 = 2 ((2 pi doppler)^4 N0)^(1/3)."""
    return (((1 - law.correlation**2) / 2) ** 3 / noise) ** 0.25 / (2 * math.pi)
