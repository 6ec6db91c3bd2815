"""Building codes, and encoding."""

import hashlib
import itertools
import pickle

import numpy as np
import pytest
from scipy import sparse

import hmmjoint as hj

HAMMING = np.array([[1, 1, 0, 1, 1, 0, 0], [1, 0, 1, 1, 0, 1, 0], [0, 1, 1, 1, 0, 0, 1]])


def all_words(n):
    return np.array(list(itertools.product((0, 1), repeat=n)))


def assert_encodes(code, n_frames=20):
    message = np.random.default_rng(0).integers(2, size=(n_frames, code.k))
    words = code.encode(message)
    assert not (code.matrix @ words.T % 2).any()
    np.testing.assert_array_equal(words[:, code.message_positions], message)


def digest(array):
    return hashlib.sha256(np.asarray(array, "<i8").tobytes()).hexdigest()[:16]


@pytest.mark.parametrize("seed", range(40))
def test_the_encoder_reaches_exactly_the_null_space(seed):
    """Redundant, repeated and empty rows, and empty columns, all turn up at these sizes."""
    rng = np.random.default_rng(seed)
    n, rank = rng.integers(6, 12), rng.integers(1, 6)
    basis = rng.random((rank, n)) < rng.uniform(0.1, 0.7)
    matrix = rng.integers(2, size=(rng.integers(1, 14), rank)) @ basis % 2
    words = all_words(n)
    null_space = words[~(words @ matrix.T % 2).any(axis=1)]
    code = hj.LDPC(matrix)
    assert sorted(code.encode(all_words(code.k)).tolist()) == null_space.tolist()
    assert_encodes(code)
    if len(np.unique(null_space[:, : code.k], axis=0)) == len(null_space):
        assert code.message_positions.tolist() == list(range(code.k))


def test_a_dense_matrix_of_known_rank_encodes():
    rng = np.random.default_rng(1)
    basis = np.hstack([np.eye(150, dtype=int), rng.integers(2, size=(150, 250))])
    mixtures = rng.integers(2, size=(30, 150)) @ basis % 2
    code = hj.LDPC(rng.permutation(np.vstack([basis, mixtures]), axis=1))
    assert (code.n, code.k, code.rate) == (400, 250, 0.625)
    assert_encodes(code)


def test_a_long_repeat_accumulate_code_gets_its_usual_encoding():
    """The shape of DVB-S2's longest codes: a staircase of parity bits after the message."""
    m, rng = 32400, np.random.default_rng(2)
    left = sparse.random_array((m, m), density=4 / m, format="csr", random_state=rng) != 0
    code = hj.LDPC(sparse.hstack([left, sparse.eye_array(m) + sparse.eye_array(m, k=-1)]))
    message = rng.integers(2, size=m)
    parity = np.cumsum(left @ message) % 2
    np.testing.assert_array_equal(code.encode(message), np.concatenate([message, parity]))


@pytest.mark.parametrize(
    "form", [np.ndarray.tolist, np.bool_, np.float16, sparse.csc_matrix, sparse.coo_array]
)
def test_every_form_of_a_matrix_gives_one_code(form):
    code = hj.LDPC(form(HAMMING))
    assert code == hj.LDPC(HAMMING) != hj.LDPC(HAMMING[:2])
    np.testing.assert_array_equal(code.matrix.toarray(), HAMMING)


def test_stored_zeros_are_no_edges_and_the_callers_matrix_is_kept():
    matrix = sparse.csr_array(HAMMING)
    matrix.data[0] = 0
    assert hj.LDPC(matrix) == hj.LDPC(matrix.toarray())
    assert matrix.nnz == HAMMING.sum()


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([1, 0, 1], "a row per check"),
        ("code.alist", "from_alist"),
        ([[1, 2, 0]], "only 0 and 1"),
        ([[1, np.nan, 0]], "only 0 and 1"),
        (sparse.coo_array(([1, 1], ([0, 0], [1, 1])), shape=(1, 3)), "only 0 and 1"),
        (sparse.csr_array(([1, 1], [1, 3], [0, 2]), shape=(1, 3)), "bad indices"),
        (sparse.csc_array(([1, 1], [0, 1], [0, 1, 2, 2]), shape=(1, 3)), "bad indices"),
        (np.zeros((0, 4)), "from 1 to"),
        (HAMMING.T, "transposed"),
        (sparse.coo_array((10**9, 10**9)), "131,072"),
        (np.broadcast_to(True, (2**17, 2**18)), "as a sparse matrix"),
        (np.broadcast_to(True, (2**11, 2**12)), "2,097,152"),
        (sparse.coo_array((20_000, 100_000)), "too hard to encode"),
    ],
)
def test_bad_matrices_are_refused(matrix, message):
    with pytest.raises((TypeError, ValueError), match=message):
        hj.LDPC(matrix)


@pytest.mark.parametrize("shape", [(), (0,), (2, 3), (2, 0)])
def test_encoding_keeps_leading_axes(shape):
    words = hj.LDPC(HAMMING).encode(np.ones((*shape, 4), bool))
    np.testing.assert_array_equal(words, np.ones((*shape, 7), np.int8), strict=True)


@pytest.mark.parametrize("message", [1, [0, 1, 1], [0, 1, 1, -1], [0, 1, 1, 0.5], "0110"])
def test_bad_messages_are_refused(message):
    with pytest.raises(ValueError, match="message_bits"):
        hj.LDPC(HAMMING).encode(message)


@pytest.mark.parametrize(
    ("n", "k", "weight"),
    [(32, 16, 3), (97, 31, 3), (200, 160, 3), (576, 288, 3), (400, 200, 4), (60, 30, 2)],
)
def test_regular_codes_are_regular_and_free_of_four_cycles(n, k, weight):
    code = hj.LDPC.regular(n, k, rng=n, column_weight=weight)
    matrix = code.matrix.toarray()
    assert (code.n, code.k) == (n, k)
    assert (matrix.sum(axis=0) == weight).all()
    assert np.ptp(matrix.sum(axis=1)) <= 1
    assert np.triu(matrix @ matrix.T, 1).max() == 1
    assert code.message_positions.tolist() == list(range(k))
    assert_encodes(code)


def test_a_seed_gives_the_same_code_in_every_release():
    code = hj.LDPC.regular(576, 288, rng=1)
    assert digest(code.matrix.toarray()) == "8620d3305afa88c9"
    assert code == hj.LDPC.regular(576, 288, rng=np.random.Generator(np.random.PCG64(1)))
    assert code != hj.LDPC.regular(576, 288, rng=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((96, 96), "k must be"),
        ((96.0, 48), "n must be"),
        ((10**9, 5), "n must be"),
        ((20, 10), "4-cycles"),
        ((96, 48, "seed"), "rng must be"),
    ],
)
def test_impossible_regular_codes_are_refused(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        hj.LDPC.regular(*arguments)


def test_a_code_pickles_to_the_same_bytes_before_and_after_use():
    code = hj.LDPC.regular(96, 48)
    pickled = pickle.dumps(code)
    code.decode(1.0 - 2 * code.encode(np.ones(48)))
    code.matrix.indices[:] = 0
    code.message_positions[:] = 0
    assert pickle.dumps(code) == pickled == pickle.dumps(hj.LDPC.regular(96, 48))
    assert {pickle.loads(pickled)} == {code}
    assert_encodes(pickle.loads(pickled))
