"""Reading and writing alist files."""

import re
from pathlib import Path

import numpy as np
import pytest

import hmmjoint as hj
from hmmjoint._coding import alist
from tests.hmmjoint.coding.test_ldpc_codes import assert_encodes

PUBLISHED = Path(__file__).parents[4] / "shared" / "data" / "codes"
needs_published_codes = pytest.mark.skipif(not PUBLISHED.is_dir(), reason="no published codes")

MATRIX = [[1, 1, 0, 1, 0], [0, 1, 1, 0, 1]]
TEXT = "5 2\n2 3\n1 2 1 1 1\n3 3\n1 0\n1 2\n2 0\n1 0\n2 0\n1 2 4\n2 3 5\n"


@pytest.fixture
def load(tmp_path):
    def from_contents(contents):
        path = tmp_path / "code.alist"
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return hj.LDPC.from_alist(str(path))

    return from_contents


def with_line(number, text):
    lines = TEXT.splitlines()
    lines[number - 1 : number] = [text]
    return "\n".join(lines) + "\n"


@needs_published_codes
@pytest.mark.parametrize(
    ("name", "n", "k"),
    [
        ("10GBPS-ETHERNET_1723_2048.alist", 2048, 1723),
        ("CCSDS_64_128.alist", 128, 64),
        ("DEBUG_6_3.alist", 6, 3),
        ("MACKAY_504_1008.alist", 1008, 504),
        ("WIMAX_288_576.alist", 576, 288),
        ("commpy_96.3.963.txt", 96, 50),  # Gallager's three blocks of rows have the same sum
    ],
)
def test_published_codes_load(name, n, k):
    code = hj.LDPC.from_alist(PUBLISHED / name)
    assert (code.n, code.k) == (n, k)
    assert_encodes(code)


@pytest.mark.parametrize(
    "contents",
    [
        TEXT,
        TEXT.rstrip(),
        TEXT.replace(" 0", ""),
        TEXT.replace(" ", "\t"),
        TEXT.replace("\n", "  \r\n\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.replace("\n", " # 1 2\n"),
        TEXT.replace("1 2 4", "4 1 2"),
        TEXT.encode("utf-8-sig"),
        ("# Télécom\n" + TEXT).encode("cp1252"),
    ],
)
def test_files_load_as_people_save_them(load, contents):
    assert load(contents).matrix.toarray().tolist() == MATRIX


@pytest.mark.parametrize(
    ("line", "text", "cause"),
    [
        (1, "5", "expected 2 numbers"),
        (1, "5000000000 2", "131,072"),
        (2, "2 x", "found 'x'"),
        (3, "1 2 1 1", "expected 5 numbers"),
        (3, "1 3 1 1 1", "largest was given as 2"),
        (4, "3 2", "add up to 5"),
        (5, "3 0", "from 1 to 2"),
        (5, "-1 0", "found '-1'"),
        (5, "0 0", "count from 1"),
        (6, "1 1", "twice"),
        (6, "1 0", "expected 2 numbers"),
        (7, "9" * 5000, "whole number"),
        (7, " " * 2**22, "4,194,304 characters"),
        (10, "1 2 5", "row 1 disagrees with column 4, on line 8"),
        (12, "1 2 3", "follow the last row"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_damage_is_reported_with_its_line(load, line, text, cause):
    with pytest.raises(ValueError, match=f"code.alist, line {line}: .*{cause}"):
        load(with_line(line, text))


@pytest.mark.parametrize("kept", range(11))
def test_a_truncated_file_is_reported_where_it_ends(load, kept):
    with pytest.raises(ValueError, match=f"line {kept + 1}: the file ends"):
        load("".join(TEXT.splitlines(keepends=True)[:kept]))


def test_random_damage_is_either_harmless_or_reported(load):
    rng, errors = np.random.default_rng(0), []
    for _ in range(1500):
        contents = bytearray(TEXT.encode())
        start = rng.integers(len(contents))
        junk = rng.choice(list(b"0123456789  \n\n#-.e\x00\xff"), rng.integers(3)).tolist()
        contents[start : start + rng.integers(3)] = junk
        try:
            assert load(contents).matrix.toarray().tolist() == MATRIX
        except ValueError as error:
            errors.append(str(error))
    assert len(errors) > 500
    assert all(re.search(r"line \d+: ", error) for error in errors)


def test_rows_first_with_redundant_rows_is_refused_until_named(tmp_path):
    matrix = hj.LDPC.regular(96, 48, column_weight=4).matrix  # 49 rows, which sum to 0
    alist.write(tmp_path / "neal.alist", matrix.T)
    with pytest.raises(ValueError, match="rows_first=True for a code of 96 bits"):
        hj.LDPC.from_alist(tmp_path / "neal.alist")
    assert hj.LDPC.from_alist(tmp_path / "neal.alist", rows_first=True) == hj.LDPC(matrix)
    assert hj.LDPC.from_alist(tmp_path / "neal.alist", rows_first=False) == hj.LDPC(matrix.T)


def test_what_is_written_is_the_usual_padded_form(tmp_path):
    hj.LDPC(MATRIX).to_alist(tmp_path / "code.alist")
    assert (tmp_path / "code.alist").read_text() == TEXT


@pytest.mark.parametrize("matrix", [[[1, 0, 1], [0, 0, 0]], [[0, 1, 1, 0]], np.eye(3, 9, 2)])
def test_empty_rows_and_columns_survive_a_round_trip(tmp_path, load, matrix):
    hj.LDPC(matrix).to_alist(tmp_path / "padded.alist")
    padded = (tmp_path / "padded.alist").read_text()
    unpadded = re.sub(r"(?m)^0( 0)*$", "", padded)
    assert load(padded) == load(unpadded) == hj.LDPC(matrix)
