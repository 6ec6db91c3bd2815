"""A study reduced to plain data: all that a report needs beside the stored scores."""

import json
from dataclasses import asdict, dataclass, field

from sims._common.checks import check_table, number, within
from sims._common.sweep import Settings, is_list, plain
from sims._common.text import label
from sims._data.metrics import Sizes, UserSizes
from sims._data.stop import Stop


def checked_target(error_rate: float) -> float:
    return number("target", error_rate, 1e-15, 1)


@dataclass(frozen=True, kw_only=True)
class Report:
    """The `[report]` table. What is left out is chosen to suit the study."""

    title: str = ""
    x: str | None = None
    metrics: tuple[str, ...] = ()
    reference: str | None = None
    target: float | None = None
    select: dict[str, Settings] = field(default_factory=dict)  # by metric, the rows that are drawn
    legend: dict[str, str] = field(default_factory=dict)  # by receiver, what it is, in words

    def __post_init__(self) -> None:
        if not isinstance(self.title, str):
            raise TypeError(f"title must be text, got {self.title!r}")
        metrics = tuple(self.metrics) if is_list(self.metrics) else (self.metrics,)
        with within("select"):
            check_table(self.select)
        with within("legend"):
            check_table(self.legend)
            if not all(isinstance(text, str) for text in self.legend.values()):
                raise TypeError(f"each receiver's entry must be text, got {self.legend!r}")
        vars(self).update(metrics=metrics, select=plain(self.select), legend=dict(self.legend))
        if self.target is not None:
            vars(self).update(target=checked_target(self.target))

    def curve_name(self, receiver: str, options: Settings) -> str:
        """What a legend says, with the name under which tables have it."""
        text = self.legend.get(receiver)
        return label(receiver, options) + (f": {text}" if text else "")


@dataclass(frozen=True)
class Cell:
    """One setting of one receiver at one point: a row of the results."""

    key: str  # a digest of everything that its scores depend on
    receiver: str
    options: Settings  # those that are swept
    built_in: bool

    @property
    def label(self) -> str:
        return label(self.receiver, self.options)


@dataclass(frozen=True)
class Point:
    settings: Settings
    derived: Settings  # columns that follow from the settings, such as Eb/N0
    sizes: Sizes
    cells: list[Cell]


@dataclass(frozen=True)
class Plan:
    points: list[Point]
    stop: Stop
    report: Report
    study: Settings
    versions: dict[str, str]

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Plan":
        plan = json.loads(text)
        points = [_point(**point) for point in plan["points"]]
        stop, report = Stop(**plan["stop"]), Report(**plan["report"])
        return cls(points, stop, report, plan["study"], plan["versions"])


def _point(settings: Settings, derived: Settings, sizes: Settings, cells: list[Settings]) -> Point:
    sizes["users"] = [UserSizes(**user) for user in sizes["users"]]
    return Point(settings, derived, Sizes(**sizes), [Cell(**cell) for cell in cells])
