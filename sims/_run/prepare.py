"""Turn a study into the plan that is stored and the simulation that workers run."""

import json
import platform
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import hmmjoint as hj
from sims._common import sweep
from sims._common.checks import within
from sims._common.digests import text_digest
from sims._common.sweep import Settings
from sims._common.text import describe
from sims._data.plan import Cell, Plan, Point
from sims._run.dependencies import Dependencies
from sims._run.fingerprint import Fingerprinter
from sims._run.simulation import Simulation
from sims._run.worker import engine_digest
from sims._study import codes
from sims._study.plugins import Plugins
from sims._study.receivers import Receiver
from sims._study.scenario import Scenario
from sims._study.study import Case, Study, design, point_keys

_RECORDED_PACKAGES = ("hmmjoint", "numpy", "scipy", "numba")


class Prepared(NamedTuple):
    plan: Plan
    simulation: Simulation
    user_modules: set[str]
    plugins: Plugins
    dependencies: Dependencies


@contextmanager
def prepared(study: Study, notify: Callable[[str], None]) -> Iterator[Prepared]:
    """The study's plug-ins can be imported for as long as the context lasts."""
    cases, receivers, stop, report = design(study)
    names = {name for r in receivers for name in (r.function, r.factory) if isinstance(name, str)}
    plugins = Plugins(Path(study.folder).absolute(), sorted(names))
    with plugins.importable():
        receivers = [_loaded(receiver, index, cases) for index, receiver in enumerate(receivers)]
        fingerprint = Fingerprinter()
        dependencies = Dependencies({path for r in receivers for path in r.depends_on})
        digests = _receiver_digests(receivers, dependencies.digests, fingerprint, notify)
        columns = sweep.names([case.settings for case in cases])
        points = [_point(case, columns, receivers, digests) for case in cases]
        plan = Plan(points, stop, report, _described(study), _versions())
        simulation = Simulation(cases, receivers, stop.max_frames)
        yield Prepared(plan, simulation, fingerprint.user_modules, plugins, dependencies)


def _loaded(receiver: Receiver, index: int, cases: list[Case]) -> Receiver:
    with within(f"receiver {receiver.name!r}"):
        receiver = receiver.loaded()
        for case in cases:
            receiver.check_priors(case.scenario.impairments.prior_snrs_db)
            if receiver.kind and not receiver.sees_truth:
                with within(f"at {describe(case.settings)}"):
                    _try_on_no_frames(receiver, case.told[index], case.scenario)
    return receiver


def _try_on_no_frames(receiver: Receiver, link: hj.Link, scenario: Scenario) -> None:
    """A detector checks its link and frame length even then, and compiles nothing."""
    received = np.empty((0, scenario.n_symbols, link.antennas), complex)
    prior = np.empty((0, link.desired.bits_in(scenario.n_symbols)))
    has_prior = scenario.impairments.prior_snr_db is not None
    receiver.build()(received, link, prior_llr=prior if has_prior else None)


def _receiver_digests(
    receivers: list[Receiver],
    files: dict[Path, str],
    fingerprint: Fingerprinter,
    notify: Callable[[str], None],
) -> list[str]:
    """Names are left out, so that a renamed receiver keeps its counts."""
    digests = []
    for r in receivers:
        target = r.build() if r.kind else (r.function, r.factory, sorted(r.options.items()))
        try:
            digest = fingerprint((target, r.fit_frames, r.turbo, [files[p] for p in r.depends_on]))
        except Exception as error:
            notify(f"{r.label!r} starts afresh each run, as a change to it can't be told: {error}")
            digest = uuid.uuid4().hex
        digests.append(digest)
    return digests


def _point(case: Case, columns: list[str], receivers: list[Receiver], digests: list[str]) -> Point:
    scenario, code = case.scenario, case.scenario.code
    frames = (engine_digest(), scenario.digest, code and codes.digest(code))
    cells = [
        Cell(text_digest((frames, link, digest)), receiver.name, receiver.swept)
        for receiver, link, digest in zip(receivers, case.told, digests, strict=True)
    ]
    ratios = {name: round(getattr(scenario.link, name), 9) for name in ("snr_db", "sir_db")}
    derived = {name: value for name, value in ratios.items() if name not in columns}
    if code:
        derived |= codes.energy_columns(code, scenario.link, scenario.n_symbols)
    settings = {name: case.settings.get(name) for name in columns}
    return Point(settings, derived, scenario.layout, cells)


def _described(study: Study) -> Settings:
    described = sweep.plain(point_keys(study) | {"receivers": study.receivers})
    return json.loads(json.dumps(described), parse_constant=str)  # JSON proper has no infinity


def _versions() -> dict[str, Any]:
    packages = {name: metadata.version(name) for name in _RECORDED_PACKAGES}
    return {"python": platform.python_version(), **packages}
