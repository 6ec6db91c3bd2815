"""Numbers, ranges, sources and channels, as they are typed on the command line."""

import re
import sys
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from functools import partial
from inspect import Parameter, signature
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from entropy._channel.finite_state import (
    gilbert_elliott_channel,
    isi_channel,
    ising_channel,
    trapdoor_channel,
)
from entropy._channel.named import awgn, bec, bsc, z_channel
from entropy._cli.matrix_file import CHANNEL, SQUARE, ExpectedShape, read_array, with_rows
from entropy._core.checks import Number, depth, is_number, with_complement
from entropy._model.inputs import RunLength
from entropy._quantities.sweep import MAX_CELLS

MEMORYLESS: dict[str, Callable[..., Any]] = {"bsc": bsc, "bec": bec, "z": z_channel, "awgn": awgn}
CHANNELS: dict[str, Any] = MEMORYLESS | {
    "ising": ising_channel,
    "trapdoor": trapdoor_channel,
    "gilbert-elliott": gilbert_elliott_channel,
    "isi": isi_channel,
}
VECTORS = ("taps", "alphabet")  # a list of these is one value, and no sweep


class Swept(NamedTuple):
    """An argument of a function, which is built from one value of each of some parameters."""

    build: Callable[..., Any]
    parameters: dict[str, list[Any]]

    @classmethod
    def fixed(cls, value: Any) -> "Swept":
        return cls(lambda: value, {})

    @classmethod
    def over(cls, name: str, values: list[Any]) -> "Swept":
        return cls(lambda value: value, {name: values})

    @classmethod
    def tuple_of(cls, *parts: "Swept") -> "Swept":
        def build(*cell: Any) -> tuple[Any, ...]:
            values = iter(cell)
            return tuple(part.build(*islice(values, len(part.parameters))) for part in parts)

        return cls(build, {name: v for part in parts for name, v in part.parameters.items()})

    def checked(self, flag: str) -> "Swept":
        """Try each value of each parameter, so that a bad one stops the command before the work."""
        firsts = [values[0] for values in self.parameters.values()]
        try:
            for place, values in enumerate(self.parameters.values()):
                for value in values:
                    self.build(*firsts[:place], value, *firsts[place + 1 :])
        except ValueError as error:
            raise ValueError(f"{flag}: {error}" if flag else error) from error
        return self

    def renamed(self, prefix: str) -> "Swept":
        return self._replace(parameters={prefix + k: v for k, v in self.parameters.items()})

    def first(self) -> Any:
        return self.build(*(values[0] for values in self.parameters.values()))


def numbers(flag: str, text: str) -> list[Number]:
    """A number, a list or a range. Typed numbers stay exact, for --digits."""
    try:
        if ":" not in text:
            return [Fraction(part) if "/" in part else _decimal(part) for part in text.split(",")]
        start, stop, count, *scale = text.split(":")
        space: Any = {(): np.linspace, ("log",): np.geomspace}[tuple(scale)]
        if not 2 <= int(count) <= MAX_CELLS:
            raise ValueError(count)
        with np.errstate(all="raise"):
            points = space(float(start), float(stop), int(count))
        return [float(f"{point:.14g}") for point in points]
    except (ValueError, ArithmeticError, KeyError):
        raise ValueError(
            f"{flag} takes a number, a list a,b,c, or a range START:STOP:COUNT[:log] with a COUNT "
            f"from 2 to {MAX_CELLS:,}; got {text!r}"
        ) from None


def _decimal(text: str) -> Number:
    """The shortest form that loses nothing."""
    number = float(text)
    return number if Decimal(repr(number)) == Decimal(text) else Decimal(text)


def whole_numbers(flag: str, text: str) -> list[int]:
    values = numbers(flag, text)
    if not all(float(value).is_integer() for value in values):
        raise ValueError(f"{flag} takes whole numbers, got {text!r}")
    return [int(value) for value in values]


def flip_probabilities(flag: str, text: str | None) -> Swept:
    if text is None:
        return Swept.fixed(None)
    values = numbers(flag, text)
    for value in values:
        with_complement(flag, value)
    return Swept.over("epsilon", values)


def constraint_of(text: str | None) -> RunLength | None:
    if text is None:
        return None
    d, *k = whole_numbers("--run-length", text.removesuffix(",inf"))
    if len(k) > 1:
        raise ValueError(f"--run-length takes D or D,K; got {text!r}")
    return RunLength(d, k[0] if k else None)


def source_of(flag: str, text: str | None, shape: ExpectedShape = SQUARE) -> Swept:
    """Flip probabilities, or a file."""
    if text is not None and not re.fullmatch(r"[-+\d.,:/eE ]+(:log)?", text):
        return file_of(Path(text), shape)
    return flip_probabilities(flag, text)


def file_of(path: Path | None, shape: ExpectedShape) -> Swept:
    if path is None:
        return Swept.fixed(None)
    array, notes = read_array(path, shape)
    for note in notes:
        print(f"note: {note}", file=sys.stderr)
    return Swept.fixed(array)


def rows_for(source: Swept) -> ExpectedShape:
    """The shape of the emission matrix of a source."""
    example = source.first()
    return CHANNEL if depth(example) > 2 else with_rows(2 if is_number(example) else len(example))


def channel_of(flag: str, text: str | None, source: Swept | None = None) -> Swept:
    """NAME, NAME=VALUES, "NAME KEY=VALUES ..." or a file. A source's own channel has no memory."""
    if text is None:
        return Swept.fixed(None)
    known = CHANNELS if source is None else MEMORYLESS
    head, *settings = text.split() or [""]
    name, _, only = head.partition("=")
    if name not in known:
        if not Path(text).exists():
            raise ValueError(f"{flag} takes a file or one of {', '.join(known)}; got {text!r}")
        return file_of(Path(text), CHANNEL if source is None else rows_for(source))
    parameters = signature(known[name]).parameters
    pairs = [setting.partition("=") for setting in settings]
    texts = {key.replace("-", "_"): value for key, _, value in pairs}
    texts |= {next(iter(parameters), ""): only} if only else {}
    needed = {key for key, each in parameters.items() if each.default is Parameter.empty}
    if not needed <= texts.keys() <= parameters.keys():
        usage = " ".join([name, *(f"{key}=..." for key in parameters)])
        raise ValueError(f"{flag} must read {usage!r}, got {text!r}")
    return family(known[name], texts, flag)


def family(make: Callable[..., Any], texts: dict[str, str], flag: str = "") -> Swept:
    """The channels that `make` gives for the values typed for each of its parameters."""
    values = {k: numbers(flag or "--" + k.replace("_", "-"), text) for k, text in texts.items()}
    vectors = {key: values.pop(key) for key in VECTORS if key in values}
    bound = partial(make, **vectors)
    return Swept(lambda *cell: bound(**dict(zip(values, cell, strict=True))), values).checked(flag)
