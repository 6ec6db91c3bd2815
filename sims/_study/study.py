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
from sims._data.plan import Report
from sims._data.stop import Stop
from sims._study import codes, files, links
from sims._study.receivers import INFORMATION_RATE, Receiver, read_entry
from sims._study.scenario import MAX_FRAME_SAMPLES, Scenario

MAX_CELLS = 100_000
_DEFAULT_SYMBOLS = 200
_KEYS = ("seed", "n_symbols", "link", "code", "receivers", "stop", "report")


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
    code: Any = None
    stop: Mapping[str, Any] = field(default_factory=dict)
    report: Mapping[str, Any] = field(default_factory=dict)
    folder: str | os.PathLike[str] = field(default_factory=Path.cwd)

    def __post_init__(self) -> None:
        design(self)

    @classmethod
    def from_toml(cls, path: str | os.PathLike[str]) -> "Study":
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
        """One of the studies that `python -m sims studies` lists."""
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
    made: dict[str, hj.LDPC] = {}
    cases = [_case(table, _code(study, table, made), receivers) for table in tables]
    with within("report"):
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
    link = links.as_table(study.link) if isinstance(study.link, hj.Link) else study.link
    with within("link"):
        check_table(link)
    if study.code is not None and study.n_symbols is not None:
        raise ValueError("leave out n_symbols: a coded frame is as long as its codeword needs")
    keys = {"seed": study.seed, "n_symbols": study.n_symbols, "code": study.code, "link": link}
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


def _code(study: Study, table: Settings, made: dict[str, hj.LDPC]) -> hj.LDPC | None:
    if "code" not in table or isinstance(table["code"], hj.LDPC):
        return table.get("code")
    name = repr(table["code"])
    if name not in made:
        with within("code"):
            made[name] = codes.make_code(table["code"], Path(study.folder))
    return made[name]


def _case(table: Settings, code: hj.LDPC | None, receivers: list[Receiver]) -> Case:
    seed = whole("seed", table.get("seed"), 0, 2**128)
    n_symbols = whole("n_symbols", table.get("n_symbols", _DEFAULT_SYMBOLS), 1, 2**63)
    with within("link"):
        scenario = Scenario.from_table(table["link"], seed, n_symbols, code)
    told = []
    for receiver in receivers:
        with within(f"receiver {receiver.name!r}"):
            _check_suits(receiver, scenario)
            told.append(_told(receiver, table["link"], scenario))
    coding = {"code": table["code"]} if code else {}
    if isinstance(coding.get("code"), hj.LDPC):
        coding["code"] = codes.name(coding["code"])
    length = {} if code else {"n_symbols": n_symbols}
    settings = sweep.columns(table["link"] | length | {"seed": seed} | coding)
    return Case(settings, scenario, told)


def _check_suits(receiver: Receiver, scenario: Scenario) -> None:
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
        if receiver.sees_truth and len(link.users) != len(true.users):
            raise ValueError(
                f"{receiver.kind} sees the frames, so it must keep the users they have"
            )
    return link
