"""A transmitter: its fading, its constellation, and which symbols of a frame are known."""

import enum
from collections.abc import Iterable
from dataclasses import InitVar, dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hmmjoint import _checks
from hmmjoint._model.constellation import BPSK, Constellation
from hmmjoint._model.fading import DEFAULT_FADING, Fading, GaussMarkov, check_fading

MAX_PILOT_AMPLITUDE = 100
POWER_RANGE = (1e-100, 1e100)
_AS_TYPED = 1e-2  # how far a number written with few digits may be from the one meant


class Silence(enum.Enum):
    """The type of `SILENT`. It is false and converts to 0, yet differs from the 0 of data."""

    SILENT = "silent"

    def __bool__(self) -> bool:
        return False

    def __complex__(self) -> complex:
        return 0j

    def __repr__(self) -> str:
        return self.name


SILENT = Silence.SILENT
"""A slot among a user's `pilots` in which it sends nothing."""


@dataclass(frozen=True, init=False)
class User:
    """A transmitter and its channel.

    Parameters
    ----------
    power : float
        E|h|^2 on each antenna.
    fading : GaussMarkov, Jakes, Autoregressive or Rician
        `GaussMarkov(0.99)` by default.
    correlation : float
        Short for `fading=GaussMarkov(correlation)`.
    frequency_offset : float
        f, in cycles per symbol. It turns h by exp(2 pi j f t).
    constellation : Constellation
        `GAUSSIAN` for an interferer whose modulation is unknown.
    pilots : sequence of complex
        Repeats from the end of the preamble to the end of the frame; 0 marks data, and `SILENT` a
        slot in which nothing is sent. They are on the scale of `constellation.points`, but points
        written as they were given to `Constellation` are scaled as those were.
    preamble : sequence of complex
        Known symbols sent once at the start, on the same scale; 0 is silence.

    Examples
    --------
    >>> User(preamble=(1, 0), pilots=(1, 0, SILENT, 0)).data_mask(7).astype(int)
    array([0, 0, 0, 1, 0, 1, 0])
    """

    power: float
    fading: Fading
    frequency_offset: float
    constellation: Constellation
    pilots: tuple[Any, ...]
    preamble: tuple[complex, ...]
    # `dataclasses.replace` passes this on, and with it the old `fading` beside a new `correlation`.
    _replacing: InitVar[bool] = True

    KEYS: ClassVar[tuple[str, ...]] = (
        *("power", "sir_db", "correlation", "doppler", "autoregression", "k_db", "fading"),
        *("frequency_offset", "constellation", "pilots", "pilot_period", "preamble"),
    )
    """What a user's table in `Link.from_dict` takes."""

    def __init__(
        self,
        *,
        power: float = 1.0,
        fading: Fading | None = None,
        correlation: float | None = None,
        frequency_offset: float = 0.0,
        constellation: Constellation = BPSK,
        pilots: Iterable[complex | Silence] = (),
        preamble: Iterable[complex | Silence] = (),
        _replacing: bool = False,
    ) -> None:
        if correlation is not None:
            if fading is not None and not _replacing:
                raise ValueError("give correlation or fading, not both")
            fading = GaussMarkov(correlation)
        fading = DEFAULT_FADING if fading is None else fading
        check_fading("fading", fading)
        _checks.instance("constellation", constellation, Constellation)
        vars(self).update(
            power=_checks.real_number("power", power, *POWER_RANGE),
            fading=fading,
            frequency_offset=_checks.real_number("frequency_offset", frequency_offset, -0.5, 0.5),
            constellation=constellation,
            pilots=_slots("pilots", pilots, constellation),
            preamble=tuple(map(complex, _slots("preamble", preamble, constellation))),
        )

    @property
    def correlation(self) -> float:
        """The magnitude of the fading's autocorrelation at lag 1: for `GaussMarkov`, its a."""
        return float(abs(self.fading.autocorrelation(1)))

    def autocorrelation(self, lags: ArrayLike) -> NDArray[np.complex128]:
        """E[h[t + lag] h[t]*], with this user's power and frequency offset."""
        turn = np.exp(2j * np.pi * self.frequency_offset * np.asarray(lags))
        return self.power * self.fading.autocorrelation(lags) * turn

    def known_symbols(self, n_symbols: int) -> NDArray[np.complex128]:
        """The preamble and pilots of a frame, with 0 at data symbols and in silence."""
        cycle = np.array([complex(slot) for slot in self._cycle])
        return _frame(np.array(self.preamble, np.complex128), cycle, n_symbols)

    def data_mask(self, n_symbols: int) -> NDArray[np.bool_]:
        """Which symbols of a frame carry data."""
        cycle = np.array([slot == 0 for slot in self._cycle])
        return _frame(np.zeros(len(self.preamble), bool), cycle, n_symbols)

    def bits_in(self, n_symbols: int) -> int:
        """The number of data bits in a frame."""
        cycles, rest = divmod(max(n_symbols - len(self.preamble), 0), len(self._cycle))
        n_data = cycles * self._cycle.count(0) + self._cycle[:rest].count(0)
        return n_data * self.constellation.bits_per_symbol

    def modulate(self, bits: NDArray[np.integer], n_symbols: int) -> NDArray[np.complex128]:
        """Whole frames, pilots and all, from their data `bits[frame, bit]`."""
        return self.framed(self.constellation.modulate(bits), n_symbols)

    def framed(self, data: NDArray[Any], n_symbols: int) -> NDArray[np.complex128]:
        """Whole frames, pilots and all, from their `data[frame, data symbol]`."""
        symbols = np.tile(self.known_symbols(n_symbols), (len(data), 1))
        symbols[:, self.data_mask(n_symbols)] = data
        return symbols

    def starting_at(self, symbol: int) -> "User":
        """The user whose frames are what is left of this one's from `symbol` on."""
        if not symbol:
            return self
        phase = max(symbol - len(self.preamble), 0) % len(self._cycle)
        pilots = self.pilots[phase:] + self.pilots[:phase]
        return replace(self, preamble=self.preamble[symbol:], pilots=pilots)

    def symbols_for(self, n_bits: int) -> int:
        """The length of the shortest frame that carries `n_bits` data bits."""
        if _checks.whole_number("n_bits", n_bits, 0) == 0:
            return 0
        places = [place for place, slot in enumerate(self._cycle) if slot == 0]
        if not places:
            raise ValueError("pilots leaves no room for data: it holds no 0")
        if not self.constellation.bits_per_symbol:
            raise ValueError("GAUSSIAN symbols carry no bits")
        n_data = -(-int(n_bits) // self.constellation.bits_per_symbol)
        cycles, last = divmod(n_data - 1, len(places))
        return len(self.preamble) + cycles * len(self._cycle) + places[last] + 1

    @property
    def _cycle(self) -> tuple[Any, ...]:
        return self.pilots or (0j,)


def _frame(start: NDArray[Any], cycle: NDArray[Any], n_symbols: int) -> NDArray[Any]:
    n_symbols = _checks.whole_number("n_symbols", n_symbols, 0, _checks.MAX_SAMPLES)
    return np.concatenate([start, np.tile(cycle, n_symbols // len(cycle) + 1)])[:n_symbols]


def _slots(name: str, values: Any, constellation: Constellation) -> tuple[Any, ...]:
    """Numbers at unit scale, and `SILENT` for itself or its name."""
    if isinstance(values, Iterable) and not isinstance(values, str):
        values = [SILENT if str(v).lower() == "silent" else v for v in values]
    symbols = np.array(_checks.complex_numbers(name, values))
    symbols = symbols / _scale_of(name, symbols[symbols != 0], constellation)
    if abs(symbols).max(initial=0) > MAX_PILOT_AMPLITUDE:
        raise ValueError(
            f"{name} must be on the constellation's unit scale: at most {MAX_PILOT_AMPLITUDE} in"
            " magnitude"
        )
    return tuple(v if v is SILENT else x for v, x in zip(values, symbols.tolist(), strict=True))


def _scale_of(name: str, symbols: NDArray[Any], constellation: Constellation) -> float:
    """Whether known symbols are on the unit scale, or on that of the points as they were given."""
    if abs(constellation.scale - 1) < _AS_TYPED:
        return 1.0
    symbols = np.unique(symbols)
    for scale in (1.0, constellation.scale):
        gaps = abs(symbols[:, None] / scale - constellation.points).min(axis=1)
        if (gaps <= _AS_TYPED * abs(symbols) / scale).all():
            return scale
    if (abs(abs(symbols) - 1) < _AS_TYPED).all():
        return 1.0
    raise ValueError(
        f"the scale of {name} is unclear: the constellation's points were divided by"
        f" {constellation.scale:.6g} to have unit energy, and {name} holds symbols that are not"
        " among them. Give both at unit scale"
    )
