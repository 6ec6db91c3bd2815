from dataclasses import replace

import numpy as np
import pytest

import hmmjoint as hj
from tests.hmmjoint.support import STANDARD

Y = hj.simulate(STANDARD, 3, 8, rng=1).received
RECEIVERS = [hj.BeliefPropagation(), hj.LinearReceiver(), hj.ExactReceiver()]


def with_sample(value):
    y = Y.copy()
    y[1, 5, 1] = value
    return y


@pytest.mark.parametrize("receiver", RECEIVERS)
@pytest.mark.parametrize(
    ("received", "link", "prior", "cause"),
    [
        (with_sample(np.nan), STANDARD, None, "finite.*symbol 5 of frame 1"),
        (with_sample(np.inf), STANDARD, None, "finite"),
        (Y.swapaxes(1, 2), STANDARD, None, "shape.*antennas = 2"),
        (Y[0, :, 0], STANDARD, None, "shape"),
        (Y[:, :0], STANDARD, None, "at least one symbol"),
        (Y.real, STANDARD, None, "complex"),
        (Y, "link", None, "link must be a Link"),
        (Y, replace(STANDARD, desired=hj.User()), None, "no known symbol"),
        (Y, replace(STANDARD, desired=hj.User(preamble=(0, 0))), None, "no known symbol"),
        (Y, STANDARD, np.zeros((3, 8)), r"prior_llr must have shape \(3, 6\)"),
        (Y, STANDARD, np.full((3, 6), np.nan), "prior_llr holds NaN"),
        (np.broadcast_to(Y[0], (10**9, 8, 2)), STANDARD, None, "too large"),
    ],
)
def test_bad_calls_name_the_cause(receiver, received, link, prior, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        receiver(received, link, prior_llr=prior)


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        *((hj.BeliefPropagation, "components", v) for v in (0, 2.5, True, 10**9)),
        *(
            (hj.BeliefPropagation, n, "x")
            for n in ("reduction", "symmetry", "precision", "outliers")
        ),
        (hj.BeliefPropagation, "workers", 0),
        (hj.LinearReceiver, "iterations", -1),
        *((hj.User, "power", v) for v in (0, -1, np.nan, np.inf, "1")),
        *((hj.User, "correlation", v) for v in (-0.1, 1.01, np.nan)),
        *((hj.User, "pilots", v) for v in (4, (np.nan,), [[1, 0]], "1000", (1e200, 0))),
        (hj.User, "constellation", "qpsk"),
        *((hj.Constellation, "points", v) for v in ([1], [1, 2, 3], [1, 1], [1, np.inf])),
        (hj.Jakes, "doppler", 0.6),
    ],
)
def test_bad_settings_name_the_argument(kind, name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        kind(**{name: value})


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({}, "snr_db"),
        ({"snr_db": np.nan}, "snr_db"),
        ({"snr_db": np.array([1, 2])}, "snr_db"),
        ({"snr_db": 1, "constellation": [0, 1]}, "pilot_period"),
        ({"snr_db": 1, "antennas": 0}, "antennas"),
        ({"snr_db": 1, "pilot_period": 0}, "pilot_period"),
        ({"snr_db": 1, "noise_variance": 1}, "not both"),
        ({"snr_db": 1, "correlation": 0.9, "doppler": 0.01}, "not both"),
        ({"snr_db": 1, "antenas": 2}, "did you mean 'antennas'"),
        ({"snr_db": 1, "interferer": {"correlation": 0.9}}, "needs a power"),
    ],
)
def test_bad_link_tables_name_the_cause(table, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        hj.Link.from_dict(table)


def test_genies_refuse_the_frames_of_another_link():
    frames = hj.simulate(STANDARD, 2, 8, rng=3)
    qpsk = hj.Link.from_db(20, 3, antennas=2, constellation=hj.QPSK)
    for genie in (hj.bounds.known_symbols, hj.bounds.known_channel, hj.information_density):
        for link in (qpsk, replace(STANDARD, interferer=None)):
            with pytest.raises(ValueError, match="frames and link"):
                genie(frames, link)


def test_impossible_jobs_are_refused():
    y = hj.simulate(STANDARD, 1, 3000, rng=2).received
    with pytest.raises(ValueError, match="too long to enumerate"):
        hj.ExactReceiver()(y, STANDARD)
    with pytest.raises(ValueError, match="too large"):
        hj.BeliefPropagation(components=2**14)(y, STANDARD)
    with pytest.raises(ValueError, match="too large"):
        hj.simulate(STANDARD, 10**9, 200)
    static = hj.Link.from_db(80, 3, correlation=1, antennas=2)
    with pytest.raises(ValueError, match="single precision"):
        hj.BeliefPropagation(precision="single")(Y, static)
