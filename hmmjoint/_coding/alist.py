"""MacKay's alist format for sparse matrices.

Line by line: the numbers of columns and rows; the largest column and row weights; every column's
weight; every row's; a line per column that lists its rows, from 1; a line per row that lists its
columns. Zeros are padding. Blank lines, and the rest of a line after #, mean nothing.
Some tools write the rows first, which gives the transpose.
"""

import os
import reprlib
from pathlib import Path
from typing import Any, TextIO

from hmmjoint._coding.matrix import from_lists, possible_size, to_lists

MAX_LINE_LENGTH = 2**22


def read(path: str | os.PathLike[str], rows_first: bool | None) -> Any:
    """The sparse matrix in a file. An error names the line at fault."""
    with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
        lines = _Lines(file)
        try:
            matrix = _parse(lines)
        except ValueError as error:
            raise ValueError(f"{path}, line {lines.number}: {error}") from None
    n_rows, n_columns = matrix.shape
    if rows_first is None and n_rows > n_columns:
        raise ValueError(
            f"{path}: it starts with {n_columns} and then {n_rows}, so it probably lists the rows"
            f" first. Pass rows_first=True for a code of {n_rows} bits, or rows_first=False for"
            f" one of {n_columns} bits and {n_rows} checks"
        )
    return matrix.T if rows_first else matrix


def write(path: str | os.PathLike[str], matrix: Any) -> None:
    sides = to_lists(matrix.T), to_lists(matrix)
    weights = [[len(ones) for ones in side] for side in sides]
    largest = [max(side) for side in weights]
    lines = [[len(side) for side in sides], largest, *weights]
    for side, width in zip(sides, largest, strict=True):
        lines += ([i + 1 for i in ones] + [0] * (width - len(ones)) for ones in side)
    Path(path).write_text("".join(" ".join(map(str, line)) + "\n" for line in lines), "ascii")


class _Lines:
    """The lines of a file that hold numbers, and how far reading has come."""

    def __init__(self, file: TextIO) -> None:
        self.file, self.number = file, 0
        self.empty_lists = 0  # each may be a blank line or a line of padding

    def next(self) -> list[int]:
        """The numbers on the next such line; none at the end of the file."""
        while True:
            line = self.file.readline(MAX_LINE_LENGTH)
            self.number += 1
            if len(line) == MAX_LINE_LENGTH:
                raise ValueError(f"a line must be under {MAX_LINE_LENGTH:,} characters long")
            numbers = [_whole_number(word) for word in line.partition("#")[0].split()]
            if numbers and not any(numbers) and self.empty_lists:
                self.empty_lists -= 1
            elif numbers or not line:
                return numbers

    def take(self, count: int, what: str, padded: bool = False) -> list[int]:
        if count == 0:
            self.empty_lists += 1
            return []
        if not (numbers := self.next()):
            raise ValueError(f"the file ends before the {what}")
        kept = [number for number in numbers if number] if padded else numbers
        if len(kept) != count:
            hint = " (0 is padding: they count from 1)" if len(kept) < len(numbers) else ""
            raise ValueError(f"expected {count} numbers for the {what}, found {len(kept)}{hint}")
        return kept


def _whole_number(word: str) -> int:
    if "\0" in word:
        raise ValueError("this is not plain text: save the file as ASCII or UTF-8")
    if not (word.isdecimal() and len(word) < 20):
        raise ValueError(f"expected a whole number, found {reprlib.repr(word)}")
    return int(word)


def _parse(lines: _Lines) -> Any:
    n_columns, n_rows = lines.take(2, "size of the matrix")
    possible_size(n_rows, n_columns, 0)
    largest_column, largest_row = lines.take(2, "largest column and row weights")
    column_weights = _weights(lines, "column", n_columns, largest_column)
    possible_size(n_rows, n_columns, sum(column_weights))
    weights_line = lines.number
    row_weights = _weights(lines, "row", n_rows, largest_row)
    if sum(row_weights) != sum(column_weights):
        raise ValueError(
            f"the row weights add up to {sum(row_weights)},"
            f" but the column weights, on line {weights_line}, to {sum(column_weights)}"
        )
    rows: list[list[int]] = [[] for _ in row_weights]
    column_lines = []
    for column, weight in enumerate(column_weights):
        for row in _ones(lines, f"rows of column {column + 1}", weight, n_rows):
            rows[row].append(column)
        column_lines.append(lines.number)
    for row, weight in enumerate(row_weights):
        listed = _ones(lines, f"columns of row {row + 1}", weight, n_columns)
        if disputed := listed.symmetric_difference(rows[row]):
            column = min(disputed)
            raise ValueError(
                f"row {row + 1} disagrees with column {column + 1}, on line {column_lines[column]}"
            )
    if lines.next():
        raise ValueError("more numbers follow the last row")
    return from_lists(rows, n_columns)


def _weights(lines: _Lines, side: str, count: int, largest: int) -> list[int]:
    weights = lines.take(count, f"{side} weights")
    if max(weights) > largest:
        raise ValueError(
            f"a {side} weight is {max(weights)}, but the largest was given as {largest}"
        )
    return weights


def _ones(lines: _Lines, what: str, weight: int, size: int) -> set[int]:
    """The places, from 0, that a column or row lists."""
    places = {number - 1 for number in lines.take(weight, what, padded=True)}
    if len(places) < weight:
        raise ValueError(f"one of the {what} is listed twice")
    if max(places, default=0) >= size:
        raise ValueError(f"the {what} must be from 1 to {size}, found {max(places) + 1}")
    return places
