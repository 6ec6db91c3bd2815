"""A study, and its design: the sweeps spelled out and the values checked."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple

import hmmjoint as hj
from sims._common import sweep
from sims._common.checks import check_choice, check_table, whole, within
from sims._common.sweep import Settings
from sims._data.metrics import check_metric, metric_names
from sims._data.plan import Report
from sims._data.stop import Stop
from sims._study import codes, files, importance, links, plugins
from sims._study.plugins import Plugin
from sims._study.receivers import INFORMATION_RATE, Receiver, read_entry
from sims._study.scenario import MAX_FRAME_SAMPLES, Scenario

MAX_CELLS = 100_000
_DEFAULT_SYMBOLS = 200
_KEYS = ("seed", "n_symbols", "sampling", "link", "code", "receivers", "stop", "report")


@dataclass(frozen=True, kw_only=True)
class Study:
    """Receivers to compare over a grid of links. A list sweeps its key.

    The arguments are the tables of a study file, which docs/studies.md describes.

    Parameters
    ----------
    link : dict or hmmjoint.Link
    receivers : dict
        By name: a table, or any callable `(received, link)` that returns LLRs or a Posterior.
    seed : int
    n_symbols : int
        200 by default. A code sets its own.
    sampling : {"plain", "importance"}
        Importance sampling forces deep fades and weights the frames, to reach rare errors.
    code : dict or hmmjoint.LDPC, optional
    stop, report : dict, optional
    folder : path
        Where plug-ins and files named by the study are looked for.

    Examples
    --------
    >>> Study(link={"snr_dB": 10}, receivers={"bp": {"kind": "bp"}})
    Traceback (most recent call last):
    ValueError: link: unknown key 'snr_dB'; did you mean 'snr_db'?
    """

    link: Mapping[str, Any] | hj.Link
    receivers: Mapping[str, Any]
    seed: Any = 0
    n_symbols: Any = None
    sampling: Any = None
    code: Any = None
    stop: Mapping[str, Any] = field(default_factory=dict)
    report: Mapping[str, Any] = field(default_factory=dict)
    folder: str | os.PathLike[str] = field(default_factory=Path.cwd)

    def __post_init__(self) -> None:
        design(self)

    @classmethod
    def from_toml(cls, path: str | os.PathLike[str]) -> "Study":
        """Read a study file. Its plug-ins and files are looked for beside it.

        Parameters
        ----------
        path : path of a TOML file
        """
        path = Path(path)
        with within(str(path)):
            table = files.read(path)
            check_table(table, _KEYS)
            for key in ("link", "receivers"):
                if key not in table:
                    raise ValueError(f"there is no [{key}] table")
            return cls(**table, folder=path.absolute().parent)

    @classmethod
    def shipped(cls, name: str) -> "Study":
        """One of the studies that `python -m sims studies` lists.

        Parameters
        ----------
        name : str
        """
        return cls.from_toml(files.shipped_path(name))


class Case(NamedTuple):
    """A point, and the link that each receiver is told there."""

    settings: Settings
    scenario: Scenario
    told: list[hj.Link]


class Design(NamedTuple):
    """A study with its sweeps spelled out and its values checked."""

    cases: list[Case]
    receivers: list[Receiver]
    stop: Stop
    report: Report


def design(study: Study) -> Design:
    """Read afresh for each run, since the study's dictionaries and files can change."""
    stop, report = _section("stop", Stop, study.stop), _section("report", Report, study.report)
    receivers = _receivers(study)
    tables = sweep.expand(point_keys(study))
    if len(tables) * len(receivers) > MAX_CELLS:
        size = f"{len(tables):,} points with {len(receivers):,} receivers"
        raise ValueError(f"{size} are too many; the limit is {MAX_CELLS:,} rows")
    parts = _SharedParts(Path(study.folder))
    cases = [_case(table, parts, receivers) for table in tables]
    metrics = metric_names(case.scenario.sizes for case in cases)
    with within("stop"):
        check_metric(stop.metric, metrics)
    with within("report"):
        for metric in (*report.metrics, *report.select):
            check_metric(metric, metrics)
        if report.reference is not None:
            check_choice("reference", report.reference, study.receivers)
        columns = sweep.names([case.settings for case in cases] + [r.swept for r in receivers])
        if report.x is not None:
            check_choice("x", report.x, columns)
        for where in report.select.values():
            with within("select"):
                check_table(where, [*columns, "receiver"])
    return Design(cases, receivers, stop, report)


def point_keys(study: Study) -> Settings:
    """The part of a study whose sweeps make its points."""
    link = study.link.to_dict() if isinstance(study.link, hj.Link) else study.link
    with within("link"):
        check_table(link)
    if study.code is not None and study.n_symbols is not None:
        raise ValueError("leave out n_symbols: a coded frame is as long as its codeword needs")
    keys = {key: getattr(study, key) for key in ("seed", "n_symbols", "sampling", "code")}
    keys["link"] = link
    return {key: value for key, value in keys.items() if value is not None}


def _section(name: str, kind: Any, table: Any) -> Any:
    with within(name):
        check_table(table, [key.name for key in fields(kind)])
        return kind(**table)


def _receivers(study: Study) -> list[Receiver]:
    with within("receivers"):
        check_table(study.receivers)
        if not study.receivers:
            raise ValueError("name at least one")
    receivers = []
    for name, entry in study.receivers.items():
        with within(f"receiver {name!r}"):
            receivers += read_entry(name, entry, Path(study.folder), coded=study.code is not None)
    return receivers


class _SharedParts:
    """Makes each code and each setting of a channel once, for all the points that have it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._codes: dict[str, hj.LDPC] = {}
        self._channels: dict[Any, Plugin] = {}

    def code(self, entry: Any) -> hj.LDPC | None:
        if entry is None or isinstance(entry, hj.LDPC):
            return entry
        if repr(entry) not in self._codes:
            with within("code"):
                self._codes[repr(entry)] = codes.make_code(entry, self._folder)
        return self._codes[repr(entry)]

    def channel(self, entry: Any) -> Plugin | None:
        if entry is None or entry == {}:
            return None
        with within("channel"):
            table = plugins.as_table(entry)
            key = tuple((path, _identity(value)) for path, value in sweep.leaves(table))
            if key not in self._channels:
                self._channels[key] = Plugin.read(dict(table), self._folder)
        return self._channels[key]


def _identity(value: Any) -> Any:
    """A sweep hands every point the same objects, but may make its numbers anew."""
    return repr(value) if isinstance(value, int | float | str) else id(value)


def _scenario(table: Settings, parts: _SharedParts) -> Scenario:
    seed = whole("seed", table.get("seed"), 0, 2**128)
    n_symbols = whole("n_symbols", table.get("n_symbols", _DEFAULT_SYMBOLS), 1, 2**63)
    sampling, code = table.get("sampling", "plain"), parts.code(table.get("code"))
    check_choice("sampling", sampling, ("plain", "importance"))
    with within("link"):
        channel, forced = parts.channel(table["link"].get("channel")), sampling == "importance"
        scenario = Scenario.from_table(
            table["link"], n_symbols, code, seed=seed, channel=channel, importance=forced
        )
    if forced:
        with within('sampling = "importance" does not apply'):
            importance.check_applies(scenario.link)
    return scenario


def _case(table: Settings, parts: _SharedParts, receivers: list[Receiver]) -> Case:
    scenario = _scenario(table, parts)
    told = []
    for receiver in receivers:
        with within(f"receiver {receiver.name!r}"):
            _check_suits(receiver, scenario)
            told.append(_told(receiver, table["link"], scenario))
    return Case(_settings(table, scenario), scenario, told)


def _settings(table: Settings, scenario: Scenario) -> Settings:
    """The point's columns in the results."""
    others: Settings = {} if scenario.code else {"n_symbols": scenario.n_symbols}
    others |= {"seed": scenario.seed} | {k: table[k] for k in ("sampling", "code") if k in table}
    if isinstance(others.get("code"), hj.LDPC):
        others["code"] = codes.name(others["code"])
    link = {key: value for key, value in table["link"].items() if key != "channel" or value}
    return sweep.columns(link | others)


def _check_suits(receiver: Receiver, scenario: Scenario) -> None:
    if receiver.kind or (receiver.plugin.form == "function" and callable(receiver.plugin.target)):
        receiver.check_priors(scenario.impairments.prior_snrs_db)
    if receiver.kind == INFORMATION_RATE and scenario.code is not None:
        raise ValueError("the information rate is of independent bits; leave out [code]")
    if receiver.fit_frames:
        most = MAX_FRAME_SAMPLES // (scenario.n_symbols * scenario.link.antennas)
        whole("fit_frames", receiver.fit_frames, 1, most)


def _told(receiver: Receiver, table: Settings, scenario: Scenario) -> hj.Link:
    if not receiver.assume:
        return scenario.link
    with within("assume"):
        link, true = links.assumed_link(table, receiver.assume), scenario.link
        n_symbols = scenario.n_symbols
        sizes = {(x.antennas, x.desired.bits_in(n_symbols)) for x in (link, true)}
        if len(sizes) > 1:
            raise ValueError("it must keep the number of antennas and of data bits in a frame")
        if receiver.is_genie and len(link.users) != len(true.users):
            raise ValueError(
                f"{receiver.kind} sees the frames, so it must keep the users they have"
            )
    return link
