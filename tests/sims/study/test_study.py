import math

import numpy as np
import pytest

import hmmjoint as hj
import sims
from sims._study import files
from sims._study.study import design
from tests.sims.helpers import LINK, counts, hold, run, study, write_study

BP = {"bp": {"kind": "bp"}}


def links(**link):
    return [case.scenario.link for case in design(study(link=link)).cases]


def test_lists_ranges_and_arrays_sweep():
    swept = links(snr_db=np.array([0, 10]), antennas=range(1, 3), desired={"correlation": (0.5,)})
    found = [(round(x.snr_db), x.antennas, x.desired.correlation) for x in swept]
    assert found == [(0, 1, 0.5), (0, 2, 0.5), (10, 1, 0.5), (10, 2, 0.5)]


def test_a_key_that_holds_a_list_is_swept_only_by_a_list_of_lists():
    assert [x.desired.pilots for x in links(desired={"pilots": [1, 0]})] == [(1, 0)]
    assert len(links(desired={"pilots": [[1, 0], [1, 0, 0]]})) == 2
    assert [x.desired.constellation for x in links(constellation=["1", -1])] == [hj.BPSK]
    swept = links(constellation=["qpsk", [1, -1]])
    assert [x.desired.constellation for x in swept] == [hj.QPSK, hj.BPSK]


def test_a_list_of_tables_sweeps_keys_in_step():
    wrong = {"function": hold, "assume": [{"snr_db": 0}, {"correlation": 0.5}]}
    rows = run(study({"a": wrong}, {"desired": [{}, {"power": 2}]}, frames=1)).rows
    found = [(row["desired.power"], row["assume.snr_db"]) for row in rows]
    assert found == [(None, 0), (None, None), (2, 0), (2, None)]


def test_a_link_object_is_the_same_as_its_table():
    link = hj.Link.from_db(**LINK)
    spelled_out = run(sims.Study(link=link, receivers={"hold": hold})).rows[0]
    assert spelled_out["bit_errors"] == run(study()).rows[0]["bit_errors"]


@pytest.mark.parametrize(
    ("true", "assume", "expected"),
    [
        ({"correlation": None, "doppler": 0.01}, {"correlation": 0.9}, {"correlation": 0.9}),
        ({"desired": {"correlation": 0.5}}, {"correlation": 0.9}, {"correlation": 0.9}),
        ({}, {"sir_db": math.inf}, {"sir_db": None}),
        ({}, {"noise_variance": 1.0}, {"snr_db": 0}),
        ({}, {"interferer": {"power": 1.0}}, {"sir_db": 0}),
    ],
)
def test_what_is_assumed_overrides_every_way_of_saying_it(true, assume, expected):
    [case] = design(study({"wrong": {"kind": "bp", "assume": assume}}, true)).cases
    assert case.told == [hj.Link.from_db(**LINK | expected)]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"link": {"snr": 1}}, "link: unknown key 'snr'; did you mean 'snr_db'"),
        ({"link": {"desired": {"pilot": [1, 0]}}}, "desired: .* did you mean 'pilots'"),
        ({"link": {"correlation": [0.5, 2]}}, "correlation must be from 0 to 1, got 2"),
        ({"link": {"snr_db": []}}, "snr_db is an empty list"),
        ({"link": {"snr_db": "ten"}}, "snr_db must be a real number"),
        ({"link": {"fading": "jakes"}}, "needs a doppler"),
        ({"link": {"fading": "jake"}}, "one of .*'jakes'"),
        ({"link": {"pilot_period": 1}}, "no room for data"),
        ({"link": {"missing_probability": 2}}, "missing_probability must be from 0 to 1"),
        ({"link": {"snr_db": range(10**9)}}, "limit is 10,000"),
        ({"n_symbols": 10**9}, "n_symbols must be from 1 to 20,000,000"),
        ({"seed": -1}, "seed must be from 0"),
        ({"stop": {"max_frame": 5}}, "stop: .* did you mean 'max_frames'"),
        ({"stop": {"max_frames": 2.5}}, "max_frames must be a whole number"),
        ({"stop": {"relative_error": math.nan}}, "relative_error must be from 0 to 1"),
        ({"stop": {"metric": "BER"}}, "did you mean 'ber'"),
        ({"report": {"reference": "hodl"}}, "did you mean 'hold'"),
        ({"receivers": {"a": {"kind": "bq"}}}, "receiver 'a': unknown kind 'bq'"),
        ({"receivers": {"a": {"knid": "bp"}}}, "did you mean 'kind'"),
        ({"receivers": {"a": {"kind": "bp", "component": 2}}}, "did you mean 'components'"),
        ({"receivers": {"a": {"kind": "bp", "components": 0}}}, "components must be"),
        ({"receivers": {"a": {"kind": "bp", "rounds": 2}}}, r"needs a \[code\]"),
        ({"receivers": {"a": {"kind": "bp", "assume": {"antennas": 3}}}}, "number of antennas"),
        ({"receivers": {"a": {"function": hold, "depends_on": "nil.pt"}}}, "nil.pt.*not exist"),
        ({"receivers": {"a": "known_symbols"}, "link": {"prior_snr_db": 0}}, "takes no prior"),
        ({"receivers": {"a": hold}, "link": {"prior_snr_db": 0}}, "takes no prior_llr"),
        ({"receivers": {"a": {"function": [lambda y, x: y, lambda y, x: -y]}}}, "look alike"),
        (
            {"receivers": {"a": {"kind": "known_channel", "assume": {"sir_db": math.inf}}}},
            "must keep the users",
        ),
        ({"sampling": "importnace"}, "did you mean 'importance'"),
        ({"stop": {"metric": "sum_rate"}}, "needs a second wanted user"),
        ({"link": {"interferers": {"../a": {"sir_db": 3}}}}, "letters, digits"),
        ({"link": {"interferers": {"far": {"sir": 3}}}}, "interferers.far: .*'sir_db'"),
        ({"code": {"n": 96}}, "code: give alist, or else n and k"),
        ({"code": {"n": 96, "k": 48}, "n_symbols": 200}, "leave out n_symbols"),
    ],
)
def test_a_mistake_is_named_when_the_study_is_made(keys, message):
    with pytest.raises((TypeError, ValueError), match=message):
        study(**keys)


@pytest.mark.parametrize(
    ("receiver", "link", "message"),
    [
        ('a = "exact"', "", "too long to enumerate"),
        ('a = "bp"', "desired.pilots = [[1, 0], [0]]", r"pilots = \(0\).*no known symbol"),
        ('a = "mine:hold"', "prior_snr_db = 0", "takes no prior_llr"),
    ],
)
def test_a_receiver_that_does_not_suit_a_point_is_refused_first(tmp_path, receiver, link, message):
    path = write_study(tmp_path, receiver, link=f"snr_db = 10\n{link}")
    with pytest.raises(ValueError, match=f"receiver 'a'.*{message}"):
        run(path, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    path = write_study(tmp_path, 'a = { function = "mine:hold" }', stop="max_frames = 1e2")
    clean = counts(run(path))
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert counts(run(path)) == clean


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", r"no \[link\] table"),
        (b"[links]", "did you mean 'link'"),
        (b"[link]\nsnr_db = 1,5", "line 2.*snr_db = 1,5"),
        ("[link]".encode("utf-16"), "UTF-8"),
        (b"#" * 1_000_001, "at most 1,000,000 bytes"),
        (b"seed = " + b"[" * 5000, "nested too deeply"),
    ],
    ids=range(6),
)
def test_a_damaged_file_is_explained(tmp_path, content, message):
    (tmp_path / "study.toml").write_bytes(content)
    with pytest.raises(ValueError, match=f"study.toml: .*{message}"):
        sims.Study.from_toml(tmp_path / "study.toml")


@pytest.mark.parametrize("name", files.shipped_names())
def test_shipped_studies_are_valid(name):
    assert design(sims.Study.shipped(name)).cases
