"""Matrices from files, as spreadsheets, scripts and people write them."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np

from entropy._core.checks import MAX_STATES, ROW_SUM_SLACK, Array, at_most, normalised, real_array
from entropy._core.labels import Labels, key, positions

MAX_BYTES = 2**23
MAX_LINE = 2**19  # characters
MAX_LINES = 4 * MAX_STATES  # that are not blank
MAX_ROUNDING = 0.025  # of a row's sum
DELIMITERS = ";\t| ,"  # the comma last, so that it is a decimal comma where it could be either
_COMMENT = re.compile(r"^\s*#(?![A-Z/0]+[!?]|N/A)|\s#\s")  # but not a spreadsheet's #DIV/0!
_DECIMAL = r"[+-]?(?:\d{1,400}(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d+)?"
_NUMBER = re.compile(rf"({_DECIMAL})(?: ?(%)|/([1-9]\d*))?", re.ASCII)


class ExpectedShape(NamedTuple):
    """What a file should hold. It tells a row of 0 and 1 from the same numbers as labels."""

    fits: Callable[[int, int], bool]  # these rows and columns
    description: str


def with_rows(count: int) -> ExpectedShape:
    return ExpectedShape(lambda rows, _: rows == count, f"a row for each of {count} states")


SQUARE = ExpectedShape(lambda rows, columns: rows == columns, "a square matrix")
CHANNEL = ExpectedShape(lambda rows, _: rows >= 1, "a row for each input")
HISTORIES = ExpectedShape(
    lambda rows, columns: rows in [columns**order for order in range(11)], "a row for each history"
)


@dataclass(frozen=True)
class Matrix:
    """Numbers and their labels, which pass for a DataFrame."""

    values: Array
    lines: list[str]  # where each row is, for messages
    row_labels: list[str] = field(default_factory=list)
    column_labels: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # lines with too few numbers to be rows

    @property
    def axes(self) -> tuple[Labels, Labels]:
        rows, columns = map(range, self.values.shape)
        return self.row_labels or rows, self.column_labels or columns

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype)

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[Array]:
        return iter(self.values)


def read_array(path: Path, shape: ExpectedShape) -> tuple[Matrix | Array, list[str]]:
    """A stochastic matrix or an .npy array of more axes, and notes on what was adjusted."""
    try:
        at_most("bytes", path.stat().st_size, MAX_BYTES)
        if path.suffix.lower() != ".npy":
            matrix = _from_text(path, shape)
        elif (values := _from_npy(path)).ndim > 2:
            return np.array(values), []
        else:
            matrix = Matrix(values, [f"row {row + 1}" for row in range(len(values))])
        matrix = _of_shape(_stochastic(matrix), shape)
    except (ValueError, TypeError, EOFError, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from error
    return matrix, [f"{path}: {note}" for note in matrix.notes]


def _from_npy(path: Path) -> Array:
    try:  # mapped, so that a header which claims a huge shape allocates nothing
        values = real_array("the array", np.lib.format.open_memmap(path, mode="r"))
    except (SyntaxError, TokenError, OverflowError) as error:
        raise ValueError("the .npy header is damaged") from error
    if values.ndim < 2 or not values.size:
        raise ValueError(f"expected a matrix, found an array of shape {values.shape}")
    at_most("rows", len(values) if values.ndim == 2 else 0, MAX_LINES)
    return values


def _of_shape(matrix: Matrix, shape: ExpectedShape) -> Matrix:
    rows, columns = matrix.values.shape
    if not shape.fits(rows, columns):
        hint = "".join(f"; {line} is not a row of numbers" for line in matrix.skipped[-1:])
        raise ValueError(f"expected {shape.description}, found {rows} x {columns} numbers{hint}")
    return _with_one_set_of_states(matrix) if shape is SQUARE else matrix


def _with_one_set_of_states(matrix: Matrix) -> Matrix:
    """Labels on one side serve both. Beside names, 0, 1, ... are only pandas's defaults."""
    counting = list(range(len(matrix)))
    rows, columns = (list(map(key, labels)) for labels in (matrix.row_labels, matrix.column_labels))
    differ = set(rows) != set(columns)
    if not rows or (columns and differ and rows == counting):
        return replace(matrix, row_labels=matrix.column_labels)
    if not columns or (differ and columns == counting):
        return replace(matrix, column_labels=matrix.row_labels)
    try:
        positions(*matrix.axes[::-1], ("the columns", "the rows"))
    except ValueError as error:
        raise ValueError(f"{error}. If a title was taken for labels, start it with #") from error
    return matrix


class _Line(NamedTuple):
    number: int
    text: str
    cells: list[str]
    values: dict[int, float]  # the cells that are numbers, by position

    @classmethod
    def of(cls, number: int, text: str, delimiter: str) -> "_Line":
        cells = _cells(text.lstrip("[ ").rstrip("],; "), delimiter)
        values = {i: value for i, cell in enumerate(cells) if (value := _number(cell)) is not None}
        return cls(number, text.strip(), cells, values)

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


def _lines(path: Path) -> tuple[list[_Line], str]:
    """The lines that say something, and their delimiter: the one that finds the most numbers."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise ValueError("not UTF-8 text; save it as CSV UTF-8 or as .npy")
    uncommented = (_COMMENT.split(line)[0] for line in text.replace("\xa0", " ").split("\n"))
    kept = [(number, line) for number, line in enumerate(uncommented, 1) if line.strip(DELIMITERS)]
    at_most("lines", len(kept), MAX_LINES)
    at_most("characters in a line", max((len(line) for _, line in kept), default=0), MAX_LINE)
    sample = [line[:1000] for _, line in kept[-20:]]
    delimiter = max(DELIMITERS, key=lambda d: sum(len(_Line.of(0, s, d).values) for s in sample))
    return [_Line.of(number, line, delimiter) for number, line in kept], delimiter


def _from_text(path: Path, shape: ExpectedShape) -> Matrix:
    """The block of numbers, without the titles above it and the remarks below."""
    lines, delimiter = _lines(path)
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
    has_heading = any(sum(map(bool, line.cells)) > 1 for line in above[-1:])
    matrix, places = _labelled(body, shape, has_heading)
    if not matrix.column_labels:
        heading = _column_labels(above, delimiter, places, matrix.row_labels)
        matrix = replace(matrix, column_labels=heading)
    if damaged := [line for line in below if line.values and _could_label(matrix.values[0])]:
        raise ValueError(
            f"{damaged[0]} may be a damaged row, and {matrix.lines[0]} column labels; mend it, "
            "or start it with # if it is a remark"
        )
    _check_no_row_lost(matrix, shape, above + below)
    return replace(matrix, skipped=[str(line) for line in above + below if line.values])


def _check_no_row_lost(matrix: Matrix, shape: ExpectedShape, skipped: list[_Line]) -> None:
    """Where one more row would fit too, the count of rows cannot show that one was damaged."""
    rows, columns = matrix.values.shape
    for line in skipped if shape.fits(rows, columns) and shape.fits(rows + 1, columns) else []:
        if 0 < len(line.values) < columns and all(0 <= x <= 1 for x in line.values.values()):
            raise ValueError(
                f"{line} may be a damaged row; mend it, or start it with # if it is not"
            )


def _labelled(
    body: list[_Line], shape: ExpectedShape, has_heading: bool
) -> tuple[Matrix, list[int]]:
    """Set apart labels that are themselves numbers, and say which cells hold the rest."""
    values = np.array([list(line.values.values()) for line in body])
    labels, places = [line.label for line in body], list(body[-1].values)
    for side in (0, -1):
        rest = np.delete(values, side, axis=1)
        if _could_label(values[1:, side]) and _count_stochastic(rest) > _count_stochastic(values):
            if len(set(labels)) < len(labels):  # else the numbers only count rows that have names
                labels = [
                    f"{text} {x:g}".strip() for text, x in zip(labels, values[:, side], strict=True)
                ]
            values = rest
            del places[side]
    heading, notes = [], []
    if _starts_with_labels(body[0], values, labels, shape, has_heading):
        heading = [f"{label:g}" for label in values[0]]
        notes = [f"took line {body[0].number} for column labels"]
        body, values, labels = body[1:], values[1:], labels[1:]
    lines = [f"row {row + 1} (line {line.number})" for row, line in enumerate(body)]
    return Matrix(values, lines, labels if any(labels) else [], heading, notes), places


def _starts_with_labels(
    first: _Line, values: Array, labels: list[str], shape: ExpectedShape, has_heading: bool
) -> bool:
    rows, columns = values.shape
    if not (_could_label(values[0]) and shape.fits(rows - 1, columns)):
        return False
    if not shape.fits(rows, columns) or values[0].sum() != 1 or (all(labels[1:]) and not labels[0]):
        return True
    if rows > 2 and not has_heading and (not labels[0] or values[0, 0] == 0):
        raise ValueError(
            f"{first} may be column labels or a row; start it with # if it is labels, and if not, "
            "put a line of column labels above it"
        )
    return False


def _column_labels(
    above: list[_Line], delimiter: str, places: list[int], row_labels: list[str]
) -> list[str]:
    """From the nearest line that could hold them. A row of units repeats itself, and so loses."""
    headings = [
        _spaced_heading(line, places, row_labels) if delimiter == " " else _heading(line, places)
        for line in reversed(above)
    ]
    return max(headings, key=lambda heading: len(set(heading)), default=[])


def _heading(line: _Line, places: list[int]) -> list[str]:
    """The column labels that a line holds, with or without a corner, or none if it is a title."""
    cells = [cell for cell in line.cells if cell]
    if len(cells) <= len(places):
        return cells if len(cells) == len(places) else []
    return [line.cells[place] if place < len(line.cells) else "" for place in places]


def _spaced_heading(line: _Line, places: list[int], row_labels: list[str]) -> list[str]:
    """Labels may have spaces in them, and a title has any number of words."""
    words = next(csv.reader([" ".join(line.text.split())], delimiter=" "))
    for cells in (re.split(r"\s{2,}", line.text.replace('"', "")), words):
        if len(cells) - len(places) in (0, 1):
            return _heading(line._replace(cells=cells), places)
    in_order = sorted(row_labels, key=line.text.rfind)
    if in_order and " ".join(words).endswith(" ".join(in_order)):
        return in_order
    names_a_state = not set(words).isdisjoint(" ".join(row_labels).split())
    return words if names_a_state and len(words) > len(places) else []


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
