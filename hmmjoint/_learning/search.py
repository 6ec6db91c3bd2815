"""Keep the best of the links tried, by likelihood with a penalty for size."""

import copy
import math
from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from hmmjoint._learning import candidates
from hmmjoint._learning.excerpt import Excerpt, Smoothed
from hmmjoint._learning.maximum_likelihood import Trial, climb
from hmmjoint._learning.moments import is_clear, rounding_noise
from hmmjoint._learning.parameters import (
    USERS,
    Limits,
    Parameter,
    is_lossy,
    is_rough,
    obeying,
    parameters_of,
    with_user,
)
from hmmjoint._model.fading import Autoregressive, scatter_of
from hmmjoint._model.link import Link
from hmmjoint._model.user import User

NOISE = "noise_variance"
USERS_AND_NOISE = (*USERS, *(f"{name}_frequency_offset" for name in USERS), NOISE)
_ALL_BUT_DC = (*USERS_AND_NOISE, "antenna_gains", "break_probability")

_STEPS, _FIRST_STEPS = 3, 5
_LOUDEST = 2.0  # a user's power, against the samples'; slow fading hardly bounds it otherwise
_PILOTS_ERROR = 0.1  # of the power that they show
_FAINT = 1e-3  # a first guess at the share of a user whose pilots don't show

# In nats a symbol.
_HOPELESS = 0.5  # how far behind the best a changed link may start
_NEGLIGIBLE = 0.002  # a gain that no receiver would notice
_SECOND_INTERFERER = 0.03  # it slows every receiver
_AUTOREGRESSION = 0.02  # it may just beat Jakes at order 2, but a receiver tracks Jakes at order 3


class Search:
    """The `best` link so far. It differs from `like` only in what is not `held`.

    `like` is the first candidate, and should have the front end that the moments show. `alone` is
    the desired user as its pilots show it, with all else as noise. `pilots_power` is its power,
    or 0 if they don't show it clearly.
    """

    def __init__(self, excerpt: Excerpt, like: Link, held: frozenset[str]) -> None:
        self.excerpt, self.like, self.held = excerpt, like, held
        self._measured: list[str] = []
        self.first_cost = math.inf  # before the costly changes were tried
        self._is_final = False
        self._smoothed: tuple[Trial, Smoothed] | None = None
        guesses = candidates.from_pilots(excerpt, like)
        power = guesses[0].desired.power
        energy = min(_mean_energy(u, excerpt.seen.n_symbols) for u in excerpt.aligned(like).users)
        loudest = _LOUDEST * guesses[0].total_power / energy if energy else math.inf
        self._limits = Limits(rounding_noise(excerpt.samples(like), like.desired), loudest)
        self._power_left = guesses[0].noise_variance + _PILOTS_ERROR * power
        self.pilots_power = power if is_clear(power / guesses[0].total_power, excerpt.size) else 0
        others = [replace(user, fading=candidates.UNKNOWN_FADING) for user in like.users[1:]]
        # Without its interferers, a guess could lock on to one of them.
        starts = {
            guess: self._likeliest(
                candidates.with_interferers(guess, *others) if others else [guess]
            )
            for guess in guesses
        }
        self.alone = min(guesses, key=lambda guess: self.cost(starts[guess]))
        told = candidates.rescaled(like, self.alone.total_power)
        told = replace(told, break_probability=self.alone.break_probability)
        turned = with_user(told, 0, frequency_offset=self.alone.desired.frequency_offset)
        self.best = self.fitted(_with_and_without_gains(turned, starts[self.alone].link))
        if not self.pilots_power:  # their offset may be chance too
            faint = with_user(told, 0, power=_FAINT * told.desired.power)
            faint = candidates.rescaled(faint, told.total_power)
            self.keep(self.fitted(_with_and_without_gains(told, faint)))

    @property
    def link(self) -> Link:
        return self.best.link

    def is_free(self, k: int, key: str) -> bool:
        return f"{USERS[k]}_{key}" not in self.held

    def parameters(self, link: Link, also_held: Collection[str] = ()) -> list[Parameter]:
        """A rough likelihood favours loud interferers, so they get only what the pilots leave."""
        limits = self._limits
        if is_rough(link) and self.pilots_power:
            limits = limits._replace(most_power=self._power_left)
        return parameters_of(link, self.held.union(also_held), self.excerpt.seen.n_symbols, limits)

    def smoothed(self) -> Smoothed:
        if self._smoothed is None or self._smoothed[0] is not self.best:
            self._smoothed = self.best, self.excerpt.smoothed(self.excerpt.aligned(self.link))
        return self._smoothed[1]

    def cost(self, trial: Trial) -> float:
        """Twice Schwarz's penalty, as the likelihood is rough. A tie goes to what `like` says."""
        link, like, n = trial.link, self.like, self.excerpt.size
        departures = sum(
            (type(user.fading) is not type(told.fading))
            + (user.constellation != told.constellation)
            for user, told in zip(link.users, like.users, strict=False)
        )
        size = len(self.parameters(link)) + departures / 2
        per_symbol = _AUTOREGRESSION * max(
            _autoregressions(link) - _autoregressions(like), 0
        ) + _SECOND_INTERFERER * (len(link.users) > max(len(like.users), 2))
        return size * max(math.log(n), _NEGLIGIBLE * n) + n * per_symbol - trial.log_likelihood

    def fitted(self, starts: Iterable[Link]) -> Trial:
        """The likeliest of some rough guesses, improved."""
        return self._climbed(self._likeliest(starts), _ALL_BUT_DC, _FIRST_STEPS)

    def refine(self, steps: int = _STEPS) -> None:
        self.best = self._climbed(self.best, (*_ALL_BUT_DC, "dc_offset"), steps)

    def consider(
        self, links: Iterable[Link], owners: Collection[str], behind: float = _HOPELESS
    ) -> bool:
        """Improve the likeliest link by its `owners`' parameters, and keep it if it wins.

        It may start so far `behind` the best, in nats a symbol.
        """
        if not (links := [link for link in links if link != self.link]):
            return False
        trial = self._likeliest(links)
        deficit = self.cost(trial) - self.cost(self.best)
        if deficit > behind * self.excerpt.size:
            return False
        return self.keep(self._climbed(trial, owners, _STEPS, trial.log_likelihood + deficit))

    def branch(self, links: Iterable[Link]) -> "Search | None":
        """A search that goes on from the likeliest of these, unless that is hopeless."""
        other = copy.copy(self)
        other.best = self._likeliest(links)
        deficit = self.cost(other.best) - self.cost(self.best)
        return other if deficit <= _HOPELESS * self.excerpt.size else None

    def keep(self, trial: Trial) -> bool:
        """Make it the best, if it is."""
        if wins := self.cost(trial) < self.cost(self.best):
            self.best = trial
        return wins

    def move_to(self, excerpt: Excerpt) -> None:
        self.excerpt, self._is_final = excerpt, True
        self.best = self._tried(self.link)

    def measure_interference(self) -> None:
        """Where the likelihood can't be trusted with it, take the interferers' power from a moment.

        The posterior mean of the interference has that power as its covariance with the samples.
        """
        link, names = self.link, USERS[1 : len(self.link.users)]
        powers = [p for p in self.parameters(link) if p.owner in names and p.is_level]
        if not self._takes_pilots_power(link) or len(powers) < len(names):
            return
        samples = self.excerpt.samples(link)
        shared = np.vdot(samples - self.smoothed().cleaned, samples).real
        ratio = shared / (self.excerpt.size * link.antennas * sum(u.power for u in link.users[1:]))
        if ratio > 0:
            for power in powers:
                link = power.move(link, math.log(ratio))
            self.best, self._measured = self._tried(link), [f"{name}_power" for name in names]

    def _takes_pilots_power(self, link: Link) -> bool:
        return is_lossy(link) and self.pilots_power > 0

    def _tried(self, link: Link) -> Trial:
        return Trial(link, self.excerpt.terms(link))

    def _allowed(self, link: Link) -> Link:
        if self._takes_pilots_power(link):
            link = with_user(link, 0, power=self.pilots_power)
        if link.noise_variance < self._limits.least_noise:
            link = replace(link, noise_variance=self._limits.least_noise)
        return obeying(link, self.like, self.held)

    def _likeliest(self, links: Iterable[Link]) -> Trial:
        """Rough links are slow, so half of the frames choose among several."""
        links = list(dict.fromkeys(map(self._allowed, links)))
        if len(links) > 2 and any(map(is_rough, links)) and len(self.excerpt.halves) == 2:
            _, half = self.excerpt.halves[0]
            links = [min(links, key=lambda link: self.cost(Trial(link, 2 * half.terms(link))))]
        return min(map(self._tried, links), key=self.cost)

    def _climbed(
        self, trial: Trial, owners: Collection[str], steps: int, goal: float = -math.inf
    ) -> Trial:
        still = ["desired_power", *self._measured] if self._takes_pilots_power(trial.link) else []
        moving = [p for p in self.parameters(trial.link, still) if p.owner in owners]
        roughly = not self._is_final or is_rough(trial.link)
        return climb(self.excerpt, trial, moving, steps, roughly, goal)


def _mean_energy(user: User, n_symbols: int) -> float:
    return float((user.data_mask(n_symbols) + abs(user.known_symbols(n_symbols)) ** 2).mean())


def _with_and_without_gains(*links: Link) -> list[Link]:
    """On a slow channel, unequal powers may be the fading's doing."""
    return [*links, *(replace(link, antenna_gains=()) for link in links)]


def _autoregressions(link: Link) -> int:
    return sum(isinstance(scatter_of(user.fading), Autoregressive) for user in link.users)
