"""The `[receivers]` table: what each entry asks for, checked but not yet built."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import hmmjoint as hj
from sims._common import sweep
from sims._common.checks import check_choice, check_table, whole, within
from sims._common.sweep import Settings
from sims._common.text import label
from sims._study import plugins
from sims._study.impairments import PRIOR_KEYWORDS
from sims._study.plugins import Plugin

INFORMATION_RATE = "information_rate"
_DETECTORS = {
    "bp": hj.BeliefPropagation,
    "linear": hj.LinearReceiver,
    "irc": hj.IRCReceiver,
    "exact": hj.ExactReceiver,
}
_KINDS: dict[str, Any] = {
    **_DETECTORS,
    "known_symbols": hj.bounds.known_symbols,
    "known_channel": hj.bounds.known_channel,
    INFORMATION_RATE: hj.information_density,
}
_SHARED_KEYS = ("assume", "fit_frames", "depends_on")
_TURBO_KEYS = {"rounds": "rounds", "decoder_iterations": "iterations"}  # and TurboReceiver's names
_MAX_FIT_FRAMES = 100_000
_MAX_ITERATIONS = 1000


@dataclass(frozen=True, kw_only=True)
class Receiver:
    """One setting of an entry. A built-in one has a `kind`, and is plugged in like any other."""

    name: str
    swept: Settings
    kind: str | None
    plugin: Plugin
    assume: Settings
    fit_frames: int | None
    turbo: Settings  # the keywords of TurboReceiver, in a coded study

    @property
    def label(self) -> str:
        return label(self.name, self.swept)

    @property
    def is_genie(self) -> bool:
        """Whether it is one of ours that is given the frames, and not only what was received."""
        return self.kind is not None and self.kind not in _DETECTORS

    def unscreened(self) -> Callable[..., Any]:
        """The built receiver; one of ours then takes every sample, whatever its power."""
        if self.kind and "outliers" in _options_of(self.kind):
            return replace(self.plugin, options=self.plugin.options | {"outliers": "keep"}).built
        return self.plugin.built

    def frames_position(self) -> int | None:
        """Where the built receiver has a `frames` parameter, unless an option fills it."""
        names = list(plugins.signature_of(self.plugin.built).parameters)
        filled = self.plugin.form == "function" and "frames" in self.plugin.options
        return names.index("frames") if "frames" in names and not filled else None

    def check_call(self) -> None:
        self.plugin.check_call(("received", "link"), optional=("frames", *PRIOR_KEYWORDS))

    def check_priors(self, from_link: Collection[str]) -> None:
        """That it takes the priors that it will be given. This builds it."""
        iterated = self.turbo.get("rounds", 1) > 1
        signature = plugins.signature_of(self.plugin.built)
        for prior in (*from_link, *["prior_llr"] * iterated):
            try:
                signature.bind_partial(**{prior: None})
            except TypeError:
                raise ValueError(f"it takes no {prior}, from the link or from a decoder") from None
        if iterated and self.frames_position() is not None:
            raise ValueError("it takes frames, so rounds must be 1: later rounds see only a few")


def read_entry(name: str, entry: Any, folder: Path, coded: bool) -> list[Receiver]:
    """A receiver for each combination of the entry's lists."""
    tables = sweep.expand(_as_table(entry))
    columns = [sweep.columns(table) for table in tables]
    if len({repr(row) for row in columns}) < len(columns):
        raise ValueError("two of its settings look alike in a table; give each an entry of its own")
    swept = sweep.varying(columns)
    return [
        _receiver(name, {key: row[key] for key in swept if key in row}, table, folder, coded)
        for table, row in zip(tables, columns, strict=True)
    ]


def _as_table(entry: Any) -> Mapping[str, Any]:
    if isinstance(entry, str) and ":" not in entry:
        return {"kind": entry}
    if isinstance(entry, hj.TurboReceiver):
        raise TypeError("give the study the code, and the receiver its `rounds`")
    for kind, ours in _KINDS.items():
        if entry is ours:
            return {"kind": kind}
        if type(entry) is ours:
            return {"kind": kind} | {name: getattr(entry, name) for name in _options_of(kind)}
    return plugins.as_table(entry)


def _receiver(name: str, swept: Settings, table: Settings, folder: Path, coded: bool) -> Receiver:
    reserved = (*_SHARED_KEYS, *(_TURBO_KEYS if coded else ()))
    built_in = plugins.form_of(table, ("kind", *plugins.FORMS)) == "kind"
    with within("assume"):
        check_table(table.get("assume", {}))
    fit_frames = table.get("fit_frames")
    return Receiver(
        name=name,
        swept=swept,
        kind=table.get("kind"),
        plugin=(_built_in if built_in else Plugin.read)(table, folder, reserved),
        assume=table.get("assume", {}),
        fit_frames=whole("fit_frames", fit_frames, 1, _MAX_FIT_FRAMES) if fit_frames else None,
        turbo=_turbo_keywords({"rounds": 1} | table) if coded else {},
    )


def _built_in(table: Settings, folder: Path, reserved: Collection[str]) -> Plugin:
    kind = table["kind"]
    check_choice("kind", kind, _KINDS)
    if "rounds" in table and "rounds" not in reserved:
        raise ValueError("rounds needs a [code] table")
    check_table(table, ("kind", *reserved, *_options_of(kind)))
    options = {key: table[key] for key in _options_of(kind) if key in table}
    if table.get("assume") and "outliers" in _options_of(kind):
        # A receiver told the wrong link must not set samples aside for failing to fit it.
        options.setdefault("outliers", "keep")
    _DETECTORS.get(kind, hj.BeliefPropagation)(**options)  # a genie's options are among BP's
    form = "factory" if kind in _DETECTORS else "function"
    return Plugin(form, _KINDS[kind], options, tuple(plugins.declared_files(table, folder)))


def _turbo_keywords(table: Settings) -> Settings:
    given = [key for key in _TURBO_KEYS if key in table]
    return {_TURBO_KEYS[key]: whole(key, table[key], 1, _MAX_ITERATIONS) for key in given}


@cache
def _options_of(kind: str) -> list[str]:
    """Less `workers`, which is the run's to share out."""
    names = inspect.signature(_KINDS[kind]).parameters
    return [name for name in names if name not in ("frames", "link", "workers")]
