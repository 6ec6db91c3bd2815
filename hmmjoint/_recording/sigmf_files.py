"""Files of interleaved samples: raw complex64 and SigMF. Readers return (symbols, antennas)."""

import json
import re
import tarfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmmjoint._recording.common import UnusableRecording, check_size, extra, parsing

MAX_METADATA_BYTES = 2**26
_RAW = np.dtype("<c8")
_SIGMF_DATATYPE = re.compile(r"[rc](f32|f64|[iu](8|16|32))(_le|_be)?")


def read_raw(path: Path, antennas: int | None) -> NDArray[Any]:
    antennas = antennas or 1
    size, step = path.stat().st_size, _RAW.itemsize * antennas
    check_size([size // _RAW.itemsize])
    if size % step:
        raise UnusableRecording(
            f"it is truncated, or not complex64 on {antennas} antenna(s): its {size:,} bytes are"
            f" not a multiple of {step}"
        )
    return np.fromfile(path, _RAW).reshape(-1, antennas)


def read_sigmf(path: Path, antennas: int | None) -> NDArray[Any]:
    with parsing("a SigMF recording"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", ".*integer number of samples")
        recordings = _open_sigmf(path)
        channels = sum(recording.num_channels for recording in recordings)
        if antennas not in (None, channels):
            raise UnusableRecording(f"it has {channels} channel(s), but antennas is {antennas}")
        lengths = sorted({recording.sample_count for recording in recordings})
        if len(lengths) > 1:
            raise UnusableRecording(f"a stream is truncated: their lengths are {lengths}")
        check_size([*lengths, channels])
        return np.column_stack([_sigmf_samples(recording) for recording in recordings])


def _open_sigmf(path: Path) -> list[Any]:
    """The one recording, or a collection's: one for each antenna."""
    sigmf = extra("sigmf")
    if path.suffix.lower() == ".sigmf":
        with tarfile.open(path, "r:") as archive:
            names = [name for name in archive.getnames() if name.endswith(".sigmf-meta")]
        if len(names) > 1:  # sigmf would pair the last metadata with the first dataset
            raise UnusableRecording(f"it holds several recordings, {names}: unpack it with tar")
        return [sigmf.fromarchive(path)]
    if path.suffix.lower() == ".sigmf-collection":
        collection = sigmf.SigMFCollection(metadata=_metadata(path), base_path=path.parent)
        return [_open_pair(path.parent / f"{n}.sigmf-meta") for n in collection.get_stream_names()]
    return [_open_pair(path.with_suffix(".sigmf-meta"))]


def _open_pair(path: Path) -> Any:
    sigmffile = extra("sigmf.sigmffile")
    metadata = _metadata(path)
    dataset = sigmffile.get_dataset_filename_from_metadata(path, metadata)
    if dataset is None:
        raise UnusableRecording(f"its dataset, {path.stem}.sigmf-data, is missing")
    if dataset.stat().st_size == 0:
        raise UnusableRecording(f"its dataset, {dataset.name}, is empty")
    sample_size = sigmffile.dtype_info(metadata["global"].get("core:datatype"))["sample_size"]
    check_size([dataset.stat().st_size // sample_size])  # before sigmf maps it
    return sigmffile.SigMFFile(metadata, dataset, skip_checksum=True)


def _metadata(path: Path) -> Any:
    if not path.is_file():
        raise UnusableRecording(f"its metadata, {path.name}, is missing")
    if path.stat().st_size > MAX_METADATA_BYTES:
        raise UnusableRecording(f"its metadata is over the limit of {MAX_METADATA_BYTES:,} bytes")
    return json.loads(path.read_bytes())


def _sigmf_samples(recording: Any) -> NDArray[Any]:
    datatype = recording.get_global_field("core:datatype")
    if not _SIGMF_DATATYPE.fullmatch(datatype):  # sigmf guesses at any other
        raise UnusableRecording(f"its core:datatype, {datatype!r}, is not one of SigMF's")
    if datatype.startswith("r"):
        raise UnusableRecording(f"it is real-valued ({datatype}), not complex")
    _check_whole(recording)
    samples = recording[:]  # read_samples would round cf64 to single precision
    if len(samples) != recording.sample_count:
        raise UnusableRecording(
            "it has core:header_bytes among its samples: only a header at the start of a"
            " core:dataset can be skipped"
        )
    return samples


def _check_whole(recording: Any) -> None:
    """The dataset must reach the end of all that the metadata describes, and match its hash."""
    segments = [*recording.get_captures(), *recording.get_annotations()]
    ends = [s.get("core:sample_start", 0) + s.get("core:sample_count", 0) for s in segments]
    described = max(ends, default=0) - recording.get_global_field("core:offset", 0)
    if described > recording.sample_count:
        raise UnusableRecording(
            f"it is truncated: the metadata describes {described:,} samples, and the dataset has"
            f" {recording.sample_count:,}"
        )
    is_archive = recording.data_size_bytes is not None  # which was checked on opening
    if recording.get_global_field("core:sha512") and not is_archive:
        recording.calculate_hash()
