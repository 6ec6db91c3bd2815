"""Transition and emission matrices from files, as spreadsheets, scripts and people write them."""

import csv
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from tokenize import TokenError
from typing import NamedTuple

import numpy as np

from entropy._core.checks import MAX_STATES, ROW_SUM_SLACK, Array, at_most, normalised, real_array

MAX_BYTES = 2**23
MAX_LINE = 2**19  # characters
MAX_LINES = 4 * MAX_STATES  # that are not blank
MAX_ROUNDING = 0.025  # of a row's sum
DELIMITERS = ";\t| ,"  # the comma last, so that it is a decimal comma where it could be either
_COMMENT = re.compile(r"^\s*#|\s#\s")
_DECIMAL = r"[+-]?(?:\d{1,400}(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d+)?"
_NUMBER = re.compile(rf"({_DECIMAL})(?: ?(%)|/([1-9]\d*))?", re.ASCII)


@dataclass(frozen=True)
class Matrix:
    values: Array
    lines: list[str]  # where each row is, for messages
    row_labels: list[str] = field(default_factory=list)
    column_labels: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # lines with too few numbers to be rows


def read_model(transition_path: Path, emission_path: Path) -> tuple[Array, Array, list[str]]:
    """The two matrices with their states in one order, and notes on what was adjusted."""
    transition = _read(transition_path, states=None)
    emission = _read(emission_path, states=len(transition.values))
    states = transition.row_labels or transition.column_labels
    return (
        transition.values[:, _order(transition.column_labels, states)],
        emission.values[_order(emission.row_labels, states)],
        transition.notes + emission.notes,
    )


def _order(labels: list[str], wanted: list[str]) -> list[int] | slice:
    """Where each wanted label is, if these are the same labels; otherwise positions count."""
    if labels and sorted(labels) == sorted(set(wanted)) == sorted(wanted):
        return [labels.index(label) for label in wanted]
    return slice(None)


def _read(path: Path, states: int | None) -> Matrix:
    """A stochastic matrix with `states` rows, or a square one."""
    try:
        at_most("bytes", path.stat().st_size, MAX_BYTES)
        matrix = _from_npy(path) if path.suffix.lower() == ".npy" else _from_text(path, states)
        matrix = _stochastic(matrix)
        rows, columns = matrix.values.shape
        if rows != (states or columns):
            wanted = f"a row for each of {states} states" if states else "a square matrix"
            hint = "".join(f"; {line} is not a row of numbers" for line in matrix.skipped[-1:])
            raise ValueError(f"expected {wanted}, found {rows} x {columns} numbers{hint}")
    except (ValueError, TypeError, EOFError, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from error
    return replace(matrix, notes=[f"{path}: {note}" for note in matrix.notes])


def _from_npy(path: Path) -> Matrix:
    try:  # mapped, so that a header which claims a huge shape allocates nothing
        values = real_array("the array", np.lib.format.open_memmap(path, mode="r"))
    except (SyntaxError, TokenError, OverflowError) as error:
        raise ValueError("the .npy header is damaged") from error
    if values.ndim != 2 or not values.size:
        raise ValueError(f"expected a matrix, found an array of shape {values.shape}")
    at_most("rows", len(values), MAX_STATES)
    return Matrix(values, [f"row {row + 1}" for row in range(len(values))])


class _Line(NamedTuple):
    number: int
    cells: list[str]
    values: dict[int, float]  # the cells that are numbers, by position

    @classmethod
    def of(cls, number: int, text: str, delimiter: str) -> "_Line":
        cells = _cells(text.lstrip("[ ").rstrip("],; "), delimiter)
        values = {i: value for i, cell in enumerate(cells) if (value := _number(cell)) is not None}
        return cls(number, cells, values)

    @property
    def label(self) -> str:
        return next((c for i, c in enumerate(self.cells) if c and i not in self.values), "")

    def __str__(self) -> str:
        return f"line {self.number} ({' | '.join(self.cells)[:60]!r})"


def _cells(text: str, delimiter: str) -> list[str]:
    if delimiter != " ":
        row = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
        return [cell.strip() for cell in row]
    words = [word.strip('"') for word in text.split()]
    count = sum(1 for _ in takewhile(_NUMBER.fullmatch, reversed(words)))
    if count == 0:
        return words  # perhaps column labels
    return [" ".join(words[:-count]), *words[-count:]]  # a row's label may have spaces in it


def _number(cell: str) -> float | None:
    match = _NUMBER.fullmatch(cell)
    if match is None:
        return None
    digits, percent, denominator = match.groups()
    return float(digits.replace(",", ".")) / (100 if percent else float(denominator or 1))


def _lines(path: Path) -> list[_Line]:
    """The lines that say something, split by the delimiter that finds the most numbers."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise ValueError("not UTF-8 text; save it as CSV UTF-8 or as .npy")
    uncommented = (_COMMENT.split(line)[0] for line in text.replace("\xa0", " ").split("\n"))
    kept = [(number, line) for number, line in enumerate(uncommented, 1) if line.strip(DELIMITERS)]
    at_most("lines", len(kept), MAX_LINES)
    at_most("characters in a line", max((len(line) for _, line in kept), default=0), MAX_LINE)
    sample = [line[:1000] for _, line in kept[-20:]]
    delimiter = max(DELIMITERS, key=lambda d: sum(len(_Line.of(0, s, d).values) for s in sample))
    return [_Line.of(number, line, delimiter) for number, line in kept]


def _from_text(path: Path, states: int | None) -> Matrix:
    """The block of numbers, without the titles above it and the remarks below."""
    lines = _lines(path)
    patterns = Counter(tuple(line.values) for line in lines if line.values)
    if not patterns:
        raise ValueError("found no rows of numbers")
    columns = max(patterns, key=lambda pattern: (patterns[pattern], len(pattern)))
    full = [i for i, line in enumerate(lines) if len(line.values) >= len(columns)]
    above, body, below = lines[: full[0]], lines[full[0] : full[-1] + 1], lines[full[-1] + 1 :]
    for line in body:
        numbers = np.array(list(line.values.values()))
        heads = line is body[0] and len(numbers) == len(columns) and _could_label(numbers)
        if tuple(line.values) != columns and not heads:
            raise ValueError(f"{line} does not have {len(columns)} numbers where the other rows do")
    heading = [cell.removeprefix("+") for line in above[-1:] for cell in line.cells if cell]
    matrix = _labelled(heading, body, states)
    if damaged := [line for line in below if line.values and _could_label(matrix.values[0])]:
        raise ValueError(
            f"{damaged[0]} may be a damaged row, and {matrix.lines[0]} column labels; mend it, "
            "or start it with # if it is a remark"
        )
    return replace(matrix, skipped=[str(line) for line in above + below if line.values])


def _labelled(heading: list[str], body: list[_Line], states: int | None) -> Matrix:
    """Set apart labels that are themselves numbers, such as a DataFrame's 0, 1, 2."""
    values = np.array([list(line.values.values()) for line in body])
    labels = [line.label for line in body]
    if _could_label(values[1:, 0]) and _count_stochastic(values[:, 1:]) > _count_stochastic(values):
        labels = [f"{first:g}" for first in values[:, 0]]
        values = values[:, 1:]
    notes, width = [], values.shape[1]
    if len(values) == (states or width) + 1 and _could_label(values[0]):
        heading = [f"{label:g}" for label in values[0]]
        notes = [f"took line {body[0].number} for column labels"]
        body, values, labels = body[1:], values[1:], labels[1:]
    places = [f"row {row + 1} (line {line.number})" for row, line in enumerate(body)]
    columns = heading[-width:] if len(heading) >= width else []
    return Matrix(values, places, labels if all(labels) else [], columns, notes)


def _could_label(numbers: Array) -> bool:
    return bool((numbers == numbers.round()).all()) and len(set(numbers)) == len(numbers)


def _count_stochastic(values: Array) -> int:
    return int((abs(values.sum(axis=1) - 1) <= MAX_ROUNDING).sum())


def _stochastic(matrix: Matrix) -> Matrix:
    """Normalise the rows that miss 1 by no more than their rounding, and name any other."""
    values, notes = np.array(matrix.values), list(matrix.notes)
    for row, where in zip(values, matrix.lines, strict=True):
        with np.errstate(all="ignore"):
            total = row.sum()
        if row.min() < 0:
            raise ValueError(
                f"{where} has a negative entry, {row.min():g}; it sums to {total:.10g}"
            )
        if abs(total - 1) <= 1e-12:
            continue
        if not (abs(total - 1) < MAX_ROUNDING and abs(total - 1) <= _rounding(row)):
            raise ValueError(f"{where} sums to {total:.10g}, not 1")
        row[:] = normalised(row)
        notes.append(f"{where} sums to {total:.12g}, and was normalised")
    return replace(matrix, values=values, notes=notes)


def _rounding(row: Array) -> float:
    """Half a unit in the last place of each entry. 0.5 beside 0.25 is taken to mean 0.50."""
    places = sum(abs(row - row.round(place)) > 1e-15 for place in range(7))
    shown = np.maximum(places, np.clip(np.max(places), 2, 3))[row > 0]
    # 0.95, 0.04 is a slip, and 0.666, 0.333 is not: at two places a tie does not count.
    tie = -1e-9 if shown.max() == 2 else 1e-9
    return max((10.0**-shown).sum() / 2 + tie, ROW_SUM_SLACK)
