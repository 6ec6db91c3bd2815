"""The study files that come with the package."""

from pathlib import Path

from sims._checks import check_choice

_FOLDER = Path(__file__).with_name("studies")


def names() -> list[str]:
    return sorted(file.stem for file in _FOLDER.glob("*.toml"))


def path(name: str) -> Path:
    check_choice("study", name, names())
    return _FOLDER / f"{name}.toml"


def summary(name: str) -> str:
    """The comment on the file's first line."""
    return path(name).read_text(encoding="utf-8").splitlines()[0].lstrip("# ")
