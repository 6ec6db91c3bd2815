"""What the readers share. Their messages follow the file's name: "rx.npy: it is empty"."""

import errno
import importlib
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType

MAX_RECORDED_SAMPLES = 2**28
"""The most samples in one file, over all antennas: 4 GB once loaded."""


class UnusableRecording(ValueError):
    """A fault that we have put in words, unlike a library's own error."""


def check_size(shape: Sequence[int]) -> None:
    if math.prod(shape) > MAX_RECORDED_SAMPLES:
        raise UnusableRecording(
            f"it is too large: {math.prod(shape):,} samples, and the limit is"
            f" {MAX_RECORDED_SAMPLES:,}"
        )


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Name the cause when a library chokes on a file: each has its own wide range of errors."""
    try:
        yield
    except (UnusableRecording, ImportError, MemoryError, PermissionError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno == errno.ENOMEM:
            raise MemoryError(str(error)) from error
        detail = str(error).partition("\n")[0][:200]
        raise UnusableRecording(
            f"it is truncated, damaged or not {kind} ({type(error).__name__}: {detail})"
        ) from error


def extra(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise ImportError(f"this format needs {name}: run pip install {name}") from None
