"""Study files: reading one, and finding those that come with the package."""

import re
import tomllib
from pathlib import Path
from typing import Any

from sims._common.checks import check_choice

MAX_FILE_BYTES = 10**6
_QUOTED_CHARACTERS = 80
_SHIPPED = Path(__file__).parents[1] / "studies"


def read(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise ValueError(f"a study file may hold at most {MAX_FILE_BYTES:,} bytes")
    try:
        text = content.decode("utf-8-sig")
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        # Quoting the line shows what an editor hides, such as a non-breaking space.
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1 if place else -1]
        raise ValueError(f"{error}: {line.strip()[:_QUOTED_CHARACTERS]!a}") from None
    except UnicodeDecodeError:
        raise ValueError("a study file must be text saved as UTF-8") from None
    except RecursionError:
        raise ValueError("its values are nested too deeply") from None


def shipped_names() -> list[str]:
    return sorted(file.stem for file in _SHIPPED.glob("*.toml"))


def shipped_path(name: str) -> Path:
    check_choice("study", name, shipped_names())
    return _SHIPPED / f"{name}.toml"


def shipped_summary(name: str) -> str:
    """The comment on the file's first line."""
    return shipped_path(name).read_text(encoding="utf-8").splitlines()[0].lstrip("# ")
