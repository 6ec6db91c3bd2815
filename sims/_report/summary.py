"""The numbers of a study: its rows, paired comparisons and required SNRs."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property
from typing import Any, NamedTuple

from sims._common import sweep
from sims._common.checks import check_choice, number
from sims._common.sweep import Row
from sims._data.counting import Accumulator, accumulators_of
from sims._data.intervals import Estimate
from sims._data.metrics import LABELS, Comparison, Tally
from sims._data.plan import Cell, Plan, Point
from sims._data.store import Store
from sims._report.threshold import required_snr

_DEFAULT_TARGETS = {"ber": 1e-3, "fer": 1e-2}
_COUNT_COLUMNS = ("receiver", "frames", "bits", "bit_errors", "frame_errors")
_OTHER_COLUMNS = ("seconds_per_symbol", "stopped", "reference", "metric", "target", "difference")


class _Entry(NamedTuple):
    point: Point
    cell: Cell
    accumulator: Accumulator
    tally: Tally
    stopped: str


class Summary:
    """The numbers of a study, which tables and figures are made from."""

    def __init__(
        self, plan: Plan, store: Store, accumulators: list[list[Accumulator]] | None = None
    ) -> None:
        self._plan, self._store = plan, store
        accumulators = accumulators or [
            accumulators_of(point, plan.stop, store) for point in plan.points
        ]
        self._by_point = [
            [entry for t in of_point for entry in _entries(t)] for of_point in accumulators
        ]
        self._entries = [entry for entries in self._by_point for entry in entries]
        self._names = list(dict.fromkeys(cell.receiver for cell in plan.points[0].cells))
        self._option_columns = _option_columns(plan.points[0])
        self.rows = [self._row(entry) for entry in self._entries]
        self.report = plan.report
        self.complete = all(
            accumulator.finished for of_point in accumulators for accumulator in of_point
        )
        self.record = {"study": plan.study | {"stop": asdict(plan.stop)}, "versions": plan.versions}

    @cached_property
    def point_columns(self) -> list[str]:
        """The keys of the link that are swept."""
        return sweep.varying([point.settings for point in self._plan.points])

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
    ) -> list[Row]:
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

    def required_snr(self, target: float | None = None, metric: str | None = None) -> list[Row]:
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

    def _metric(self, metric: str | None) -> str:
        check_choice("metric", metric or "ber", LABELS)
        return metric or self.metrics[0]

    def _identity(self, entry: _Entry) -> Row:
        """The columns that say which row this is."""
        options = {name: entry.cell.options.get(key) for key, name in self._option_columns.items()}
        return entry.point.settings | options | {"receiver": entry.cell.receiver}

    def _row(self, entry: _Entry) -> Row:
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
            seconds = self._store.seconds_per_frame(entry.cell.key, entry.accumulator.blocks)
        row |= {"seconds_per_symbol": seconds / layout.n_symbols, "stopped": entry.stopped}
        return row | entry.point.derived

    def _difference(self, entry: _Entry, base: _Entry, metric: str) -> Row:
        comparison = Comparison(entry.point.layout, metric)
        common = range(min(entry.accumulator.blocks, base.accumulator.blocks))
        streams = (e.accumulator.stored(e.cell, 0) for e in (entry, base))
        for _, ours, theirs in zip(common, *streams, strict=False):
            comparison.add(ours, theirs)
        pair = {"reference": base.cell.label, "metric": metric, "frames": comparison.paired.frames}
        return self._identity(entry) | pair | _with_limits("difference", comparison.estimate())


def _entries(accumulator: Accumulator) -> Iterator[_Entry]:
    limits = accumulator.limits or ["unfinished"] * len(accumulator.cells)
    for cell, tally, limit in zip(accumulator.cells, accumulator.tallies, limits, strict=True):
        yield _Entry(accumulator.point, cell, accumulator, tally, limit)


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
    options = sweep.names([cell.options for cell in point.cells])
    return {name: f"receiver.{name}" if name in taken else name for name in options}


def _with_limits(name: str, estimate: Estimate) -> Row:
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
