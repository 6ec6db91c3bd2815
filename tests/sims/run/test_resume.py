import abc
import functools
import os
import runpy
import shutil
import sqlite3
import subprocess
import sys
import threading
import uuid
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import hmmjoint as hj
import sims
from sims._run.fingerprint import fingerprint
from sims._run.prepare import prepared
from sims._run.worker import engine_digest
from sims._study.plugins import Plugin
from tests.sims.helpers import BLOCK, Logged, counts, hold, run, stale, study, write_study

pytestmark = pytest.mark.usefixtures("no_exports")


def test_only_the_missing_work_is_done_and_one_block_again(tmp_path, capsys):
    old, new, out = Logged(tmp_path / "old"), Logged(tmp_path / "new"), tmp_path / "out"
    run(study({"old": old}, frames=2 * BLOCK), out)
    assert not capsys.readouterr().err
    run(study({"renamed": old}, frames=300), out)
    assert old.frames() == (2 + 1) * BLOCK
    run(study({"old": old}, frames=3 * BLOCK), out)
    assert old.frames() == (3 + 2) * BLOCK
    capsys.readouterr()
    grown = study({"old": old, "new": new}, {"snr_db": [0, 10]}, frames=3 * BLOCK)
    resumed = run(grown, out)
    assert (old.frames(), new.frames()) == ((6 + 3) * BLOCK, 6 * BLOCK)
    said = capsys.readouterr().err
    assert "Reusing 768 stored frames of 'old', in 1 of 4 rows" in said
    assert "Starting 'new' afresh" in said
    assert counts(resumed) == counts(sims.load(out)) == counts(run(grown))


@pytest.mark.parametrize("together", [False, True])
def test_any_history_gives_the_counts_of_a_fresh_run(tmp_path, together):
    both = {"hold": hold, "stale": stale}
    history = [({"hold": hold}, 0.05, 10**5), (both, 0, 100), (both, 0.03, 10**5), (both, 0.1, 300)]
    for receivers, precision, most in history:
        stop = {"relative_error": precision, "max_frames": most, "together": together}
        current = study(receivers, stop=stop)
        assert counts(run(current, tmp_path)) == counts(run(current))


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"n_symbols": 204},
        {"link": {"snr_db": 10.001}},
        {"link": {"carrier_offset": 0.01}},
        {"receivers": {"hold": {"function": hold, "gain": -1}}},
        {
            "receivers": {
                "hold": {"function": hold, "assume": {"desired": {"pilots": [0, 1, 0, 0]}}}
            }
        },
        {"receivers": {"hold": stale}},
    ],
)
def test_a_changed_study_is_not_mixed_with_old_counts(tmp_path, change):
    before = run(study(frames=BLOCK), tmp_path)
    changed = study(frames=BLOCK, **change)
    after = run(changed, tmp_path)
    assert counts(after) == counts(run(changed))
    assert after.rows[0]["bit_errors"] != before.rows[0]["bit_errors"]


@pytest.mark.parametrize(
    ("plugin", "file", "text"),
    [
        ("import helper\ndetect = lambda y, x: hold(y, x, helper.GAIN)", "helper.py", "GAIN = {}"),
        (
            "def detect(y, x):\n from helper import gain\n return hold(y, x, gain())",
            "helper.py",
            "def gain(): return {}",
        ),
        (
            "def detect(y, x):\n import pack.part\n return hold(y, x, pack.GAIN)",
            "pack/__init__.py",
            "GAIN = {}",
        ),
        ("import wave\ndetect = lambda y, x: hold(y, x, wave.GAIN)", "wave.py", "GAIN = {}"),
        (
            "def detect(y, x): return hold(y, x, np.loadtxt(__file__[:-7] + 'model.txt'))",
            "model.txt",
            "{}",
        ),
    ],
    ids=["helper", "helper imported late", "its package", "named like Python's", "depends_on"],
)
def test_an_edited_file_is_noticed(tmp_path, plugin, file, text):
    (tmp_path / "model.txt").write_text("1")
    (tmp_path / "pack" / "part").mkdir(parents=True)
    receivers = 'a = { function = "mine:detect", depends_on = ["model.txt"] }'
    path, rates = write_study(tmp_path, receivers, plugin=plugin), []
    for gain in ("+1", "-1"):
        (tmp_path / file).write_text(text.format(gain))
        rates.append(run(path, tmp_path / "out").rows[0]["ber"])
    assert sum(rates) == pytest.approx(1)


def test_a_file_that_changes_during_a_run_ends_it_before_counts_mix(tmp_path):
    model, log = tmp_path / "model.txt", Logged(tmp_path / "log")
    model.write_text("1")

    def retrained(received, link):
        model.write_text("1" if log.frames() < 2 * BLOCK else "-1")
        return float(model.read_text()) * log(received, link)

    receivers = {"a": {"function": retrained, "depends_on": model}}
    with pytest.raises(ValueError, match=r"model\.txt changed during the run"):
        run(study(receivers, frames=20 * BLOCK), tmp_path / "out")
    [kept] = sims.load(tmp_path / "out").rows
    assert kept["bit_errors"] == run(study(frames=kept["frames"])).rows[0]["bit_errors"]


def key_of(path):
    with prepared(sims.Study.from_toml(path)) as ready:
        return ready.plan.points[0].cells[0].key


def test_a_named_module_counts_with_all_that_it_imports_but_not_its_comments(tmp_path):
    path = write_study(tmp_path, 'a = "mine:hold"', plugin="def late():\n from pack import part")
    (tmp_path / "pack").mkdir()
    (tmp_path / "pack" / "part.py").write_text("from . import inner")
    keys = []
    for text in ("LIMIT = 1", "LIMIT = 1  # a comment", "LIMIT = 2"):
        (tmp_path / "pack" / "inner.py").write_text(text)
        keys.append(key_of(path))
    assert keys[0] == keys[1] != keys[2]


def test_an_option_that_names_a_file_is_a_dependency_and_opens_from_anywhere(tmp_path):
    plugin = """
        class Net:
            def __init__(self, weights):
                self.gain = np.load(weights)[0]

            def __call__(self, received, link):
                return hold(received, link, self.gain)
    """
    receivers, keys = 'net = { factory = "mine:Net", weights = "model.npy" }', set()
    for weights, frames in ([-1, 0], 256), ([1, 0], 512), ([1, 5], 512):
        path = write_study(tmp_path, receivers, f"max_frames = {frames}", plugin=plugin)
        np.save(tmp_path / "model.npy", weights)
        assert counts(run(path, tmp_path / "out")) == counts(run(path))
        keys.add(key_of(path))
    assert len(keys) == 3


def test_a_change_that_no_digest_sees_is_caught_and_can_be_undone(tmp_path, monkeypatch, capsys):
    def detect(received, link):
        """The gain matters at one point only, and there to the log-loss alone."""
        return hold(received, link, float(os.environ["GAIN"]) if link.snr_db > 5 else 1)

    said = []
    for gain, frames in ("1", 512), ("1.01", 768), ("1", 768):
        monkeypatch.setenv("GAIN", gain)
        current = study({"a": detect}, {"snr_db": [0, 10]}, frames=frames)
        assert counts(run(current, tmp_path)) == counts(run(current))
        said.append(capsys.readouterr().err)
    assert "Starting 'a' afresh: a stored block, run again, gave other scores" in said[1]
    assert "Reusing 1,024 stored frames" in said[2]


def test_the_block_that_is_run_again_is_one_with_errors(tmp_path):
    state = {"mended": False}

    def detect(frames, link):
        rare = abs(frames.channel[:, 0, 0]) < 0.03
        return np.where(rare[:, None] & (not state["mended"]), -1, 1) * (1.0 - 2 * frames.bits)

    rare = study({"a": detect}, seed=range(4), frames=8 * BLOCK)
    assert sum(row["bit_errors"] for row in run(rare, tmp_path).rows) > 0
    state["mended"] = True
    assert sum(row["bit_errors"] for row in run(rare, tmp_path).rows) == 0


def test_receivers_that_only_behave_differently_are_kept_apart(tmp_path):
    receivers = {"a": lambda y, link: hold(y, link), "b": lambda y, link: -hold(y, link)}
    for _ in range(2):
        rows = run(study(receivers, frames=10), tmp_path).rows
        assert rows[0]["ber"] + rows[1]["ber"] == pytest.approx(1)


def test_a_receiver_that_holds_a_lock_or_has_an_abstract_base_resumes(tmp_path, capsys):
    class Base(abc.ABC):
        gain: float = 1.0

        @abc.abstractmethod
        def __call__(self, received: np.ndarray, link) -> np.ndarray: ...

    class Locked(Base):
        def __init__(self):
            self.lock = threading.Lock()

        def __call__(self, received, link):
            return hold(received, link, self.gain)

    for _ in range(2):
        run(study({"a": Locked(), "b": Locked}, frames=10), tmp_path)
    assert "Reusing 20 stored frames of 'a', 'b'" in capsys.readouterr().err


def test_editing_plots_and_commands_keeps_the_counts_but_editing_receivers_does_not(tmp_path):
    for package in (hj, sims):
        source = Path(package.__file__).parent
        shutil.copytree(
            source, tmp_path / source.name, ignore=shutil.ignore_patterns("__pycache__")
        )

    def digest_after_editing(*patterns):
        for file in (file for pattern in patterns for file in tmp_path.glob(pattern)):
            file.write_text(file.read_text(encoding="utf-8") + "# a comment\n", encoding="utf-8")
        program = "from sims._run.worker import engine_digest; print(engine_digest())"
        return subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)

    harmless = ("*/__main__.py", "hmmjoint/_cli/*.py", "*/*/*plot*.py", "sims/_report/*.py")
    assert digest_after_editing(*harmless).strip() == engine_digest()
    assert digest_after_editing("hmmjoint/_receivers/bp.py").strip() != engine_digest()


SCRIPT = """
import dataclasses, functools, numba, numpy as np
GAIN, UNUSED = 1, 1
weights, log = np.arange(3.0), []

@functools.cache
def cached(): return 2

@numba.njit
def compiled(x): return x + 3

class Base:
    offset = 4
    @property
    def scale(self): return 5

@dataclasses.dataclass
class Receiver(Base):
    names: frozenset = frozenset({"a", "b", "c"})
    def __call__(self, y, link, bias=6):
        log.append(y)
        return compiled(y) * GAIN * cached() + weights

receiver = functools.partial(Receiver(), bias=7)
"""


def digest_of(source, folder):
    script = folder / f"{uuid.uuid4().hex}.py"
    script.write_text(source)
    return runpy.run_path(str(script), run_name="__main__")["digest"]


PRINT_DIGEST = """
from sims._run.fingerprint import fingerprint
from sims._study.plugins import Plugin
digest = fingerprint(Plugin("function", receiver, {}))
print(digest)
"""


@pytest.mark.parametrize(
    "edit",
    [
        *(("= 1, 1", "= 2, 1"), ("3.0", "4.0"), ("return 2", "return 0"), ("x + 3", "x - 3")),
        *(("= 4", "= 0"), ("return 5", "return 0"), ('"c"', '"d"'), ("=6", "=0"), ("=7", "=0")),
    ],
)
def test_the_fingerprint_of_an_object_follows_what_it_names(edit, tmp_path):
    script = SCRIPT + PRINT_DIGEST
    assert digest_of(script.replace(*edit), tmp_path) != digest_of(script, tmp_path)


def test_the_fingerprint_ignores_the_rest_and_is_the_same_in_another_process(tmp_path):
    edited = "# a comment\n" + SCRIPT.replace("1, 1", "1, 2").replace("[]", "[0]")
    (tmp_path / "edited.py").write_text(edited + PRINT_DIGEST)
    printed = subprocess.check_output([sys.executable, tmp_path / "edited.py"], text=True)
    assert printed.strip() == digest_of(SCRIPT + PRINT_DIGEST, tmp_path)


def test_the_fingerprint_of_a_lambda_has_its_literals():
    lambdas = [lambda y, link: hold(y, link).clip(50), lambda y, link: hold(y, link).clip(60)]
    assert len({fingerprint(Plugin("function", receiver, {})) for receiver in lambdas}) == 2


def test_the_fingerprint_sees_state_behind_a_library_wrapper():
    plain = [functools.update_wrapper(functools.partial(hold, gain=g), hold) for g in (1, 2)]
    assert len({fingerprint(Plugin("function", receiver, {})) for receiver in plain}) == 2


def test_a_run_that_fails_at_once_leaves_the_last_report(tmp_path):
    before = counts(run(study(), tmp_path))
    with pytest.raises(ValueError, match="broken"):
        run(study({"broken": lambda received, link: None}), tmp_path)
    assert counts(sims.load(tmp_path)) == before


@pytest.mark.parametrize(
    ("statement", "message"),
    [("PRAGMA user_version = 99", "newer release"), ("PRAGMA application_id = 1", "another prog")],
)
def test_a_file_that_is_not_ours_is_left_alone(tmp_path, statement, message):
    run(study(), tmp_path)
    with closing(sqlite3.connect(tmp_path / "results.sqlite")) as database:
        database.execute(statement)
    before = (tmp_path / "results.sqlite").read_bytes()
    with pytest.raises(ValueError, match=message):
        run(study(), tmp_path)
    assert (tmp_path / "results.sqlite").read_bytes() == before


def test_a_damaged_file_is_named(tmp_path):
    (tmp_path / "results.sqlite").write_text("not a database, though long enough to look like one")
    with pytest.raises(ValueError, match=r"cannot use .*results\.sqlite"):
        sims.load(tmp_path)
