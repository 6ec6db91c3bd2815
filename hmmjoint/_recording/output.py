"""Write results so that a failed run leaves the files of an earlier one as they were."""

import dataclasses
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from hmmjoint._learning.parameters import USERS
from hmmjoint._model.posterior import Posterior

FORMAT_VERSION = 1
RESULT_SUFFIXES = (".npz", ".mat")
MAX_MAT_SAMPLES = 2**27 - 2**10
"""MATLAB reads a v5 variable of under 2 GB, and the channel takes 16 bytes a sample."""


def check_target(option: str, path: Path, suffixes: Collection[str], source: Path) -> None:
    """Find what would stop the writing before the work is done."""
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"{option} must end in one of {' '.join(suffixes)}, got {path}")
    if not path.parent.is_dir():
        raise ValueError(f"{option}: there is no folder {path.parent}")
    if path.is_dir():
        raise ValueError(f"{option}: {path} is a folder")
    if path.exists() and path.samefile(source):
        raise ValueError(f"{option} would overwrite the recording, {source}")


def check_room(path: Path, n_samples: int) -> None:
    if path.suffix.lower() == ".mat" and n_samples > MAX_MAT_SAMPLES:
        raise ValueError(f"a .mat result holds at most {MAX_MAT_SAMPLES:,} samples: write .npz")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that takes `path`'s place if the block succeeds."""
    target = path.resolve()
    with tempfile.TemporaryDirectory(prefix=".hmmjoint-", dir=target.parent) as folder:
        draft = Path(folder, f"draft{path.suffix.lower()}")
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def write_result(path: Path, posterior: Posterior, link_text: str) -> None:
    names = ["bits", *(field.name for field in dataclasses.fields(posterior))]
    fields = {name: getattr(posterior, name) for name in names}
    for name, user in zip(USERS[2:], fields.pop("others") or (), strict=False):
        fields |= {f"{name}_{key}": value for key, value in vars(user).items()}
    result: dict[str, Any] = {name: value for name, value in fields.items() if value is not None}
    result |= {"link": link_text, "format_version": FORMAT_VERSION}
    if path.suffix == ".mat":
        from scipy.io import savemat

        savemat(path, result)
    else:
        np.savez(path, **result)
