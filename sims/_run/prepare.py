"""Turn a study into the plan that is stored and the simulation that workers run."""

import json
import platform
from collections import Counter
from collections.abc import Iterator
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
from sims._run.fingerprint import fingerprint
from sims._run.simulation import Simulation
from sims._run.worker import engine_digest
from sims._study import channels, codes
from sims._study.importing import PluginModules
from sims._study.plugins import Plugin
from sims._study.receivers import Receiver
from sims._study.scenario import Scenario
from sims._study.study import Case, Study, design, point_keys

_RECORDED_PACKAGES = ("hmmjoint", "numpy", "scipy", "numba")


class Prepared(NamedTuple):
    plan: Plan
    simulation: Simulation
    modules: PluginModules
    dependencies: Dependencies


@contextmanager
def prepared(study: Study) -> Iterator[Prepared]:
    """The study's plug-ins can be imported for as long as the context lasts."""
    cases, receivers, stop, report = design(study)
    used_channels = dict.fromkeys(c.scenario.channel for c in cases if c.scenario.channel)
    plugins = [*(receiver.plugin for receiver in receivers), *used_channels]
    names = sorted({plugin.target for plugin in plugins if isinstance(plugin.target, str)})
    modules = PluginModules(str(Path(study.folder).absolute()), names)
    with modules.importable():
        for index, receiver in enumerate(receivers):
            _check_receiver(receiver, index, cases)
        for channel in used_channels:
            with within("link: channel"):
                channel.check_call(channels.ARGUMENTS)
        dependencies = Dependencies({path for plugin in plugins for path in plugin.files})
        digests = {
            plugin: text_digest(
                (fingerprint(plugin), [dependencies.digests[f] for f in plugin.files])
            )
            for plugin in plugins
        }
        plan = Plan(
            _points(cases, receivers, digests), stop, report, _described(study), _versions()
        )
        yield Prepared(plan, Simulation(cases, receivers), modules, dependencies)


def _check_receiver(receiver: Receiver, index: int, cases: list[Case]) -> None:
    """As far as can be done without calling a user's factory, which is left to the workers."""
    with within(f"receiver {receiver.name!r}"):
        receiver.check_call()
        for case in cases:
            if receiver.plugin.form == "function":
                receiver.check_priors(case.scenario.impairments.prior_snrs_db)
            elif receiver.kind:
                with within(f"at {describe(case.settings)}"):
                    _try_on_no_frames(receiver, case.told[index], case.scenario)


def _try_on_no_frames(receiver: Receiver, link: hj.Link, scenario: Scenario) -> None:
    """A detector checks its link and frame length even then, and compiles nothing."""
    received = np.empty((0, scenario.n_symbols, link.antennas), complex)
    prior = np.empty((0, link.desired.bits_in(scenario.n_symbols)))
    has_prior = scenario.impairments.prior_snr_db is not None
    receiver.plugin.built(received, link, **{"prior_llr": prior} if has_prior else {})


def _points(
    cases: list[Case], receivers: list[Receiver], digests: dict[Plugin, str]
) -> list[Point]:
    columns, seen = sweep.names([case.settings for case in cases]), Counter[str]()

    def cell(frames: str, receiver: Receiver, told: hj.Link) -> Cell:
        """Its name is left out of the key, so that a renamed receiver keeps its counts."""
        key = text_digest(
            (frames, told, digests[receiver.plugin], receiver.fit_frames, receiver.turbo)
        )
        seen[key] += 1  # two plug-ins may differ in ways that no digest sees
        return Cell(f"{key}-{seen[key]}", receiver.name, receiver.swept, bool(receiver.kind))

    points = []
    for settings, scenario, told in cases:
        frames = _frames_digest(scenario, digests)
        cells = [cell(frames, *pair) for pair in zip(receivers, told, strict=True)]
        settings = {name: settings.get(name) for name in columns}
        points.append(Point(settings, _derived(scenario, columns), scenario.sizes, cells))
    return points


def _frames_digest(scenario: Scenario, digests: dict[Plugin, str]) -> str:
    code = scenario.code and codes.digest(scenario.code)
    channel = scenario.channel and digests[scenario.channel]
    return text_digest((engine_digest(), scenario.digest, scenario.importance, code, channel))


def _derived(scenario: Scenario, columns: list[str]) -> Settings:
    ratios = {name: round(getattr(scenario.link, name), 9) for name in ("snr_db", "sir_db")}
    derived = {name: value for name, value in ratios.items() if name not in columns}
    if scenario.code:
        derived |= codes.energy_columns(scenario.code, scenario.link, scenario.n_symbols)
    return derived


def _described(study: Study) -> Settings:
    described = sweep.plain(point_keys(study) | {"receivers": study.receivers})
    return json.loads(json.dumps(described), parse_constant=str)  # JSON proper has no infinity


def _versions() -> dict[str, Any]:
    packages = {name: metadata.version(name) for name in _RECORDED_PACKAGES}
    return {"python": platform.python_version(), **packages}
