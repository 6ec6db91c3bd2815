"""The results of a study: rows, paired comparisons, figures and files."""

import math
import os
from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from sims import _sweep
from sims._checks import check_choice, number
from sims._intervals import Estimate
from sims._metrics import LABELS, Comparison, Tally
from sims._plan import Cell, Plan, Point
from sims._store import FILE_NAME, Store
from sims._sweep import Table
from sims._threshold import required_snr
from sims._track import Track, tracks_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DEFAULT_TARGETS = {"ber": 1e-3, "fer": 1e-2}
_COUNT_COLUMNS = ("receiver", "frames", "bits", "bit_errors", "frame_errors")
_OTHER_COLUMNS = ("seconds_per_symbol", "stopped", "reference", "metric", "target", "difference")


class _Entry(NamedTuple):
    point: Point
    cell: Cell
    track: Track
    tally: Tally
    stopped: str


class Results:
    """What `run` and `load` return.

    Attributes
    ----------
    rows : list of dict
        One per point and receiver, as in results.csv; `pandas.DataFrame(rows)` takes them.
    complete : bool
        Whether every row has met its stopping rule.
    report
        The study's `[report]` settings.
    record : dict
        The study, and the versions that ran it.
    """

    def __init__(self, plan: Plan, store: Store, tracks: list[list[Track]] | None = None) -> None:
        self._plan, self._store = plan, store
        tracks = tracks or [tracks_of(point, plan.stop, store) for point in plan.points]
        self._by_point = [[entry for t in of_point for entry in _entries(t)] for of_point in tracks]
        self._entries = [entry for entries in self._by_point for entry in entries]
        self._names = list(dict.fromkeys(cell.receiver for cell in plan.points[0].cells))
        self._option_columns = _option_columns(plan.points[0])
        self.rows = [self._row(entry) for entry in self._entries]
        self.report = plan.report
        self.complete = all(track.finished for of_point in tracks for track in of_point)
        self.record = {"study": plan.study | {"stop": asdict(plan.stop)}, "versions": plan.versions}

    @cached_property
    def point_columns(self) -> list[str]:
        """The keys of the link that are swept."""
        return _sweep.varying([point.settings for point in self._plan.points])

    @cached_property
    def option_columns(self) -> list[str]:
        """The options of receivers that are swept."""
        return list(self._option_columns.values())

    @cached_property
    def metrics(self) -> list[str]:
        """The metrics that the report shows, the main one first."""
        if self.report.metrics:
            return list(self.report.metrics)
        tallies = [entry.tally for entry in self._entries]
        rate = any(tally.gives("rate") and not tally.gives("ber") for tally in tallies)
        coded = "code_rate" in self._plan.points[0].derived
        wanted = ["rate"] * rate + ["fer"] * coded + [self._plan.stop.metric, "ber", "channel_mse"]
        return [m for m in dict.fromkeys(wanted) if any(t.gives(m) for t in tallies)] or ["ber"]

    def compare(
        self, receiver: str | None = None, reference: str | None = None, metric: str | None = None
    ) -> list[Table]:
        """A receiver's metric less the reference's, on the frames that both have run.

        Pairing takes out the luck of the frames, so the interval is narrower than the two
        receivers' own would suggest. By default every receiver is compared with the first.
        """
        metric = self._metric(metric)
        reference = reference or self.report.reference or self._names[0]
        for name in (receiver or reference, reference):
            check_choice("receiver", name, self._names)
        return [
            self._difference(entry, base, metric)
            for entries in self._by_point
            for entry, base in _pairs(entries, reference)
            if receiver in (None, entry.cell.receiver)
        ]

    def required_snr(self, target: float | None = None, metric: str | None = None) -> list[Table]:
        """The SNR in dB at which each curve falls to a target error rate; NaN if it is not seen to.

        The default target is a BER of 1e-3, or in a coded study, a frame error rate of 1e-2.
        """
        metric = metric or next((m for m in self.metrics if m in _DEFAULT_TARGETS), "ber")
        check_choice("metric", metric, _DEFAULT_TARGETS)
        target = self.report.target if target is None else number("target", target, 1e-15, 1)
        target = target or _DEFAULT_TARGETS[metric]
        if "snr_db" not in self.point_columns:
            return []
        curves: dict[tuple[Any, ...], dict[float, Estimate]] = {}
        for entry in self._entries:
            identity = self._identity(entry)
            snr_db = identity.pop("snr_db")
            if entry.tally.gives(metric):
                curve = curves.setdefault(tuple(identity.items()), {})
                curve[snr_db] = entry.tally.estimate(metric)
        asked = {"metric": metric, "target": target}
        return [
            dict(identity) | asked | _with_limits("snr_db", required_snr(curve, target))
            for identity, curve in curves.items()
        ]

    def plot(self, metric: str | None = None, x: str | None = None, **where: Any) -> "Figure":
        """A metric against `x`, with a panel for each value of the link's other swept keys.

        Keywords select rows, as in `plot("channel_mse", sir_db=3, receiver=["bp", "linear"])`.
        """
        from matplotlib import pyplot

        from sims._plots import draw

        return draw(self, self._metric(metric), x, where, new_figure=pyplot.figure)

    def export(self, folder: str | os.PathLike[str]) -> None:
        """Write the tables as CSV and .mat, and the figures as PNG and PDF."""
        from sims._export import export

        export(self, Path(folder))

    def __str__(self) -> str:
        from sims._tables import report

        return report(self)

    def __repr__(self) -> str:
        state = "" if self.complete else ", unfinished"
        return f"<Results of {', '.join(self._names)} at {len(self._by_point)} points{state}>"

    def _metric(self, metric: str | None) -> str:
        check_choice("metric", metric or "ber", LABELS)
        return metric or self.metrics[0]

    def _identity(self, entry: _Entry) -> Table:
        """The columns that say which row this is."""
        options = {name: entry.cell.options.get(key) for key, name in self._option_columns.items()}
        return entry.point.settings | options | {"receiver": entry.cell.receiver}

    def _row(self, entry: _Entry) -> Table:
        tally, layout = entry.tally, entry.point.layout
        row = self._identity(entry) | {
            "frames": tally.frames,
            "bits": tally.frames * layout.counted_bits,
            "bit_errors": tally.errors("ber"),
        }
        for metric in LABELS:
            if metric == "fer":
                row["frame_errors"] = tally.errors("fer")
            row |= _with_limits(metric, tally.estimate(metric))
        seconds = math.nan
        if tally.frames:
            seconds = self._store.seconds_per_frame(entry.cell.key, entry.track.blocks)
        row |= {"seconds_per_symbol": seconds / layout.n_symbols, "stopped": entry.stopped}
        return row | entry.point.derived

    def _difference(self, entry: _Entry, base: _Entry, metric: str) -> Table:
        comparison = Comparison(entry.point.layout, metric)
        common = range(min(entry.track.blocks, base.track.blocks))
        streams = (e.track.stored(e.cell, 0) for e in (entry, base))
        for _, ours, theirs in zip(common, *streams, strict=False):
            comparison.add(ours, theirs)
        pair = {"reference": base.cell.label, "metric": metric, "frames": comparison.paired.frames}
        return self._identity(entry) | pair | _with_limits("difference", comparison.estimate())


def load(folder: str | os.PathLike[str]) -> Results:
    """The results of the last run in a folder, even if it is unfinished or still going."""
    if not Path(folder, FILE_NAME).is_file():
        raise FileNotFoundError(f"there are no results in {folder}: it has no {FILE_NAME}")
    store = Store(Path(folder))
    return Results(store.latest_plan(), store)


def _entries(track: Track) -> Iterator[_Entry]:
    limits = track.limits or ["unfinished"] * len(track.cells)
    for cell, tally, limit in zip(track.cells, track.tallies, limits, strict=True):
        yield _Entry(track.point, cell, track, tally, limit)


def _pairs(entries: list[_Entry], reference: str) -> Iterator[tuple[_Entry, _Entry]]:
    """Each entry with the reference's setting that shares its options, or else with its first."""
    bases = [entry for entry in entries if entry.cell.receiver == reference]
    by_options = {repr(base.cell.options): base for base in bases}
    for entry in entries:
        alike = entry.cell.receiver != reference and by_options.get(repr(entry.cell.options))
        if entry is not bases[0]:
            yield entry, alike or bases[0]


def _option_columns(point: Point) -> dict[str, str]:
    """A column for each swept option, renamed where a plug-in's option would clash."""
    measured = [column for metric in LABELS for column in _with_limits(metric, Estimate(0, 0, 0))]
    taken = {*point.settings, *point.derived, *_COUNT_COLUMNS, *measured, *_OTHER_COLUMNS}
    options = _sweep.names([cell.options for cell in point.cells])
    return {name: f"receiver.{name}" if name in taken else name for name in options}


def _with_limits(name: str, estimate: Estimate) -> Table:
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
