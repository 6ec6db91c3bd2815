"""The packages' folders stay small enough to take in at a glance."""

from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MAX_MODULES = 15


@pytest.mark.parametrize("package", ["hmmjoint", "sims", "entropy"])
def test_no_folder_holds_too_many_modules(package):
    modules = (path for path in (ROOT / package).rglob("*.py") if path.name != "__init__.py")
    ((folder, count),) = Counter(path.parent for path in modules).most_common(1)
    assert count <= MAX_MODULES, folder
