"""The model: on each antenna, y is the sum over users of h x, plus white noise."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import InitVar, dataclass
from pathlib import Path
from typing import Any, ClassVar

from hmmjoint import _checks
from hmmjoint._model import link_file, link_table
from hmmjoint._model.constellation import BPSK, GAUSSIAN, Constellation
from hmmjoint._model.fading import Fading
from hmmjoint._model.user import POWER_RANGE, User

MAX_USERS = 4
MAX_ANTENNAS = 64
MAX_BREAK_PROBABILITY = 0.1
_GAIN_RANGE = (1e-20, 1e20)
_NOT_GIVEN: Any = object()


@dataclass(frozen=True, init=False)
class Link:
    """One to four users and white noise, on some receive antennas.

    Parameters
    ----------
    users : sequence of User
        User 0 is the desired one, and user 1 the interferer.
    desired, interferer : User
        Short for users 0 and 1. `interferer=None` leaves the desired user alone.
    noise_variance : float
        N0, per complex sample per antenna.
    antennas : int
    antenna_gains, dc_offset : sequence with a number for each antenna, optional
        The front end delivers gain * y + offset. Gains are positive amplitudes. Receivers undo
        both, and channels, powers and the noise are those before it.
    break_probability : float
        The chance that all the channels start afresh at a symbol, as between bursts.
    intermittent : bool
        Whether the desired user may be off the air for stretches. `BeliefPropagation` then finds
        them and leaves them out, so that their LLRs are 0. The simulator draws none.

    Examples
    --------
    >>> link = Link.from_db(snr_db=20, sir_db=3, correlation=0.99, antennas=2, pilot_period=4)
    >>> link.noise_variance, round(link.interferer.power, 3)
    (0.01, 0.501)
    """

    users: tuple[User, ...]
    noise_variance: float
    antennas: int
    antenna_gains: tuple[float, ...]
    dc_offset: tuple[complex, ...]
    break_probability: float
    intermittent: bool
    # `dataclasses.replace` passes this on, and with it the old `users` beside a new `desired`.
    _replacing: InitVar[bool] = True

    KEYS: ClassVar[tuple[str, ...]] = link_table.KEYS
    """What `from_dict` takes."""

    def __init__(
        self,
        *,
        users: Iterable[User] = (),
        desired: User = _NOT_GIVEN,
        interferer: User | None = _NOT_GIVEN,
        noise_variance: float,
        antennas: int = 1,
        antenna_gains: Iterable[float] = (),
        dc_offset: Iterable[complex] = (),
        break_probability: float = 0.0,
        intermittent: bool = False,
        _replacing: bool = False,
    ) -> None:
        _checks.instance("users", users, Iterable)
        users = list(users)
        if users and not _replacing and (desired, interferer) != (_NOT_GIVEN, _NOT_GIVEN):
            raise ValueError("give users, or desired and interferer, not both")
        if desired is not _NOT_GIVEN:
            _checks.instance("desired", desired, User)
            users[:1] = [desired]
        if not users:
            raise ValueError("the link needs users, or a desired user")
        if interferer is None:
            del users[1:]
        elif interferer is not _NOT_GIVEN:
            _checks.instance("interferer", interferer, User)
            users[1:2] = [interferer]
        _check_users(users)
        antennas = _checks.whole_number("antennas", antennas, 1, MAX_ANTENNAS)
        gains = _per_antenna("antenna_gains", antenna_gains, antennas)
        _checks.one_of("intermittent", intermittent, (True, False))
        vars(self).update(
            users=tuple(users),
            noise_variance=_checks.real_number("noise_variance", noise_variance, *POWER_RANGE),
            antennas=antennas,
            antenna_gains=tuple(
                _checks.real_number("antenna_gains", g if g.imag else g.real, *_GAIN_RANGE)
                for g in gains
            ),
            dc_offset=_per_antenna("dc_offset", dc_offset, antennas),
            break_probability=_checks.real_number(
                "break_probability", break_probability, 0, MAX_BREAK_PROBABILITY
            ),
            intermittent=bool(intermittent),
        )

    @property
    def desired(self) -> User:
        """User 0."""
        return self.users[0]

    @property
    def interferer(self) -> User | None:
        """User 1, if there is one."""
        return self.users[1] if len(self.users) > 1 else None

    @property
    def period(self) -> int:
        """After how many symbols all the users' pilots repeat."""
        return math.lcm(*(len(user.pilots) or 1 for user in self.users))

    @property
    def total_power(self) -> float:
        """E|y|^2 on one antenna while every user sends data."""
        return sum(user.power for user in self.users) + self.noise_variance

    @property
    def snr_db(self) -> float:
        """The desired user's power over N0."""
        return 10 * math.log10(self.desired.power / self.noise_variance)

    @property
    def sir_db(self) -> float:
        """The desired user's power over user 1's; infinite when there is no interferer."""
        if self.interferer is None:
            return math.inf
        return 10 * math.log10(self.desired.power / self.interferer.power)

    @classmethod
    def from_db(
        cls,
        snr_db: float,
        sir_db: float | None = None,
        *,
        correlation: float | None = None,
        doppler: float | None = None,
        fading: Fading | None = None,
        antennas: int = 1,
        pilot_period: int | None = 4,
        constellation: Constellation = BPSK,
    ) -> "Link":
        """A unit-power desired user with periodic pilots, and a like interferer with none.

        Parameters
        ----------
        snr_db, sir_db : float
            The desired power over N0 and over the interferer's. None or inf: no interferer.
        correlation, doppler, fading
            One of them: `GaussMarkov(correlation)`, `Jakes(doppler)` or any law. The default is
            correlation 0.99.
        pilot_period : int or None
            Every so many symbols, from the first, is the all-zero-bits point.
        """
        levels = {"snr_db": snr_db, "sir_db": sir_db}
        law = {"correlation": correlation, "doppler": doppler, "fading": fading}
        frame = {"antennas": antennas, "pilot_period": pilot_period, "constellation": constellation}
        return cls.from_dict(levels | law | frame)

    @classmethod
    def from_dict(cls, table: Mapping[str, Any]) -> "Link":
        """A link from the keys of `from_db` and others, as a TOML file holds them.

        The tables `desired`, `interferer` and `interferers.<name>` hold one user's settings
        (`User.KEYS`), which override the link's. The manual's conventions list every key.

        Examples
        --------
        >>> far = {"sir_db": 6, "constellation": "gaussian"}
        >>> table = {"snr_db": 20, "sir_db": 3, "doppler": 0.02, "interferers": {"far": far}}
        >>> Link.from_dict(table).users[2].fading
        Jakes(doppler=0.02)
        """
        users, noise = link_table.users_and_noise(table)
        receiver = {key: table[key] for key in link_table.RECEIVER_KEYS if key in table}
        return cls(users=users, noise_variance=noise, **receiver)

    def to_dict(self) -> dict[str, Any]:
        """The table of plain numbers, text and lists from which `from_dict` gives this link."""
        shared = {
            "noise_variance": self.noise_variance,
            "antennas": self.antennas,
            "antenna_gains": list(self.antenna_gains),
            "dc_offset": link_table.plain(self.dc_offset),
            "break_probability": self.break_probability,
            "intermittent": self.intermittent,
        }
        given = {key: value for key, value in shared.items() if value}
        return given | link_table.user_tables(self.users)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Link":
        """The link in a TOML file: the keys of `from_dict`, at its top or in a [link] table."""
        table = link_file.read_table(path)
        try:
            return cls.from_dict(table)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{path}: {error}") from None

    def write(self, path: str | os.PathLike[str]) -> None:
        """Save a TOML file from which `read`, and the command's --link, give this link exactly."""
        table = self.to_dict()
        if self.interferer is None:  # the command would otherwise look for one
            table["sir_db"] = math.inf
        Path(path).write_text(link_file.as_toml(table), encoding="utf-8")

    @staticmethod
    def override(table: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
        """A copy of a table for `from_dict`, with `changes` laid over it.

        A change sets aside every other way in which the table gives the same quantity. A change to
        a key of the link also sets aside what the users' own tables say of it. Keys of `table`
        that are no part of a link are kept.

        Examples
        --------
        >>> table = {"noise_variance": 0.1, "desired": {"doppler": 0.01, "power": 2}}
        >>> Link.override(table, {"snr_db": 5, "correlation": 0.9})
        {'snr_db': 5, 'correlation': 0.9, 'desired': {'power': 2}}
        """
        return link_table.override(table, changes)


def _per_antenna(name: str, values: Any, antennas: int) -> tuple[complex, ...]:
    numbers = _checks.complex_numbers(name, values)
    if len(numbers) not in (0, antennas):
        raise ValueError(f"{name} needs a number for each of {antennas} antenna(s), got {values!r}")
    return numbers


def _check_users(users: list[User]) -> None:
    _checks.whole_number("the number of users", len(users), 1, MAX_USERS)
    for k, user in enumerate(users):
        _checks.instance(f"users[{k}]", user, User)
    if users[0].constellation is GAUSSIAN:
        raise ValueError("the desired user's constellation can't be GAUSSIAN, which has no bits")
