from dataclasses import replace

import numpy as np
import pytest

import hmmjoint as hj
from tests.hmmjoint import oracle
from tests.hmmjoint.support import STANDARD

FIELDS = ("llr", "channel", "channel_variance", "interference", "log_likelihood")
LOPSIDED = hj.Constellation([1, 0.3 + 1j])


def link(desired, interferer=None, noise=0.1, antennas=2):
    other = (
        None if interferer is None else hj.User(**{"power": 0.6, "correlation": 0.8} | interferer)
    )
    own = hj.User(**{"power": 1.7, "correlation": 0.95, "pilots": (1, 0, 0)} | desired)
    return hj.Link(desired=own, interferer=other, noise_variance=noise, antennas=antennas)


# The link, the frame length, and whether the interferer's sign can be known.
CASES = {
    "standard": (STANDARD, 6, False),
    "one antenna": (link({}, {}, antennas=1), 5, False),
    "eight antennas": (link({}, {}, antennas=8), 4, False),
    "no interferer": (link({}), 8, False),
    "static": (link({"correlation": 1}, {"correlation": 1}, noise=0.01), 5, False),
    "memoryless interferer": (link({}, {"correlation": 0}), 5, False),
    "late pilot": (link({"pilots": (0, 0, -1)}, {}), 5, False),
    "preambles and silence": (link({"preamble": (1, 0, -2)}, {"preamble": (0, 0)}), 6, False),
    "interferer pilots": (link({}, {"pilots": (0, 1, 0)}), 6, True),
    "complex pilots": (link({"pilots": (1j, 0)}, {}), 5, False),
    "qpsk": (link({"constellation": hj.QPSK}, {"constellation": hj.QPSK}), 3, False),
    "8-psk interferer": (link({}, {"constellation": hj.PSK8}), 2, False),
    "16-qam desired": (link({"constellation": hj.QAM16, "pilots": (1, 0)}, {}), 3, False),
    "16-qam interferer": (link({"pilots": (1, 0)}, {"constellation": hj.QAM16}), 2, False),
    "no symmetry": (link({}, {"constellation": LOPSIDED}), 5, True),
    "one symbol": (link({}, {}), 1, False),
}
RECEIVERS = {
    "prune": hj.BeliefPropagation(1024, "prune", precision="double"),
    "prune, no symmetry": hj.BeliefPropagation(1024, "prune", symmetry=False, precision="double"),
    "merge": hj.BeliefPropagation(1024, "merge", precision="double"),
    "enumeration": hj.ExactReceiver(),
}


def assert_matches(expected, sign_is_known, frame, *arguments, **priors):
    names = FIELDS + ("interferer_llr", "interferer_channel") * sign_is_known
    for label, receiver in RECEIVERS.items():
        got = receiver(*arguments, **priors)
        assert (got.interferer_llr is None) == (got.interferer_channel is None) != sign_is_known
        for name in names:
            np.testing.assert_allclose(
                getattr(got, name)[frame],
                getattr(expected, name),
                0,
                1e-9,
                err_msg=f"{label}: {name}",
            )


@pytest.mark.parametrize("case", CASES)
def test_posterior_matches_enumeration(case):
    link, n, sign_is_known = CASES[case]
    y = hj.simulate(link, 3, n, rng=1).received
    assert_matches(oracle.posterior(y[2], link), sign_is_known, 2, y, link)


def test_a_signal_subspace_leaves_the_result_exact():
    qpsk = link(*[{"constellation": hj.QPSK}] * 2, antennas=4)
    y = hj.simulate(qpsk, 1, 3, rng=1).received[0]
    got, expected = RECEIVERS["merge"](y, qpsk), oracle.posterior(y, qpsk)
    for name in FIELDS:
        np.testing.assert_allclose(getattr(got, name), getattr(expected, name), 0, 1e-9)


@pytest.mark.parametrize("case", ["one antenna", "qpsk", "16-qam desired", "interferer pilots"])
@pytest.mark.parametrize("both", [False, True])
def test_priors_and_masks_match_enumeration(case, both):
    link, n, sign_is_known = CASES[case]
    rng = np.random.default_rng(2)
    frames = hj.simulate(link, 3, n, rng)
    own = rng.normal(0, 2, frames.bits.shape)
    other = rng.normal(0, 2, frames.interferer_bits.shape) if both else None
    y = np.ma.array(frames.received)
    for frame, symbol in enumerate((0, 1, n - 1)):
        y[frame, symbol, -1] = np.ma.masked
    y.data[y.mask] = np.nan
    for frame in range(3):
        present = ~y.mask[frame].any(axis=-1)
        expected = oracle.posterior(
            y.data[frame], link, own[frame], other[frame] if both else None, present
        )
        priors = {"prior_llr": own, "interferer_prior_llr": other}
        assert_matches(expected, sign_is_known or both, frame, y, link, **priors)


@pytest.mark.parametrize("receiver", RECEIVERS.values(), ids=RECEIVERS)
def test_an_infinite_prior_acts_as_a_pilot_and_leaves_a_finite_extrinsic(receiver):
    piloted = link({"pilots": (-1, 0, 0, 0)}, {})
    blind = replace(piloted, desired=replace(piloted.desired, pilots=()))
    y = hj.simulate(piloted, 2, 4, rng=3).received
    got = receiver(y, blind, prior_llr=np.tile([-np.inf, 0, 0, 0], (2, 1)))
    np.testing.assert_allclose(got.llr[0, 1:], oracle.posterior(y[0], piloted).llr, atol=1e-9)
    assert (got.llr[:, 0] == -np.inf).all()
    np.testing.assert_allclose(got.extrinsic_llr[:, 0], 0, atol=1e-9)


def test_256_components_hold_a_frame_of_256_sequences():
    y = hj.simulate(STANDARD, 1, 5, rng=4).received[0]
    got = hj.BeliefPropagation(256, "prune", symmetry=False, precision="double")(y, STANDARD)
    np.testing.assert_allclose(got.llr, oracle.posterior(y, STANDARD).llr, atol=1e-9)


def test_llrs_do_not_saturate():
    strong = link({"correlation": 1}, noise=1e-3, antennas=4)
    y = hj.simulate(strong, 1, 5, rng=5).received[0]
    expected = oracle.posterior(y, strong).llr
    assert abs(expected).min() > 1000
    np.testing.assert_allclose(RECEIVERS["prune"](y, strong).llr, expected, rtol=1e-9)


def test_with_every_symbol_known_it_is_the_kalman_smoother():
    known = link({"pilots": (1, -1, 1)}, {"pilots": (1, -1)})
    frames = hj.simulate(known, 1, 150, rng=6)
    y, x, z = frames.received[0], frames.symbols[0], frames.interferer_symbols[0]
    got = hj.BeliefPropagation(precision="double")(y, known)
    found = (got.log_likelihood, [got.channel, got.interferer_channel], got.channel_variance)
    for value, expected in zip(found, oracle.given_symbols(y, known, [x, z]), strict=True):
        np.testing.assert_allclose(value, expected, rtol=0, atol=1e-9)
    assert got.llr.shape == (0,)


@pytest.mark.parametrize(
    ("user", "n"),
    [
        (hj.User(constellation=hj.QPSK, pilots=(hj.SILENT, 1, hj.SILENT, 0)), 3),
        (hj.User(constellation=hj.QPSK, pilots=(hj.SILENT, 1, 1, 0)), 3),
        (hj.User(constellation=hj.QPSK, pilots=(0, 1, 0, 0)), 4),
        (hj.User(constellation=hj.Constellation([0, *np.roots([1, 0, 0, -1])]), pilots=(0, 1)), 4),
    ],
)
def test_rotations_before_the_first_pilot_are_exact(user, n):
    alone = hj.Link(users=[user], noise_variance=0.1, antennas=2)
    y = hj.simulate(alone, 2, n, rng=7).received
    got, expected = RECEIVERS["merge"](y, alone), hj.ExactReceiver()(y, alone)
    for name in FIELDS:
        np.testing.assert_allclose(getattr(got, name), getattr(expected, name), 0, 1e-9)
