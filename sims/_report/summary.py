"""The numbers of a study: its rows, paired comparisons and required SNRs."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

from sims._common import sweep
from sims._common.checks import check_choice
from sims._common.sweep import Row
from sims._common.text import listed
from sims._data.counting import Accumulator, accumulators_of
from sims._data.intervals import UNKNOWN, IntervalEstimate
from sims._data.metrics import (
    ERROR_COUNTS,
    LABELS,
    SUM_RATE,
    Comparison,
    Tally,
    check_metric,
    is_error_rate,
    metric_names,
    split,
)
from sims._data.plan import Cell, Plan, Point, checked_target
from sims._data.store import Store
from sims._report.threshold import required_snr

_DEFAULT_TARGETS = {"ber": 1e-3, "fer": 1e-2}
_COUNT_COLUMNS = ("receiver", "frames", "effective_frames", "bits", "bit_errors", "frame_errors")
_OTHER_COLUMNS = ("seconds_per_symbol", "stopped", "reference", "metric", "target", "difference")
_MOSTLY_WRONG, _GUESSING = 0.55, 0.4  # bit error rates
_MISLEADING_LOSS = 1.05  # bits per bit; honest LLRs that know nothing lose 1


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
        by_point = accumulators or [accumulators_of(p, plan.stop, store) for p in plan.points]
        self._by_point = [list(chain(*map(_entries, of_point))) for of_point in by_point]
        self._entries = [entry for entries in self._by_point for entry in entries]
        self._names = list(dict.fromkeys(cell.receiver for cell in plan.points[0].cells))
        self._option_columns = _option_columns(plan.points[0])
        self._all_metrics = metric_names(point.sizes for point in plan.points)
        self._weighted = any(point.sizes.weighted for point in plan.points)
        self.rows = [self._row(entry) for entry in self._entries]
        self.report = plan.report
        self.complete = all(entry.accumulator.finished for entry in self._entries)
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
        wanted = ["rate"] * rate + ["fer"] * coded + [self._plan.stop.metric]
        wanted += [m for m in self._all_metrics if split(m)[1] in ("ber", SUM_RATE)]
        wanted += ["channel_mse"]
        return [m for m in dict.fromkeys(wanted) if any(t.gives(m) for t in tallies)] or ["ber"]

    @cached_property
    def hints(self) -> list[str]:
        """What the numbers suggest is amiss with a user's own receivers."""
        by_label: dict[str, list[Tally]] = {}
        for entry in self._entries:
            if not entry.cell.built_in and entry.tally.gives("ber"):
                by_label.setdefault(entry.cell.label, []).append(entry.tally)
        by_hint: dict[str, list[str]] = {}
        for name, tallies in by_label.items():
            by_hint.setdefault(_hint(tallies), []).append(name)
        return [f"Hint for {listed(names)}: {hint}" for hint, names in by_hint.items() if hint]

    def compare(
        self, receiver: str | None = None, reference: str | None = None, metric: str | None = None
    ) -> list[Row]:
        """A receiver's metric less the reference's, on the frames that both have run.

        Pairing takes out the luck of the frames, so the interval is narrower than the two
        receivers' own would suggest.

        Parameters
        ----------
        receiver : str, optional
            By default, every one.
        reference : str, optional
            By default the study's `reference`, or else its first receiver.
        metric : str, optional
            By default the study's main one.

        Returns
        -------
        list of dict
            For each point and receiver, the `difference` with its `_low` and `_high` limits.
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
        """The SNR at which each curve falls to a target error rate.

        Parameters
        ----------
        target : float, optional
            By default the study's, or else a BER of 1e-3 or a frame error rate of 1e-2.
        metric : str, optional
            A bit or frame error rate; by default the first that the report shows.

        Returns
        -------
        list of dict
            For each curve, `snr_db` with its `_low` and `_high` limits. It is NaN unless two points
            lie either side of the target.
        """
        metric = metric or next(filter(is_error_rate, self.metrics), "ber")
        check_choice("metric", metric, list(filter(is_error_rate, self._all_metrics)))
        target = self.report.target if target is None else checked_target(target)
        target = target or _DEFAULT_TARGETS[split(metric)[1]]
        if "snr_db" not in self.point_columns:
            return []
        curves: dict[tuple[Any, ...], dict[float, IntervalEstimate]] = {}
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
        check_metric(metric or "ber", self._all_metrics)
        return metric or self.metrics[0]

    def _identity(self, entry: _Entry) -> Row:
        """The columns that say which row this is."""
        options = {name: entry.cell.options.get(key) for key, name in self._option_columns.items()}
        return entry.point.settings | options | {"receiver": entry.cell.receiver}

    def _row(self, entry: _Entry) -> Row:
        tally, sizes = entry.tally, entry.point.sizes
        row = self._identity(entry) | {"frames": tally.frames}
        if self._weighted:
            row["effective_frames"] = tally.effective_frames(self._plan.stop.metric_for(tally))
        for metric in self._all_metrics:
            prefix, quantity = split(metric)
            if quantity == "ber":
                present = prefix in sizes.columns
                row[f"{prefix}bits"] = tally.frames * sizes.trials(metric) if present else None
            if quantity in ERROR_COUNTS:
                row[prefix + ERROR_COUNTS[quantity]] = tally.errors(metric)
            row |= _with_limits(metric, tally.estimate(metric))
        seconds = math.nan
        if tally.frames:
            seconds = self._store.seconds_per_frame(entry.cell.key, entry.accumulator.blocks)
        row |= {"seconds_per_symbol": seconds / sizes.n_symbols, "stopped": entry.stopped}
        return row | entry.point.derived

    def _difference(self, entry: _Entry, base: _Entry, metric: str) -> Row:
        comparison = Comparison(entry.tally, base.tally, metric)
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


def _hint(tallies: list[Tally]) -> str:
    """From one receiver's tallies at every point. Hard bits, read as LLRs, all decide for 0."""
    if any(tally.estimate("ber").low > _MOSTLY_WRONG for tally in tallies):
        return (
            "most bits are wrong, so check the sign. LLRs here are log P(bit 0) / P(bit 1), the"
            " opposite of Sionna's."
        )
    if all(
        t.estimate("ber").value > _GUESSING and not t.estimate("log_loss").value < _MISLEADING_LOSS
        for t in tallies
    ):
        return (
            "it does no better than guessing. A receiver returns LLRs, not hard bits; for those,"
            " return 1.0 - 2 * bits."
        )
    return ""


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
    measured = [column for metric in LABELS for column in _with_limits(metric, UNKNOWN)]
    taken = {*point.settings, *point.derived, *_COUNT_COLUMNS, *measured, *_OTHER_COLUMNS}
    options = sweep.names([cell.options for cell in point.cells])
    return {name: f"receiver.{name}" if name in taken else name for name in options}


def _with_limits(name: str, estimate: IntervalEstimate) -> Row:
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
