"""The report as files. Each appears whole or not at all."""

import csv
import json
import logging
import math
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from scipy.io import savemat

from sims._common.sweep import Row
from sims._common.text import notify
from sims._data.metrics import LABELS, split
from sims._report.plots import NothingToDraw, draw
from sims._report.summary import Summary
from sims._report.tables import whole_text

_DOTS_PER_INCH = 200
_RECORD_FIELDS = {".png": "Description", ".pdf": "Subject"}
_FORMULA_START = re.compile(r"[\t\r]|\s*[=+@-]")
_MATLAB_NAME_LENGTH = 63

# It complains of the dates inside Matplotlib's own fonts.
logging.getLogger("fontTools.ttLib.tables._h_e_a_d").setLevel(logging.ERROR)


def export(results: Summary, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    record = json.dumps(results.record, indent=2)
    tables = {
        "results": results.rows,
        "paired": results.compare(),
        "required_snr": results.required_snr(),
    }
    for name, rows in tables.items():
        _write_csv(folder / f"{name}.csv", rows)
    with _replacing(folder / "results.mat") as path:
        others = {
            name: _matlab(rows) for name, rows in tables.items() if rows and name != "results"
        }
        savemat(path, _matlab(results.rows) | others | {"record": record}, long_field_names=True)
    for name, text in {"study.json": record, "report.txt": whole_text(results)}.items():
        with _replacing(folder / name) as path:
            path.write_text(text + "\n", encoding="utf-8")
    _write_figures(results, folder, record)


def save_figure(figure: Figure, stem: Path, record: str = "") -> None:
    figure.draw_without_rendering()
    figure.set_layout_engine("none")  # laid out once, for both formats
    for suffix, field in _RECORD_FIELDS.items():
        # Publishers turn away Matplotlib's default Type 3 fonts.
        with (
            _replacing(stem.with_name(stem.name + suffix)) as path,
            rc_context({"pdf.fonttype": 42}),
        ):
            figure.savefig(path, dpi=_DOTS_PER_INCH, metadata={field: record})


def _write_figures(results: Summary, folder: Path, record: str) -> None:
    drawn = set()
    for metric in results.metrics:
        try:
            save_figure(draw(results, metric), folder / metric, record)
            drawn.add(metric)
        except NothingToDraw as error:
            notify(f"No figure of {metric}: {error}")
    for stale in (file for suffix in _RECORD_FIELDS for file in folder.glob(f"*{suffix}")):
        ours = split(stale.stem)[1] in LABELS and stale.stem not in drawn and stale.is_file()
        if ours and b'"hmmjoint":' in stale.read_bytes():
            stale.unlink()  # it carries the record of an earlier run, and would now mislead


def _write_csv(path: Path, rows: list[Row]) -> None:
    if not rows:
        path.unlink(missing_ok=True)
        return
    with _replacing(path) as temporary, temporary.open("w", newline="", encoding="utf-8") as file:
        lines = [list(rows[0]), *(list(row.values()) for row in rows)]
        csv.writer(file).writerows([_csv_cell(value) for value in line] for line in lines)


def _csv_cell(value: Any) -> Any:
    if isinstance(value, str) and _FORMULA_START.match(value):
        return f"'{value}"  # or a spreadsheet would run it
    return None if isinstance(value, float) and math.isnan(value) else value


def _matlab(rows: list[Row]) -> dict[str, np.ndarray]:
    """A column vector for each column, with a cell array for text."""
    variables = {}
    for name in rows[0]:
        values = [row[name] for row in rows]
        if any(isinstance(value, str) for value in values):
            column = np.array(["" if value is None else str(value) for value in values], object)
        else:
            column = np.array(values, float)
        legal = re.sub(r"^(?![A-Za-z])", "x", re.sub(r"\W", "_", name, flags=re.ASCII))
        variables[legal[:_MATLAB_NAME_LENGTH]] = column[:, None]
    return variables


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    temporary = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
    except OSError as error:
        raise type(error)(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        temporary.unlink(missing_ok=True)
