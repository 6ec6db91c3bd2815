import functools
import pickle
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest

import sims
from sims._run.fingerprint import Fingerprinter
from sims._run.prepare import prepared
from tests.sims.helpers import BLOCK, Logged, counts, hold, run, stale, study, write_study

pytestmark = pytest.mark.usefixtures("no_exports")


def test_only_the_missing_work_is_done(tmp_path):
    old, new, out = Logged(tmp_path / "old"), Logged(tmp_path / "new"), tmp_path / "out"
    run(study({"old": old}, frames=2 * BLOCK), out)
    run(study({"renamed": old}, frames=300), out)
    assert old.frames() == 2 * BLOCK
    run(study({"old": old}, frames=3 * BLOCK), out)
    assert old.frames() == 3 * BLOCK
    grown = study({"old": old, "new": new}, {"snr_db": [0, 10]}, frames=3 * BLOCK)
    resumed = run(grown, out)
    assert (old.frames(), new.frames()) == (6 * BLOCK, 6 * BLOCK)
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


def test_a_modules_side_effects_count_but_its_other_receivers_do_not(tmp_path):
    def digest(plugin):
        path = write_study(tmp_path, 'a = "mine:hold"', plugin=plugin)
        with prepared(sims.Study.from_toml(path), print) as ready:
            return ready.plan.points[0].cells[0].key

    assert digest("") == digest("import math\nGAIN = 2\ndef other(y, link): ...")
    assert digest("") != digest("np.seterr()")


def test_what_cannot_be_told_is_not_resumed(tmp_path, capsys):
    receiver = Logged(tmp_path / "log")
    receiver.lock = threading.Lock()
    for _ in range(2):
        run(study({"opaque": receiver}, frames=10), tmp_path)
    assert receiver.frames() == 20
    assert "'opaque' starts afresh each run" in capsys.readouterr().err


NOTEBOOK = """
import dataclasses, functools, numba, numpy as np
GAIN, UNUSED = 1, 1
weights = np.arange(3.0)

@functools.cache
def cached(): return 2

@numba.njit
def compiled(x): return x + 3

class Meta(type):
    def unit(cls): return 8

class Base(metaclass=Meta):
    offset = 4
    @property
    def scale(self): return 5

@dataclasses.dataclass
class Receiver(Base):
    names: frozenset = frozenset({"a", "b", "c"})
    def __call__(self, y, link, bias=6):
        return [compiled(v) * GAIN * cached() + weights for v in y]

receiver = functools.partial(Receiver(), bias=7)
"""


def digest_of(source):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return Fingerprinter()(namespace["receiver"])


@pytest.mark.parametrize(
    "edit",
    [
        *(("= 1, 1", "= 2, 1"), ("3.0", "4.0"), ("return 2", "return 0"), ("x + 3", "x - 3")),
        *(("= 4", "= 0"), ("return 5", "return 0"), ('"c"', '"d"'), ("=6", "=0"), ("=7", "=0")),
        ("return 8", "return 0"),
    ],
)
def test_the_fingerprint_follows_all_that_a_receiver_reaches(edit):
    assert digest_of(NOTEBOOK.replace(*edit)) != digest_of(NOTEBOOK)


@pytest.mark.parametrize(
    "source",
    [
        "import sys\nreceiver = lambda y, link: sys.modules[__name__].GAIN * y",
        "class Base: ...\nreceiver = lambda y, link: Base.__subclasses__()[0](y)",
        "import numpy\nreceiver = numpy.frompyfunc(lambda y, link: y, 2, 1)",
    ],
)
def test_code_that_cannot_be_followed_has_no_fingerprint(source):
    with pytest.raises((ValueError, pickle.PicklingError)):
        digest_of(source)


def test_the_fingerprint_ignores_the_rest_and_is_the_same_in_another_process():
    assert digest_of("# a comment\n" + NOTEBOOK.replace("1, 1", "1, 2")) == digest_of(NOTEBOOK)
    program = "\nfrom sims._run.fingerprint import Fingerprinter\nprint(Fingerprinter()(receiver))"
    printed = subprocess.check_output([sys.executable, "-c", NOTEBOOK + program], text=True)
    assert printed.strip() == digest_of(NOTEBOOK)


def test_the_fingerprint_sees_state_behind_a_library_wrapper():
    plain = [functools.update_wrapper(functools.partial(hold, gain=g), hold) for g in (1, 2)]
    assert len({Fingerprinter()(receiver) for receiver in plain}) == 2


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
