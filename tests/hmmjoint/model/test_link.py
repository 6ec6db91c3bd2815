import itertools
import json
import math
import pickle
import tomllib
from dataclasses import replace

import numpy as np
import pytest

import hmmjoint as hj
from tests.hmmjoint.support import GENERAL, STANDARD


def test_from_db_is_the_link_spelled_out():
    spelled = hj.Link(
        desired=hj.User(power=1.0, correlation=0.99, constellation=hj.BPSK, pilots=(1, 0, 0, 0)),
        interferer=hj.User(power=10**-0.3, correlation=0.99),
        noise_variance=0.01,
        antennas=2,
    )
    assert STANDARD == spelled == pickle.loads(pickle.dumps(spelled))
    assert (spelled.snr_db, spelled.sir_db) == pytest.approx((20, 3))
    assert hj.Link.from_db(20, np.inf).interferer is hj.Link.from_db(20, None).interferer is None


def test_a_table_sets_each_user_apart():
    own = {"constellation": "16-QAM", "pilot_period": 2, "preamble": ["1 + 1j", 0]}
    link = hj.Link.from_dict({"snr_db": 10, "sir_db": 0, "correlation": 0.9, "interferer": own})
    assert link.desired == hj.User(correlation=0.9, pilots=(1, 0, 0, 0))
    assert link.interferer == hj.User(
        correlation=0.9,
        constellation=hj.QAM16,
        pilots=(hj.QAM16.points[0], 0),
        preamble=(1 + 1j, 0),
    )


def test_labels_are_3gpps():
    for label, (a, b, c, d) in enumerate(itertools.product((1, -1), repeat=4)):
        assert hj.QAM16.points[label] == pytest.approx((a * (2 - c) + 1j * b * (2 - d)) / 10**0.5)
        assert hj.QPSK.points[label // 4] == pytest.approx((a + 1j * b) / 2**0.5)
    around = np.argsort(np.angle(hj.PSK8.points))
    assert all((a ^ b).bit_count() == 1 for a, b in zip(around, np.roll(around, 1), strict=True))
    assert [c.rotations for c in (hj.BPSK, hj.QPSK, hj.PSK8, hj.Constellation([0, 1]))] == [
        2,
        4,
        8,
        1,
    ]


@pytest.mark.parametrize("pilots", [(), (1, 0, 0, 0), (0, 0, 1, 0, 1), (hj.SILENT, 0, 1)])
def test_counts_agree_with_the_mask(pilots):
    user = hj.User(constellation=hj.QPSK, pilots=pilots, preamble=(1, 0))
    carried = [2 * user.data_mask(n).sum() for n in range(50)]
    assert [user.bits_in(n) for n in range(50)] == carried
    assert [user.symbols_for(b) for b in range(30)] == np.searchsorted(carried, range(30)).tolist()


def test_64_qam_has_3gpps_labels():
    for label, (a, b, c, d, e, f) in enumerate(itertools.product((1, -1), repeat=6)):
        point = a * (4 - c * (2 - e)) + 1j * b * (4 - d * (2 - f))
        assert hj.Constellation.named("64-QAM").points[label] == pytest.approx(point / 42**0.5)


def test_a_silent_slot_is_neither_pilot_nor_data():
    user = hj.User(pilots=(1j, hj.SILENT, 0), preamble=(hj.SILENT,))
    assert user.known_symbols(5).tolist() == [0, 1j, 0, 0, 1j]
    assert user.data_mask(5).tolist() == [False, False, False, True, False]
    assert user == hj.User(pilots=("1j", "silent", 0), preamble=(0,))
    assert user != replace(user, pilots=(1j, 0, 0))


def test_replace_takes_the_general_names_and_the_short_ones():
    first, second, third = GENERAL.users
    assert replace(GENERAL, users=[second]).users == (second,)
    assert replace(GENERAL, desired=second).users == (second, second, third)
    assert replace(GENERAL, interferer=third).users == (first, third, third)
    assert replace(GENERAL, interferer=None).users == (first,)
    assert replace(replace(STANDARD, interferer=None), interferer=STANDARD.interferer) == STANDARD
    assert replace(GENERAL, antennas=3).users == GENERAL.users
    assert replace(first, correlation=0.5).fading == hj.GaussMarkov(0.5)
    assert replace(hj.User(correlation=0.5), fading=hj.Jakes(0.1)).fading == hj.Jakes(0.1)
    assert replace(first, power=2).fading == first.fading
    assert hj.User(correlation=0.123).correlation == 0.123


def test_a_general_link_survives_pickling():
    copy = pickle.loads(pickle.dumps(GENERAL))
    assert (copy, hash(copy), repr(copy)) == (GENERAL, hash(GENERAL), repr(GENERAL))
    assert copy.users[2].constellation is hj.GAUSSIAN
    assert copy.desired.pilots[1] is hj.SILENT


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: replace(STANDARD, users=[hj.User()] * 5), "number of users must be from 1 to 4"),
        (lambda: replace(STANDARD, users=[]), "needs users"),
        (lambda: replace(STANDARD, users=[hj.User(), None]), r"users\[1\] must be a User"),
        (lambda: replace(GENERAL, desired=GENERAL.users[2]), "desired .* GAUSSIAN"),
        (lambda: hj.Link(users=[hj.User()], desired=hj.User(), noise_variance=1), "not both"),
        (lambda: hj.User(correlation=0.9, fading=hj.Jakes(0.1)), "not both"),
        (lambda: hj.User(fading="jakes"), "fading must be"),
        (lambda: hj.User(frequency_offset=1), "frequency_offset"),
        (lambda: hj.Autoregressive([1.7, -0.6]), "stable"),
        (lambda: hj.Autoregressive([]), "number of coefficients"),
        (lambda: hj.Rician(math.nan), "k_db"),
        (lambda: hj.Rician(3, hj.Rician(3)), "scatter"),
    ],
)
def test_bad_models_name_the_cause(build, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        build()


def test_pilots_on_the_scale_of_the_given_points_are_scaled_with_them_or_refused():
    grid = hj.Constellation(np.round(np.array(hj.QAM16.points) * 10**0.5))
    user = hj.User(constellation=grid, pilots=(3 + 1j, 0), preamble=(1 - 1j,))
    assert user.known_symbols(2) * 10**0.5 == pytest.approx([1 - 1j, 3 + 1j])
    assert replace(user, power=1.0) == user
    assert replace(user, pilots=(3 + 3j, 0)).pilots[0] == pytest.approx(hj.QAM16.points[3])
    assert replace(user, pilots=(1, 0)).pilots == (1, 0)
    assert hj.User(constellation=hj.QPSK, pilots=(1 + 1j, 0)).pilots == (1 + 1j, 0)  # boosted
    with pytest.raises(ValueError, match="scale of pilots"):
        replace(user, pilots=(3, 0))


GENERAL_TOML = """
noise_variance = 0.05
antennas = 2
doppler = 0.02
sir_db = 0
[desired]
k_db = 3
frequency_offset = 0.01
constellation = "QPSK"
pilots = [1, "silent", 0, 0]
[interferer]
autoregression = ["1.2+0.1j", -0.5]
pilots = ["silent", "1j", 0, 0]
[interferers.off]
sir_db = inf
[interferers.far]
sir_db = 10
constellation = "gaussian"
"""


def test_a_table_holds_the_general_link():
    assert hj.Link.from_dict(tomllib.loads(GENERAL_TOML)) == GENERAL


def test_to_dict_is_plain_and_gives_the_link_back():
    odd = hj.User(constellation=hj.Constellation([0, 1j]), preamble=(1, 0), correlation=1)
    awgn = hj.User(fading=hj.Rician(math.inf))
    for link in (STANDARD, GENERAL, replace(GENERAL, users=[odd, awgn, *GENERAL.users[1:]])):
        assert hj.Link.from_dict(json.loads(json.dumps(link.to_dict()))) == link


def test_doppler_means_the_same_jakes_fading_at_every_snr():
    for snr_db in (0, 20):
        users = hj.Link.from_db(snr_db, 3, doppler=0.01).users
        assert [user.fading for user in users] == [hj.Jakes(0.01)] * 2
    named = hj.Link.from_dict({"snr_db": 0, "doppler": 0.01, "fading": "gauss_markov"})
    assert named.desired.fading == hj.GaussMarkov(hj.Jakes(0.01).autocorrelation(1))


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"snr_db": 20}, lambda link: link.noise_variance == 0.01),
        ({"sir_db": 20}, lambda link: [u.power for u in link.users] == [1, 0.01, 0.1]),
        ({"interferer": {"power": 4}}, lambda link: link.interferer.power == 4),
        ({"interferer": {"sir_db": 10}}, lambda link: link.interferer.power == 0.1),
        ({"pilot_period": 9}, lambda link: [len(u.pilots) for u in link.users] == [9, 4, 0]),
        ({"fading": hj.Jakes(0.1)}, lambda link: {u.fading for u in link.users} == {hj.Jakes(0.1)}),
        ({"correlation": 1}, lambda link: {u.correlation for u in link.users} == {1}),
        ({"desired": {"k_db": -math.inf}}, lambda link: link.desired.fading == hj.Jakes(0.02)),
        ({"interferers": {"new": {"power": 2}}}, lambda link: link.users[3].power == 2),
    ],
)
def test_a_change_sets_aside_every_other_way_of_saying_it(changes, expected):
    for table in (tomllib.loads(GENERAL_TOML), GENERAL.to_dict()):
        assert expected(hj.Link.from_dict(hj.Link.override(table, changes)))
        assert hj.Link.from_dict(table) == GENERAL
