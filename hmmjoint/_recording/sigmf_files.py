"""SigMF recordings, collections and archives."""

import itertools
import json
import re
import shutil
import tarfile
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from hmmjoint._recording.common import (
    MAX_RECORDED_SAMPLES,
    UnusableRecording,
    check_size,
    extra,
    parsing,
)

MAX_METADATA_BYTES = 2**26
_MAX_ARCHIVE_BYTES = 16 * MAX_RECORDED_SAMPLES + MAX_METADATA_BYTES
_ARCHIVES = (".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip")
SUFFIXES = (".sigmf-meta", ".sigmf-data", ".sigmf-collection", *_ARCHIVES)
_DATATYPE = re.compile(r"[rc](f32|f64|[iu](8|16|32))(_le|_be)?")


def read_sigmf(path: Path, antennas: int | None) -> tuple[NDArray[Any], list[int]]:
    """The samples, (symbols, antennas), and the symbols that follow a gap or a retune."""
    with parsing("a SigMF recording"), warnings.catch_warnings(), _unpacked(path) as source:
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", ".*integer number of samples")
        streams = [_open_pair(metadata) for metadata in _stream_paths(source)]
        channels = sum(stream.num_channels for stream in streams)
        if antennas not in (None, channels):
            raise UnusableRecording(f"it has {channels} channel(s), but antennas is {antennas}")
        _check_alike(streams)
        check_size([streams[0].sample_count, channels])
        # Slicing keeps double precision, which read_samples would round away.
        samples = np.column_stack([stream[:] for stream in streams])
        breaks = {start for stream in streams for start in _breaks(stream)}
        return samples, sorted(start for start in breaks if 0 < start < len(samples))


@contextmanager
def _unpacked(path: Path) -> Iterator[Path]:
    """An archive's collection or one recording, as loose files. Any other path stays as it is.

    sigmf's own reader pairs the last metadata with the first dataset, and reads headers as samples.
    """
    if not path.name.lower().endswith(_ARCHIVES):
        yield path
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder, room = Path(name), _MAX_ARCHIVE_BYTES
        for member, size, source in _members(path):
            if (room := room - size) < 0:
                raise UnusableRecording(f"it is too large: over {_MAX_ARCHIVE_BYTES:,} bytes")
            target = folder / PurePosixPath(member).name
            if target.suffix == ".sigmf-meta" and target.exists():
                raise UnusableRecording(f"it holds several {target.name}: unpack it")
            with target.open("wb") as file:
                shutil.copyfileobj(source, file)
        # macOS adds a hidden twin of each file.
        found = [*folder.glob("[!.]*.sigmf-collection")] or [*folder.glob("[!.]*.sigmf-meta")]
        if len(found) > 1:
            names = sorted(file.name for file in found)
            raise UnusableRecording(f"it holds several recordings, {names}: unpack it")
        if not found:
            raise UnusableRecording("it is truncated, or holds no .sigmf-meta file")
        yield found[0]


def _members(path: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as zipped:
            for entry in zipped.infolist():
                if not entry.is_dir():
                    yield entry.filename, entry.file_size, zipped.open(entry)
    else:
        with tarfile.open(path) as archive:
            for member in archive:
                if member.isfile() and (file := archive.extractfile(member)):
                    yield member.name, member.size, file


def _stream_paths(path: Path) -> list[Path]:
    """The metadata of the one recording, or of a collection's: one for each antenna."""
    if path.suffix.lower() != ".sigmf-collection":
        return [path.with_suffix(".sigmf-meta")]
    metadata = _metadata(path)
    streams = metadata["collection"]["core:streams"]
    for i, stream in enumerate(streams):  # sigmf knows only objects, with hashes in lower case
        name, digest = (stream["name"], stream["hash"]) if isinstance(stream, dict) else stream
        streams[i] = {"name": name, "hash": digest.lower()}
    collection = extra("sigmf").SigMFCollection(metadata=metadata, base_path=path.parent)
    return [path.parent / f"{name}.sigmf-meta" for name in collection.get_stream_names()]


def _open_pair(path: Path) -> Any:
    sigmffile = extra("sigmf").sigmffile
    metadata = _metadata(path)
    dataset = sigmffile.get_dataset_filename_from_metadata(path, metadata)
    if dataset is None:
        raise UnusableRecording(f"its dataset, {path.stem}.sigmf-data, is missing")
    if dataset.stat().st_size == 0:
        raise UnusableRecording(f"its dataset, {dataset.name}, is empty")
    datatype = metadata["global"].get("core:datatype")
    check_size([dataset.stat().st_size // sigmffile.dtype_info(datatype)["sample_size"]])
    _check_readable(metadata, datatype)
    stream = sigmffile.SigMFFile(metadata, dataset, skip_checksum=True)
    _check_whole(stream)
    return stream


def _metadata(path: Path) -> Any:
    if not path.is_file():
        raise UnusableRecording(f"its metadata, {path.name}, is missing")
    if path.stat().st_size > MAX_METADATA_BYTES:
        raise UnusableRecording(f"its metadata is over the limit of {MAX_METADATA_BYTES:,} bytes")
    return json.loads(path.read_bytes())


def _check_readable(metadata: Any, datatype: str) -> None:
    """Refuse what sigmf would misread."""
    if not _DATATYPE.fullmatch(datatype):
        raise UnusableRecording(f"its core:datatype, {datatype!r}, is not a SigMF datatype")
    if datatype.startswith("r"):
        raise UnusableRecording(f"it is real-valued ({datatype}), not complex")
    skipped = 1 if metadata["global"].get("core:dataset") else 0
    if any(capture.get("core:header_bytes") for capture in metadata.get("captures", [])[skipped:]):
        raise UnusableRecording(
            "it has core:header_bytes among its samples: only a header at the start of a"
            " core:dataset can be skipped"
        )


def _check_whole(stream: Any) -> None:
    """The dataset must reach the end of all that the metadata describes, and match its hash."""
    segments = [*stream.get_captures(), *stream.get_annotations()]
    ends = [s.get("core:sample_start", 0) + s.get("core:sample_count", 0) for s in segments]
    described = max(ends, default=0) - stream.offset
    if described > stream.sample_count:
        raise UnusableRecording(
            f"it is truncated: the metadata describes {described:,} samples, and the dataset has"
            f" {stream.sample_count:,}"
        )
    if digest := stream.get_global_field("core:sha512"):
        stream.set_global_field("core:sha512", digest.lower())
        stream.calculate_hash()


def _check_alike(streams: list[Any]) -> None:
    """Streams are antennas only if they sample the same signal at the same times."""
    lengths = sorted({stream.sample_count for stream in streams})
    if len(lengths) > 1:
        raise UnusableRecording(f"a stream is truncated: their lengths are {lengths}")
    for key, values in {
        "core:sample_rate": {stream.get_global_field("core:sample_rate") for stream in streams},
        "core:frequency": set(map(_tunings, streams)),
    }.items():
        if len(given := [*filter(None, values)]) > 1:
            raise UnusableRecording(
                f"its streams are not antennas of one receiver: they differ in {key}, as"
                f" {given[0]} and {given[1]}. Load one stream's .sigmf-meta"
            )


def _tunings(stream: Any) -> tuple[float, ...]:
    given = (c["core:frequency"] for c in stream.get_captures() if "core:frequency" in c)
    return tuple(frequency for frequency, _ in itertools.groupby(given))


def _breaks(stream: Any) -> Iterator[int]:
    for before, after in itertools.pairwise(stream.get_captures()):
        frequencies = {before.get("core:frequency"), after.get("core:frequency")} - {None}
        if _samples_lost(before) != _samples_lost(after) or len(frequencies) > 1:
            yield int(after["core:sample_start"] - stream.offset)


def _samples_lost(capture: Any) -> int:
    start = capture.get("core:sample_start", 0)
    return capture.get("core:global_index", start) - start
