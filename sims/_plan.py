"""A study reduced to plain data: all that a report needs beside the stored scores."""

import json
import re
from dataclasses import asdict, dataclass, field
from typing import Any

from sims._checks import check_choice, check_table, number, within
from sims._metrics import LABELS, Layout
from sims._stop import Stop
from sims._sweep import Table, is_list, plain


@dataclass(frozen=True, kw_only=True)
class Report:
    """The `[report]` table. What is left out is chosen to suit the study."""

    title: str = ""
    x: str | None = None
    metrics: tuple[str, ...] = ()
    reference: str | None = None
    target: float | None = None
    select: dict[str, Table] = field(default_factory=dict)  # by metric, the rows that are drawn

    def __post_init__(self) -> None:
        if not isinstance(self.title, str):
            raise TypeError(f"title must be text, got {self.title!r}")
        metrics = tuple(self.metrics) if is_list(self.metrics) else (self.metrics,)
        with within("select"):
            check_table(self.select, LABELS)
        vars(self).update(metrics=metrics, select=plain(self.select))
        for metric in self.metrics:
            check_choice("metric", metric, LABELS)
        if self.target is not None:
            vars(self).update(target=number("target", self.target, 1e-15, 1))


@dataclass(frozen=True)
class Cell:
    """One setting of one receiver at one point: a row of the results."""

    key: str  # a digest of everything that its scores depend on
    receiver: str
    options: Table  # those that are swept

    @property
    def label(self) -> str:
        return label(self.receiver, self.options)


@dataclass(frozen=True)
class Point:
    settings: Table
    derived: Table  # columns that follow from the settings, such as Eb/N0
    layout: Layout
    cells: list[Cell]


@dataclass(frozen=True)
class Plan:
    points: list[Point]
    stop: Stop
    report: Report
    study: Table
    versions: dict[str, str]

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Plan":
        plan = json.loads(text)
        points = [_point(**point) for point in plan["points"]]
        stop, report = Stop(**plan["stop"]), Report(**plan["report"])
        return cls(points, stop, report, plan["study"], plan["versions"])


def _point(settings: Table, derived: Table, layout: Table, cells: list[Table]) -> Point:
    return Point(settings, derived, Layout(**layout), [Cell(**cell) for cell in cells])


def label(receiver: str, options: dict[str, Any]) -> str:
    """
    >>> label("bp", {"components": 4})
    'bp (components = 4)'
    """
    return f"{receiver} ({describe(options)})" if options else receiver


def printable(text: str) -> str:
    r"""With control characters spelled out, so that a name cannot steer a terminal.

    >>> print(printable("a\x1b[2J"))
    a\x1b[2J
    """
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], text)


def describe(settings: dict[str, Any]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in settings.items())
