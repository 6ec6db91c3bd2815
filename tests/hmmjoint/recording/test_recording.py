"""Every format gives the same samples, and every broken file an error that names the cause."""

import hashlib
import json
import struct
import sys
import tarfile

import numpy as np
import pytest
import scipy.io
import sigmf

import hmmjoint as hj

# Multiples of 1/128 below 1 survive every number format, 8-bit integers included.
PARTS = np.random.default_rng(0).integers(-127, 128, size=(120, 2, 2))
SIGNAL = (PARTS / 128).view(complex)[..., 0]
FRAMES = SIGNAL.reshape(4, 30, 2)


def save_mat73(path, contents):
    pytest.importorskip("hdf5storage").savemat(str(path), contents, store_python_metadata=False)


def open_hdf5(path, mode):
    return pytest.importorskip("h5py").File(path, mode)


def save_sigmf(path, data=None, datatype="cf32_le", channels=2, captures=(), **fields):
    data = SIGNAL.astype("<c8").tobytes() if data is None else data
    fields = dict(fields, datatype=datatype, num_channels=channels, version="1.0.0")
    metadata = {
        "global": {f"core:{key}": value for key, value in fields.items()},
        "captures": [*captures] or [{"core:sample_start": 0}],
        "annotations": [],
    }
    path.with_suffix(".sigmf-data").write_bytes(data)
    path.with_suffix(".sigmf-meta").write_text(json.dumps(metadata))
    return path.with_suffix(".sigmf-meta")


def save_archive(path, y):
    meta = save_sigmf(path.with_name("loose"), y.astype("<c8").tobytes())
    sigmf.fromfile(meta).tofile(path)


def save_collection(path, y):
    names = [
        save_sigmf(path.with_name(f"rx{i}"), column.astype("<c8").tobytes(), channels=1).name
        for i, column in enumerate(y.T)
    ]
    sigmf.SigMFCollection(names, base_path=path.parent).tofile(path)


ARRAY_WRITERS = {
    "a.npy": np.save,
    "fortran.npy": lambda path, y: np.save(path, np.asfortranarray(y)),
    "a.npz": lambda path, y: np.savez(path, rx=y, bits=np.ones(9), gain=1j),
    "zipped.npz": np.savez_compressed,
    "v5.mat": lambda path, y: scipy.io.savemat(path, {"rx": y, "fs": 1e6, "note": "hello"}),
    "v7.mat": lambda path, y: scipy.io.savemat(path, {"s": {"rx": y}}, do_compression=True),
    "v73.mat": lambda path, y: save_mat73(path, {"rx": y, "note": "hello", "none": np.zeros(0)}),
    "struct73.mat": lambda path, y: save_mat73(path, {"s": {"rx": y, "fs": 1e6}}),
}
WRITERS = ARRAY_WRITERS | {
    "big-endian.npy": lambda path, y: np.save(path, y.astype(">c8")),
    "a.cf32": lambda path, y: y.astype("<c8").tofile(path),
    "CAPTURE 1.5 GHz.IQ": lambda path, y: y.astype("<c8").tofile(path),
    "a.sigmf-meta": lambda path, y: save_sigmf(path, y.astype("<c8").tobytes()),
    "a.1.sigmf-data": lambda path, y: save_sigmf(path, y.astype(">c16").tobytes(), "cf64_be"),
    "a.sigmf": save_archive,
    "a.sigmf.gz": save_archive,
    "a.sigmf.xz": save_archive,
    "a.sigmf.zip": save_archive,
    "a.cf64": lambda path, y: y.tofile(path),
    "a.sigmf-collection": save_collection,
}


def saved(folder, name, y=SIGNAL):
    WRITERS[name](folder / name, y)
    return folder / name


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_samples(tmp_path, name):
    path = saved(tmp_path, name)
    received = hj.load_recording(str(path), antennas=2)
    assert received.dtype == np.complex128 and received.flags.writeable
    np.testing.assert_array_equal(received, SIGNAL)
    np.testing.assert_array_equal(hj.load_recording(path, 2, frame_length=30), FRAMES)


@pytest.mark.parametrize("name", ["a.npy", "fortran.npy", "a.npz", "v5.mat", "v73.mat"])
@pytest.mark.parametrize(
    ("stored", "options", "expected"),
    [
        (SIGNAL, {}, SIGNAL),
        (SIGNAL.T, {"antennas": 2}, SIGNAL),
        (SIGNAL[:, 0], {}, SIGNAL[:, :1]),
        (FRAMES, {}, FRAMES),
        (FRAMES[..., 0], {"antennas": 1}, FRAMES[..., :1]),
        (FRAMES[..., 0].T, {"antennas": 1, "frame_length": 30}, FRAMES[..., :1]),
        (FRAMES.transpose(1, 2, 0), {"antennas": 2, "frame_length": 30}, FRAMES),
        (FRAMES.transpose(0, 2, 1), {"antennas": 2, "frame_length": 30}, FRAMES),
        (FRAMES, {"offset": 3, "n_frames": 2}, FRAMES[:2, 3:]),
    ],
)
def test_axes_are_found(tmp_path, name, stored, options, expected):
    received = hj.load_recording(saved(tmp_path, name, stored), **options)
    np.testing.assert_array_equal(received, expected, strict=True)


@pytest.mark.parametrize(
    ("stored", "options", "cause"),
    [
        (SIGNAL, {"antennas": 3}, "no axis for 3"),
        (SIGNAL, {"antennas": 1}, "unclear which axis"),
        (SIGNAL.T, {}, "how many antennas"),
        (FRAMES.T, {"antennas": 2}, "unclear which axis"),
        (FRAMES.transpose(1, 2, 0), {"frame_length": 30}, "how many antennas"),
        (FRAMES[:2].transpose(1, 2, 0), {"antennas": 2, "frame_length": 30}, "which the frames"),
        (FRAMES[:2].transpose(2, 0, 1), {"antennas": 2, "frame_length": 30}, "which the frames"),
        (FRAMES[None], {}, "more axes"),
        (FRAMES, {"frame_length": 40}, "30 symbols, not 40"),
        (SIGNAL, {"frame_length": 50}, "truncated.*2 frames of 50 symbols and 20 more"),
        (SIGNAL, {"frame_length": 50, "n_frames": 3}, "holds 2 frame"),
        (SIGNAL, {"offset": 120}, "leaves none"),
        (SIGNAL * 0, {}, "every sample is 0"),
        (SIGNAL.real + 0j, {"carrier_offset": 0.1}, "real-valued"),
        (np.where(SIGNAL[5, 1] == SIGNAL, np.nan, SIGNAL), {}, "1 of its samples are NaN"),
        (SIGNAL, {"frame_length": 0}, "frame_length must be"),
        (SIGNAL, {"carrier_offset": 1000}, "carrier_offset must be"),
    ],
)
def test_unusable_arrays_and_options_are_refused(tmp_path, stored, options, cause):
    with pytest.raises(ValueError, match=cause):
        hj.load_recording(saved(tmp_path, "a.npy", stored), **options)


def test_offset_and_carrier_offset_are_undone(tmp_path):
    stream = np.vstack([SIGNAL[:7], SIGNAL, SIGNAL[:11]])
    stream *= np.exp(2j * np.pi * 0.03 * np.arange(len(stream)))[:, None]
    options = {"frame_length": 30, "offset": 7, "carrier_offset": 0.03, "n_frames": 4}
    received = hj.load_recording(saved(tmp_path, "a.npy", stream), **options)
    np.testing.assert_allclose(received, FRAMES, atol=1e-14)


@pytest.mark.parametrize(
    ("datatype", "stored"),
    [
        ("ci8", PARTS.astype("i1")),
        ("cu8", (PARTS + 128).astype("u1")),
        ("ci16_le", (PARTS << 8).astype("<i2")),
        ("cu16_be", (PARTS + 128 << 8).astype(">u2")),
        ("ci32_le", (PARTS << 24).astype("<i4")),
    ],
)
def test_sigmf_integers_are_scaled_to_one(tmp_path, datatype, stored):
    path = save_sigmf(tmp_path / "a", stored.tobytes(), datatype)
    np.testing.assert_array_equal(hj.load_recording(path), SIGNAL)


RAW = {
    "cs16": ("int16", (PARTS << 8).astype("<i2")),
    "sc16": (np.int16, (PARTS << 8).astype("<i2")),
    "cs8": ("int8", PARTS.astype("i1")),
    "cu8": ("CU8", (PARTS + 128).astype("u1")),
    "cf64": ("complex128", SIGNAL),
}


@pytest.mark.parametrize("suffix", RAW)
def test_raw_numbers_are_known_by_suffix_or_dtype_and_never_misread(tmp_path, suffix):
    dtype, stored = RAW[suffix]
    for name in (f"a.{suffix}", "usrp_samples.dat"):
        stored.tofile(tmp_path / name)
    np.testing.assert_array_equal(hj.load_recording(tmp_path / f"a.{suffix}", 2), SIGNAL)
    named = hj.load_recording(tmp_path / "usrp_samples.dat", 2, dtype=dtype)
    np.testing.assert_array_equal(named, SIGNAL)
    with pytest.raises(ValueError, match="dtype"):
        hj.load_recording(tmp_path / "usrp_samples.dat", 2)


@pytest.mark.parametrize(
    ("name", "dtype", "cause"),
    [
        ("a.cf32", "int12", "dtype must be"),
        ("a.cf32", str, "must be"),
        ("a.npy", "i2", "only a raw"),
    ],
)
def test_an_unusable_dtype(tmp_path, name, dtype, cause):
    with pytest.raises(ValueError, match=cause):
        hj.load_recording(saved(tmp_path, name), dtype=dtype)


def captures_at(starts, **values):
    return [
        {"core:sample_start": start} | {f"core:{key}": value[i] for key, value in values.items()}
        for i, start in enumerate(starts)
    ]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"global_index": [0, 100, 200, 300]}, FRAMES),
        ({"frequency": [1e6, 2e6, 1e6, 3e6]}, FRAMES),
        ({"global_index": [5, 35, 70, 100], "frequency": [1e6] * 4}, SIGNAL.reshape(2, 60, 2)),
        ({"global_index": [5, 35, 65, 95], "frequency": [1e6] * 4}, SIGNAL),
    ],
)
def test_a_gap_or_a_retune_starts_a_frame(tmp_path, values, expected):
    path = save_sigmf(tmp_path / "a", captures=captures_at([0, 30, 60, 90], **values))
    np.testing.assert_array_equal(hj.load_recording(path), expected, strict=True)
    np.testing.assert_array_equal(hj.load_recording(path, frame_length=30), FRAMES)


def test_captures_of_unequal_length_are_padded_and_no_frame_spans_two(tmp_path):
    path = save_sigmf(tmp_path / "a", captures=captures_at([7, 47], frequency=[1, 2]), offset=7)
    expected = [np.vstack([SIGNAL[1:40], np.zeros((40, 2))]), SIGNAL[41:]]
    np.testing.assert_array_equal(hj.load_recording(path, offset=1), expected)
    with pytest.raises(ValueError, match="truncated frame"):
        hj.load_recording(path, frame_length=30)


@pytest.mark.parametrize("key", ["sample_rate", "frequency"])
def test_streams_of_different_signals_are_not_antennas(tmp_path, key):
    names = []
    for i, column in enumerate(SIGNAL.astype("<c8").T):
        fields = (
            {key: i + 1} if key == "sample_rate" else {"captures": captures_at([0], frequency=[i])}
        )
        names.append(save_sigmf(tmp_path / f"rx{i}", column.tobytes(), channels=1, **fields).name)
    sigmf.SigMFCollection(names, base_path=tmp_path).tofile(tmp_path / "a")
    with pytest.raises(ValueError, match=f"differ in core:{key}"):
        hj.load_recording(tmp_path / "a.sigmf-collection")


def test_a_collection_of_pairs_with_hashes_in_upper_case(tmp_path):
    path = saved(tmp_path, "a.sigmf-collection")
    metadata = json.loads(path.read_text())
    streams = metadata["collection"]["core:streams"]
    streams[:] = [[stream["name"], stream["hash"].upper()] for stream in streams]
    path.write_text(json.dumps(metadata))
    np.testing.assert_array_equal(hj.load_recording(path), SIGNAL)
    streams[0][1] = streams[1][1][::-1]
    path.write_text(json.dumps(metadata))
    with pytest.raises(ValueError, match="hash"):
        hj.load_recording(path)


def archived(folder):
    files = list(folder.iterdir())
    with tarfile.open(folder / "all.sigmf", "w") as archive:
        for file in files:
            archive.add(file, f"all/{file.name}")
    return folder / "all.sigmf"


def test_a_hash_in_upper_case(tmp_path):
    digest = hashlib.sha512(SIGNAL.astype("<c8").tobytes()).hexdigest().upper()
    for path in (save_sigmf(tmp_path / "a", sha512=digest), archived(tmp_path)):
        np.testing.assert_array_equal(hj.load_recording(path), SIGNAL)


def test_headers_between_captures_are_refused_in_an_archive_too(tmp_path):
    halves = [b"h" * 16 + half.astype("<c8").tobytes() for half in np.split(SIGNAL, 2)]
    (tmp_path / "radio.dat").write_bytes(b"".join(halves))
    captures = captures_at([0, 60], header_bytes=[16, 16])
    pair = save_sigmf(tmp_path / "a", captures=captures, dataset="radio.dat")
    for path in (pair, archived(tmp_path)):
        with pytest.raises(ValueError, match="header_bytes"):
            hj.load_recording(path)


def test_sigmf_keeps_double_precision_and_takes_windows_text(tmp_path):
    path = save_sigmf(tmp_path / "a", (SIGNAL / 3).tobytes(), "cf64_le")
    path.write_text(path.read_text() + "\r\n", encoding="utf-8-sig")
    np.testing.assert_array_equal(hj.load_recording(path), SIGNAL / 3)


def test_sigmf_header_and_trailer_are_skipped(tmp_path):
    (tmp_path / "radio.dat").write_bytes(b"h" * 44 + SIGNAL.astype("<c8").tobytes() + b"end")
    capture = {"core:sample_start": 0, "core:header_bytes": 44}
    path = save_sigmf(tmp_path / "a", captures=[capture], dataset="radio.dat", trailing_bytes=3)
    np.testing.assert_array_equal(hj.load_recording(path), SIGNAL)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"datatype": "rf32_le"}, "real-valued"),
        ({"datatype": "cf16_le"}, "not a SigMF"),
        ({"data": b""}, "is empty"),
        ({"channels": 4}, "4 channel"),
        ({"captures": [{"core:sample_start": 500}]}, "truncated.*describes 500"),
        ({"captures": [{"core:sample_start": 0, "core:header_bytes": 16}]}, "header_bytes"),
        ({"sha512": hashlib.sha512(b"other").hexdigest()}, "damaged.*hash"),
    ],
)
def test_unusable_sigmf_is_refused(tmp_path, fields, cause):
    with pytest.raises(ValueError, match=cause):
        hj.load_recording(save_sigmf(tmp_path / "a", **fields), antennas=2)


@pytest.mark.parametrize(("lost", "kept"), [("meta", "data"), ("data", "meta")])
def test_half_a_sigmf_pair_is_refused(tmp_path, lost, kept):
    save_sigmf(tmp_path / "a").with_suffix(f".sigmf-{lost}").unlink()
    with pytest.raises(ValueError, match=f"a.sigmf-{lost}, is missing"):
        hj.load_recording(tmp_path / f"a.sigmf-{kept}")


def test_an_archive_of_several_recordings_is_refused(tmp_path):
    for name in ("one", "two"):
        save_sigmf(tmp_path / name)
    with pytest.raises(ValueError, match=r"several recordings.*one.*two"):
        hj.load_recording(archived(tmp_path))


def mat_element(kind, payload):
    return struct.pack("<II", kind, len(payload)) + payload + bytes(-len(payload) % 8)


def test_a_matlab_datetime_beside_the_samples(tmp_path):
    """MATLAB writes an object as class 17: three names, and an array that points to its data."""
    path = saved(tmp_path, "v5.mat")
    scipy.io.savemat(tmp_path / "inner.mat", {"x": np.ones((6, 1), np.uint32)})
    names = b"".join(mat_element(1, name) for name in (b"when", b"MCOS", b"datetime"))
    inner = (tmp_path / "inner.mat").read_bytes()[128:]
    opaque = mat_element(14, mat_element(6, struct.pack("<II", 17, 0)) + names + inner)
    path.write_bytes(path.read_bytes() + opaque)
    np.testing.assert_array_equal(hj.load_recording(path), SIGNAL)


def test_octaves_own_formats_get_advice(tmp_path):
    (tmp_path / "text.mat").write_text("# Created by Octave 9.2.0\n# name: rx\n" + " (1,2)\n" * 99)
    with open_hdf5(tmp_path / "hdf5.mat", "w") as file:
        file["rx/value"] = SIGNAL
    for name in ("text.mat", "hdf5.mat"):
        with pytest.raises(ValueError, match="save -v7"):
            hj.load_recording(tmp_path / name)


@pytest.mark.parametrize("byte", [176, 177, 178])
def test_damage_that_can_crash_scipy_is_an_error(tmp_path, byte):
    """These bytes hold the type of the samples' real parts, which SciPy uses as an index."""
    path = saved(tmp_path, "v5.mat")
    contents = bytearray(path.read_bytes())
    contents[byte] ^= 0x40
    path.write_bytes(contents)
    with pytest.raises(ValueError, match="damaged"):
        hj.load_recording(path)


def test_matlab_complex_integers(tmp_path):
    save_mat73(tmp_path / "a.mat", {"fs": 1.0})
    with open_hdf5(tmp_path / "a.mat", "a") as file:
        file["rx"] = PARTS.astype("<i2").view([("real", "<i2"), ("imag", "<i2")])[..., 0].T
    np.testing.assert_array_equal(hj.load_recording(tmp_path / "a.mat"), SIGNAL * 128)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.npz", lambda path, contents: np.savez(path, **contents)),
        ("a.mat", scipy.io.savemat),
        ("a.mat", save_mat73),
    ],
)
def test_several_candidates_are_listed_and_one_can_be_named(tmp_path, name, save):
    save(tmp_path / name, {"channel": 2 * SIGNAL, "rx": SIGNAL})
    with pytest.raises(ValueError, match=r"several.*'channel'.*'rx' complex128\[120, 2\]"):
        hj.load_recording(tmp_path / name)
    with pytest.raises(ValueError, match=r"no variable 'y'.*'rx'"):
        hj.load_recording(tmp_path / name, variable="y")
    np.testing.assert_array_equal(hj.load_recording(tmp_path / name, variable="rx"), SIGNAL)


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "a.sigmf-collection"])
def test_truncated_and_empty_files(tmp_path, name):
    path = saved(tmp_path, name)
    whole = path.read_bytes()
    for size, cause in ((len(whole) // 3 | 1, "truncated"), (5, "truncated"), (0, "empty")):
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match=f": it.* {cause}"):
            hj.load_recording(path, antennas=2)


@pytest.mark.parametrize("name", ARRAY_WRITERS)
def test_real_valued_arrays(tmp_path, name):
    with pytest.raises(ValueError, match="real-valued"):
        hj.load_recording(saved(tmp_path, name, SIGNAL.real), antennas=2)


def test_an_empty_array(tmp_path):
    with pytest.raises(ValueError, match="it is empty"):
        hj.load_recording(saved(tmp_path, "a.npy", SIGNAL[:0]), antennas=2)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a pickle was loaded",)


@pytest.mark.parametrize("name", ["a.npy", "a.npz"])
def test_pickles_stay_shut(tmp_path, name):
    with pytest.raises(ValueError, match="pickled"):
        hj.load_recording(saved(tmp_path, name, np.array([Trap(), Trap()])))


def test_too_large_a_file_is_refused_unread(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        header = {"descr": "<c16", "fortran_order": False, "shape": (2**40, 2)}
        np.lib.format.write_array_header_1_0(file, header)
    save_mat73(tmp_path / "a.mat", {"fs": 1.0})
    with open_hdf5(tmp_path / "a.mat", "a") as file:
        file.create_dataset("rx", (2, 2**40), [("real", float), ("imag", float)], chunks=(1, 64))
    for name in ("a.npy", "a.mat"):
        with pytest.raises(ValueError, match=r"too large.*268,435,456"):
            hj.load_recording(tmp_path / name)


def test_an_unknown_format_lists_the_known_ones(tmp_path):
    (tmp_path / "a.wav").write_bytes(PARTS.astype("<i2").tobytes())
    with pytest.raises(ValueError, match=r"known formats: \.npy"):
        hj.load_recording(tmp_path / "a.wav")


@pytest.mark.parametrize(("name", "library"), [("v73.mat", "h5py"), ("a.sigmf-meta", "sigmf")])
def test_a_missing_extra_gives_the_install_line(tmp_path, monkeypatch, name, library):
    path = saved(tmp_path, name)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ImportError, match=f"pip install {library}"):
        hj.load_recording(path)
