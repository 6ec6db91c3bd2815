"""The model: y = h x + h' x' + n on each antenna, with Gauss-Markov fading h and h'."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from hmmjoint import _checks
from hmmjoint._model.constellation import BPSK, Constellation

MAX_ANTENNAS = 64
MAX_PILOT_PERIOD = 10**6
MAX_PILOT_AMPLITUDE = 100
DEFAULT_CORRELATION = 0.99
_POWER_RANGE = (1e-100, 1e100)
_DB_RANGE = (-200, 200)


@dataclass(frozen=True, kw_only=True)
class User:
    """A transmitter and its fading, h[t] = a h[t-1] + w[t].

    Parameters
    ----------
    power : float
        E|h|^2 on each antenna.
    correlation : float
        a, from 0 to 1.
    constellation : Constellation
    pilots : sequence of complex
        Repeats from the end of the preamble to the end of the frame; 0 marks data.
    preamble : sequence of complex
        Known symbols sent once at the start; 0 is silence.

    Examples
    --------
    >>> User(preamble=(1, 0), pilots=(1, 0, 0)).data_mask(6).astype(int)
    array([0, 0, 0, 1, 1, 0])
    """

    power: float = 1.0
    correlation: float = DEFAULT_CORRELATION
    constellation: Constellation = BPSK
    pilots: tuple[complex, ...] = ()
    preamble: tuple[complex, ...] = ()

    KEYS: ClassVar[tuple[str, ...]] = (
        *("power", "correlation", "constellation", "pilots", "preamble"),
        *("doppler", "pilot_period"),
    )
    """What a user's table may hold in `Link.from_dict`."""

    def __post_init__(self) -> None:
        _checks.instance("constellation", self.constellation, Constellation)
        _set(
            self,
            power=_checks.real_number("power", self.power, *_POWER_RANGE),
            correlation=_checks.real_number("correlation", self.correlation, 0, 1),
            pilots=_checks.complex_numbers("pilots", self.pilots),
            preamble=_checks.complex_numbers("preamble", self.preamble),
        )
        if max(map(abs, self.pilots + self.preamble), default=0) > MAX_PILOT_AMPLITUDE:
            raise ValueError(
                f"pilots and preamble are on the constellation's unit scale: at most"
                f" {MAX_PILOT_AMPLITUDE} in magnitude"
            )

    def known_symbols(self, n_symbols: int) -> NDArray[np.complex128]:
        """The preamble and pilots of a frame, with 0 at data symbols."""
        n_symbols = _checks.whole_number("n_symbols", n_symbols, 0, _checks.MAX_SAMPLES)
        cycle = np.array(self.pilots or (0,), np.complex128)
        repeated = np.tile(cycle, n_symbols // len(cycle) + 1)
        return np.concatenate([np.array(self.preamble, np.complex128), repeated])[:n_symbols]

    def data_mask(self, n_symbols: int) -> NDArray[np.bool_]:
        """Which symbols of a frame carry data."""
        mask = self.known_symbols(n_symbols) == 0
        mask[: len(self.preamble)] = False
        return mask

    def bits_in(self, n_symbols: int) -> int:
        """The number of data bits in a frame."""
        cycle = self.pilots or (0,)
        cycles, rest = divmod(max(n_symbols - len(self.preamble), 0), len(cycle))
        return (
            cycles * cycle.count(0) + cycle[:rest].count(0)
        ) * self.constellation.bits_per_symbol

    def modulate(self, bits: NDArray[np.integer], n_symbols: int) -> NDArray[np.complex128]:
        """Whole frames, pilots and all, from their data `bits[frame, bit]`."""
        symbols = np.tile(self.known_symbols(n_symbols), (len(bits), 1))
        symbols[:, self.data_mask(n_symbols)] = self.constellation.modulate(bits)
        return symbols

    def starting_at(self, symbol: int) -> "User":
        """The user whose frames are what is left of this one's from `symbol` on."""
        phase = max(symbol - len(self.preamble), 0) % (len(self.pilots) or 1)
        pilots = self.pilots[phase:] + self.pilots[:phase]
        return replace(self, preamble=self.preamble[symbol:], pilots=pilots)

    def symbols_for(self, n_bits: int) -> int:
        """The length of the shortest frame that carries `n_bits` data bits."""
        n_data = -(-_checks.whole_number("n_bits", n_bits, 0) // self.constellation.bits_per_symbol)
        if n_data == 0:
            return 0
        cycle = self.pilots or (0,)
        places = [place for place, pilot in enumerate(cycle) if pilot == 0]
        if not places:
            raise ValueError("pilots leaves no room for data: it holds no 0")
        cycles, last = divmod(n_data - 1, len(places))
        return len(self.preamble) + cycles * len(cycle) + places[last] + 1


@dataclass(frozen=True, kw_only=True)
class Link:
    """A desired user, perhaps an interferer, and white noise, on `antennas` receive antennas.

    `noise_variance` is N0 per complex sample per antenna.

    Examples
    --------
    >>> link = Link.from_db(snr_db=20, sir_db=3, correlation=0.99, antennas=2, pilot_period=4)
    >>> link.noise_variance, round(link.interferer.power, 3)
    (0.01, 0.501)
    """

    desired: User
    interferer: User | None = None
    noise_variance: float
    antennas: int = 1

    KEYS: ClassVar[tuple[str, ...]] = (
        *("snr_db", "sir_db", "correlation", "doppler", "antennas", "pilot_period"),
        *("constellation", "noise_variance", "desired", "interferer"),
    )
    """What `from_dict` takes."""

    def __post_init__(self) -> None:
        _checks.instance("desired", self.desired, User)
        if self.interferer is not None:
            _checks.instance("interferer", self.interferer, User)
        _set(
            self,
            noise_variance=_checks.real_number(
                "noise_variance", self.noise_variance, *_POWER_RANGE
            ),
            antennas=_checks.whole_number("antennas", self.antennas, 1, MAX_ANTENNAS),
        )

    @property
    def users(self) -> tuple[User, ...]:
        """The desired user, then the interferer if there is one."""
        return (self.desired,) if self.interferer is None else (self.desired, self.interferer)

    @property
    def period(self) -> int:
        """After how many symbols both users' pilots repeat."""
        return math.lcm(*(len(user.pilots) or 1 for user in self.users))

    @property
    def total_power(self) -> float:
        """E|y|^2 on one antenna while both users send data."""
        return sum(user.power for user in self.users) + self.noise_variance

    @property
    def snr_db(self) -> float:
        return 10 * math.log10(self.desired.power / self.noise_variance)

    @property
    def sir_db(self) -> float:
        """Infinite when there is no interferer."""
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
        antennas: int = 1,
        pilot_period: int | None = 4,
        constellation: Constellation = BPSK,
    ) -> "Link":
        """A unit-power desired user with periodic pilots, and a like interferer with none.

        Parameters
        ----------
        snr_db, sir_db : float
            The desired power over N0 and over the interferer's. None or inf: no interferer.
        correlation, doppler : float
            One or the other; the default is correlation 0.99. `doppler` is the greatest Doppler
            shift times the symbol period, and picks the correlation that best tracks Jakes fading.
        pilot_period : int or None
            Every so many symbols, from the first, is the all-zero-bits point.
        """
        table = {"snr_db": snr_db, "sir_db": sir_db, "correlation": correlation, "doppler": doppler}
        frame = {"antennas": antennas, "pilot_period": pilot_period, "constellation": constellation}
        return cls.from_dict(table | frame)

    @classmethod
    def from_dict(cls, table: Mapping[str, Any]) -> "Link":
        """A link from the keys of `from_db`, as a TOML file holds them.

        The tables `desired` and `interferer` override one user's settings (`User.KEYS`), and
        `noise_variance` may replace `snr_db`. A constellation may be a name or a list of points.
        """
        _checks.known_keys("link", table, cls.KEYS)
        shared = {key: table.get(key) for key in ("correlation", "doppler", "constellation")}
        desired, interferer = (_user_table(table, name) for name in ("desired", "interferer"))
        power = _checks.real_number("power", desired.get("power", 1.0), *_POWER_RANGE)
        noise = _level(power, table, "snr_db", table, "noise_variance")
        if noise is None:
            raise ValueError("the link needs a finite snr_db, or a noise_variance")
        noise = _checks.real_number("noise_variance", noise, *_POWER_RANGE)
        interference = _level(power, table, "sir_db", interferer, "power")
        if interferer and interference is None and "sir_db" not in table:
            raise ValueError("the interferer needs a power, or the link a sir_db")
        pilots = {"pilot_period": table.get("pilot_period", 4)}
        return cls(
            desired=_user(shared | pilots, desired, noise / power),
            interferer=None
            if interference is None
            else _user(shared, {**interferer, "power": interference}, noise / power),
            noise_variance=noise,
            antennas=table.get("antennas", 1),
        )


def _set(frozen: object, **fields: Any) -> None:
    for name, value in fields.items():
        object.__setattr__(frozen, name, value)


def _user_table(table: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    user = table.get(name, {})
    _checks.instance(name, user, Mapping)
    _checks.known_keys(name, user, User.KEYS)
    return user


def _level(
    power: float, link: Mapping[str, Any], ratio_key: str, table: Mapping[str, Any], key: str
) -> float | None:
    """A power, given outright as `table[key]` or as `link[ratio_key]` dB below `power`."""
    ratio_db = link.get(ratio_key)
    if ratio_db is None:
        return table.get(key)
    if key in table:
        raise ValueError(f"give {ratio_key} or {key}, not both")
    if isinstance(ratio_db, float | np.floating) and ratio_db == math.inf:
        return None
    return power * 10 ** (-_checks.real_number(ratio_key, ratio_db, *_DB_RANGE) / 10)


def _user(shared: Mapping[str, Any], own: Mapping[str, Any], relative_noise: float) -> User:
    def either(key: str, other: str) -> tuple[Any, Any]:
        source = own if key in own or other in own else shared
        if source.get(key) is not None and source.get(other) is not None:
            raise ValueError(f"give {key} or {other}, not both")
        return source.get(key), source.get(other)

    correlation, doppler = either("correlation", "doppler")
    if doppler is not None:
        correlation = _correlation_for(doppler, relative_noise)
    pilots, period = either("pilots", "pilot_period")
    user = User(
        power=own.get("power", 1.0),
        correlation=DEFAULT_CORRELATION if correlation is None else correlation,
        constellation=_constellation(own.get("constellation", shared["constellation"])),
        pilots=() if pilots is None else pilots,
        preamble=own.get("preamble", ()),
    )
    if period is None:
        return user
    period = _checks.whole_number("pilot_period", period, 1, MAX_PILOT_PERIOD)
    if user.constellation.points[0] == 0:
        raise ValueError(
            "pilot_period would send the point 0, which marks data: give pilots instead"
        )
    return replace(user, pilots=user.constellation.points[:1] + (0,) * (period - 1))


def _constellation(value: Any) -> Constellation:
    if isinstance(value, str):
        return Constellation.named(value)
    if isinstance(value, list | tuple | np.ndarray):
        return Constellation(tuple(value))
    return BPSK if value is None else value


def _correlation_for(doppler: float, relative_noise: float) -> float:
    """The a whose Kalman filter best tracks Jakes fading: 1 - a^2 = 2 ((2 pi fd)^4 N0)^(1/3).

    Matching the first lag, a = J0(2 pi fd), makes the filter far too slow. The floor on N0 stands
    for the interference that detection leaves behind.
    """
    omega = 2 * math.pi * _checks.real_number("doppler", doppler, 0, 0.5)
    return math.sqrt(max(0.0, 1 - 2 * (omega**4 * max(relative_noise, 0.01)) ** (1 / 3)))
