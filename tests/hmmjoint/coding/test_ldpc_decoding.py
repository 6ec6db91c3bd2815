"""The decoder, against enumeration, a plain double-precision decoder and published curves."""

import functools
import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import special, stats

import hmmjoint as hj
from tests.hmmjoint.coding.test_alist import PUBLISHED, needs_published_codes
from tests.hmmjoint.coding.test_ldpc_codes import all_words


@pytest.fixture(scope="module")
def code():
    return hj.LDPC.regular(96, 48, rng=1)


def awgn(code, n_frames, eb_n0_db, seed=0):
    """Messages, and the LLRs of their codewords."""
    rng = np.random.default_rng(seed)
    message = rng.integers(2, size=(n_frames, code.k))
    mean = 4 * code.rate * 10 ** (eb_n0_db / 10)
    return message, rng.normal(mean * (1 - 2 * code.encode(message)), np.sqrt(2 * mean))


def box_plus(a, b):
    return np.logaddexp(0, a + b) - np.logaddexp(a, b)


def plain_layered_decoder(matrix, llr, iterations):
    posterior, messages = llr.T.copy(), np.zeros((*matrix.shape, len(llr)))
    for _, check in itertools.product(range(iterations), range(len(matrix))):
        bits = np.flatnonzero(matrix[check])
        incoming = posterior[bits] - messages[check, bits]
        for i, bit in enumerate(bits):
            messages[check, bit] = functools.reduce(box_plus, np.delete(incoming, i, axis=0))
        posterior[bits] = incoming + messages[check, bits]
    return posterior.T


def assert_same_frames(result, expected, frames=...):
    for name, value in vars(expected).items():
        np.testing.assert_array_equal(getattr(result, name), value[frames], err_msg=name)


@pytest.mark.parametrize("scale", [0.01, 1, 8])
def test_a_tree_gets_the_exact_marginals(scale):
    matrix = np.zeros((4, 10), int)
    for check, bits in enumerate([(0, 1, 2), (2, 3, 4, 5), (5, 6), (3, 7, 8)]):
        matrix[check, bits] = 1
    words = all_words(10)
    words = words[~(words @ matrix.T % 2).any(axis=1)]
    llr = scale * np.random.default_rng(0).normal(size=(50, 10))
    log_weights = (-llr @ words.T)[..., None]
    given_0, given_1 = (special.logsumexp(log_weights, 1, b=words == bit) for bit in (0, 1))
    result = hj.LDPC(matrix).decode(llr, iterations=4, stop_early=False)
    np.testing.assert_allclose(result.llr, given_0 - given_1, atol=2e-5)


def test_each_frame_stops_at_the_first_codeword_that_a_plain_decoder_meets(code):
    _, llr = awgn(code, 100, 2.0)
    matrix, result = code.matrix.toarray(), code.decode(llr, iterations=4)
    running = np.ones(len(llr), bool)
    for iteration in range(1, 5):
        expected = plain_layered_decoder(matrix, llr, iteration)
        solved = ~((expected < 0) @ matrix.T % 2).any(axis=1)
        stops = running & (solved | (iteration == 4))
        assert stops.any()
        np.testing.assert_array_equal(result.iterations == iteration, stops)
        np.testing.assert_array_equal(result.converged[stops], solved[stops])
        np.testing.assert_allclose(result.llr[stops], expected[stops], atol=2e-4)
        running &= ~stops
    np.testing.assert_array_equal(result.bits, result.llr[:, code.message_positions] < 0)


@pytest.mark.parametrize("level", [20, 40, 44, 46, 60, 1000])
def test_strong_messages_keep_their_size(level):
    llr = level + np.random.default_rng(0).random((20, 6))
    expected = plain_layered_decoder(np.ones((1, 6)), llr, 1)
    error = np.abs(hj.LDPC(np.ones((1, 6))).decode(llr).llr - expected).max()
    assert error < (2e-5 if level < 45 else np.log(5))


def test_overconfident_llrs_still_decode(code):
    message, llr = awgn(code, 200, 6.0)
    assert ((llr < 0) != code.encode(message)).mean() > 0.01
    np.testing.assert_array_equal(code.decode(100 * llr).bits, message)


def test_a_check_of_many_weak_bits_does_not_overflow():
    llr = np.random.default_rng(0).normal(0, 0.1, 3000)
    np.testing.assert_allclose(hj.LDPC(np.ones((1, 3000))).decode(llr).llr, llr, atol=1e-6)


@pytest.mark.parametrize("certain", [30, 1e6, 1e300, np.inf])
def test_erasures_are_filled_as_by_peeling(code, certain):
    rng, matrix = np.random.default_rng(0), code.matrix.toarray()
    words = code.encode(rng.integers(2, size=(200, code.k)))
    erased = rng.random(words.shape) < 0.4
    result = code.decode(np.where(erased, 0, certain * (1.0 - 2 * words)))
    for _ in range(code.n):
        erased &= (erased @ matrix.T == 1) @ matrix == 0
    assert 0.2 < erased.any(axis=1).mean() < 0.8
    np.testing.assert_array_equal(np.sign(result.llr), ~erased * (1 - 2 * words))
    np.testing.assert_array_equal(result.converged, ~erased.any(axis=1))


@pytest.mark.parametrize("matrix", [None, [[1, 0, 0, 0], [0, 0, 0, 0], [1, 1, 1, 0]]])
def test_extreme_and_contradictory_llrs_give_no_nan(code, matrix):
    code, rng = code if matrix is None else hj.LDPC(matrix), np.random.default_rng(0)
    sizes = np.array([0, 5e-324, 1e-40, 1, 45, 90, 1e4, 1e30, 1e39, 1.7e308, np.inf])
    llr = np.vstack([rng.choice(sizes, (200, code.n)), np.outer(sizes, np.ones(code.n))])
    llr *= rng.choice([-1, 1], llr.shape)
    result = code.decode(llr, iterations=200, stop_early=False)
    assert not np.isnan(result.llr).any()
    np.testing.assert_array_equal(np.isinf(result.llr), np.isinf(llr))
    certain = np.abs(llr) >= 1e30
    np.testing.assert_array_equal(result.llr[certain], llr[certain])


def test_a_frame_depends_on_neither_its_neighbours_nor_the_threads(code):
    _, llr = awgn(code, 1500, 1.5)
    llr[::7] *= np.inf
    expected = code.decode(llr, workers=1)
    assert_same_frames(code.decode(llr, workers=3), expected)
    order = np.random.default_rng(0).permutation(len(llr))
    selections = [*np.array_split(order, 6), *range(20)]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda frames: code.decode(llr[frames]), selections)
        for frames, result in zip(selections, results, strict=True):
            assert_same_frames(result, expected, frames)


def test_the_layout_and_type_of_the_input_do_not_matter(code):
    llr = awgn(code, 40, 2.0)[1].round()
    expected = code.decode(llr)
    llr.flags.writeable = False
    strided = np.repeat(llr, 2, axis=1)[:, ::2]
    masked = np.ma.masked_invalid(np.where(llr == 0, np.nan, llr))
    typed = [llr.astype(kind) for kind in (np.float32, np.int8, ">f8")]
    for form in (llr, llr.tolist(), np.asfortranarray(llr), strided, masked, *typed):
        assert_same_frames(code.decode(form), expected)


@pytest.mark.parametrize("shape", [(), (0,), (2, 3), (2, 0)])
def test_decoding_keeps_leading_axes(code, shape):
    result = code.decode(np.ones((*shape, code.n)))
    assert result.bits.shape == (*shape, code.k)
    assert result.llr.shape == (*shape, code.n)
    assert result.converged.shape == result.iterations.shape == shape


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("llr", np.ones((96, 2))),
        ("llr", np.full(96, np.nan)),
        ("llr", np.ones(96, complex)),
        ("llr", np.ones(96, bool)),
        ("llr", None),
        ("iterations", 0),
        ("iterations", 2.5),
        ("workers", 0),
    ],
)
def test_bad_arguments_are_named(code, name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        code.decode(**{"llr": np.ones(96), name: value})


def test_the_ldpc_package_finds_the_same_codewords(code):
    ldpc = pytest.importorskip("ldpc")
    _, llr = awgn(code, 300, 3.0)
    result = code.decode(llr)
    peer = ldpc.BpDecoder(
        code.matrix.toarray(), error_rate=0.1, max_iter=50, bp_method="product_sum"
    )
    agreements = []
    for frame, ours in zip(llr[result.converged], result.llr[result.converged], strict=True):
        peer.update_channel_probs(special.expit(-np.abs(frame)))
        flips = peer.decode((code.matrix @ (frame < 0) % 2).astype(np.uint8))
        if peer.converge:
            agreements.append(np.array_equal(flips ^ (frame < 0), ours < 0))
    assert sum(agreements) == len(agreements) > 250


@needs_published_codes
@pytest.mark.parametrize(
    ("name", "iterations", "eb_n0_db", "errors", "frames"),
    [("CCSDS_64_128", 50, 3.0, 106, 2137), ("WIMAX_288_576", 100, 2.0, 108, 6282)],
)
def test_frame_errors_match_aff3ct(name, iterations, eb_n0_db, errors, frames):
    code = hj.LDPC.from_alist(PUBLISHED / f"{name}.alist")
    message, llr = awgn(code, 8000, eb_n0_db)
    ours = (code.decode(llr, iterations).bits != message).any(axis=1).sum()
    table = [[ours, len(llr) - ours], [errors, frames - errors]]
    assert stats.fisher_exact(table, alternative="greater").pvalue > 0.01
    assert ours / len(llr) > errors / frames / 2
