"""The `[receivers]` table: what each entry asks for, checked but not yet built."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import hmmjoint as hj
from sims._common import sweep
from sims._common.checks import check_choice, check_table, suggest, whole, within
from sims._common.sweep import Settings
from sims._common.text import label
from sims._study import plugins

INFORMATION_RATE = "information_rate"
_DETECTORS = {"bp": hj.BeliefPropagation, "linear": hj.LinearReceiver, "exact": hj.ExactReceiver}
_KINDS: dict[str, Any] = {
    **_DETECTORS,
    "known_symbols": hj.bounds.known_symbols,
    "known_channel": hj.bounds.known_channel,
    INFORMATION_RATE: hj.information_density,
}
_FORMS = ("kind", "function", "factory")
_SHARED_KEYS = ("assume", "fit_frames", "depends_on")
_TURBO_KEYS = {"rounds": "rounds", "decoder_iterations": "iterations"}  # and TurboReceiver's names
_MAX_FIT_FRAMES = 100_000
_MAX_ITERATIONS = 1000


@dataclass(frozen=True, kw_only=True)
class Receiver:
    """One setting of an entry. Exactly one of `kind`, `function` and `factory` is given."""

    name: str
    swept: Settings
    kind: str | None = None
    function: Any = None
    factory: Any = None
    options: Settings
    assume: Settings
    fit_frames: int | None
    turbo: Settings  # the keywords of TurboReceiver, in a coded study
    depends_on: tuple[Path, ...]

    @property
    def label(self) -> str:
        return label(self.name, self.swept)

    @property
    def sees_truth(self) -> bool:
        """Whether it is given the frames themselves, and not only what was received."""
        return self.kind is not None and self.kind not in _DETECTORS

    def loaded(self) -> "Receiver":
        """With a plug-in's code in place of its name, and its options checked against it."""
        if self.kind:
            return self
        if self.factory is not None:
            return replace(self, factory=_loaded(self.factory, (), self.options))
        return replace(self, function=_loaded(self.function, ("received", "link"), self.options))

    def check_priors(self, from_link: Collection[str]) -> None:
        """That it takes the priors it will be given, where that shows before it is built."""
        from_decoder = ["prior_llr"] if self.turbo.get("rounds", 1) > 1 else []
        for prior in (*from_link, *from_decoder):
            if (self.kind or callable(self.function)) and not _takes(self.build(), prior):
                raise ValueError(f"it takes no {prior}, from the link or from a decoder")

    def build(self) -> Callable[..., Any]:
        if self.kind:
            # A receiver told the wrong link must not set samples aside for failing to fit it.
            mismatched = self.assume and "outliers" in _options_of(self.kind)
            options = ({"outliers": "keep"} if mismatched else {}) | self.options
            made = _KINDS[self.kind]
            return partial(made, **options) if self.sees_truth else made(**options)
        if self.factory is not None:
            return self.factory(**self.options)
        return partial(self.function, **self.options)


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
    if isinstance(entry, str):
        return {"function" if ":" in entry else "kind": entry}
    if isinstance(entry, hj.TurboReceiver):
        raise TypeError("give the study the code, and the receiver its `rounds`")
    for kind, ours in _KINDS.items():
        if entry is ours:
            return {"kind": kind}
        if type(entry) is ours:
            return {"kind": kind} | {name: getattr(entry, name) for name in _options_of(kind)}
    if callable(entry):
        return {"factory" if isinstance(entry, type) else "function": entry}
    check_table(entry)
    return entry


def _receiver(name: str, swept: Settings, table: Settings, folder: Path, coded: bool) -> Receiver:
    form = _form_of(table)
    ours = (form, *_SHARED_KEYS, *(_TURBO_KEYS if coded else ()))
    if form == "kind":
        check_choice("kind", table[form], _KINDS)
        if "rounds" in table and not coded:
            raise ValueError("rounds needs a [code] table")
        check_table(table, (*ours, *_options_of(table[form])))
    elif not (isinstance(table[form], str) or callable(table[form])):
        raise TypeError(f'{form} must be "module:name" or a callable, got {table[form]!r}')
    with within("assume"):
        check_table(table.get("assume", {}))
    fit_frames = table.get("fit_frames")
    receiver = Receiver(
        name=name,
        swept=swept,
        **{form: table[form]},
        options={key: value for key, value in table.items() if key not in ours},
        assume=table.get("assume", {}),
        fit_frames=whole("fit_frames", fit_frames, 1, _MAX_FIT_FRAMES) if fit_frames else None,
        turbo=_turbo_keywords({"rounds": 1} | table) if coded else {},
        depends_on=_files(table.get("depends_on", ()), folder),
    )
    if receiver.kind:  # check the options' values; a genie's are among those of BP
        _DETECTORS.get(receiver.kind, hj.BeliefPropagation)(**receiver.options)
    return receiver


def _turbo_keywords(table: Settings) -> Settings:
    given = [key for key in _TURBO_KEYS if key in table]
    return {_TURBO_KEYS[key]: whole(key, table[key], 1, _MAX_ITERATIONS) for key in given}


def _form_of(table: Settings) -> str:
    forms = [form for form in _FORMS if form in table]
    if len(forms) == 1:
        return forms[0]
    hints = [f" ({key!r}: {suggest(key, _FORMS)})" for key in table if not forms]
    hint = next((hint for hint in hints if "did you mean" in hint), "")
    raise ValueError(f"give exactly one of kind, function and factory{hint}")


@cache
def _options_of(kind: str) -> list[str]:
    """Less `workers`, which is the run's to share out."""
    names = inspect.signature(_KINDS[kind]).parameters
    return [name for name in names if name not in ("frames", "link", "workers")]


def _files(names: Any, folder: Path) -> tuple[Path, ...]:
    names = names if sweep.is_list(names) else [names]
    if not all(isinstance(name, str | Path) for name in names):
        raise TypeError(f"depends_on must list file names, got {names!r}")
    paths = tuple(folder / Path(name).expanduser() for name in names)
    for path in paths:
        if not path.exists():
            raise ValueError(f"depends_on names {path}, which does not exist")
    return paths


def _takes(target: Callable[..., Any], keyword: str) -> bool:
    try:
        inspect.signature(target).bind_partial(**{keyword: None})
    except TypeError:
        return False
    except ValueError:  # compiled code need not have a signature
        pass
    return True


def _loaded(name: Any, arguments: tuple[str, ...], options: Settings) -> Callable[..., Any]:
    target = plugins.find(name)
    try:
        signature = inspect.signature(target)
    except ValueError:  # compiled code need not have one
        return target
    parameters = list(signature.parameters.values())[len(arguments) :]
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        check_table(options, (*(parameter.name for parameter in parameters), *_SHARED_KEYS))
    priors = {parameter.name: None for parameter in parameters if "prior_llr" in parameter.name}
    try:
        signature.bind(*arguments, **priors | options)
    except TypeError as error:
        call = ", ".join((*arguments, *(f"{key}=..." for key in options)))
        raise TypeError(f"it cannot be called with ({call}): {error}") from None
    return target
