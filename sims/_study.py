"""A study: its links, receivers and stopping rule, from Python or from a TOML file."""

import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import hmmjoint as hj
from sims import _shipped
from sims._checks import check_table, within
from sims._design import design
from sims._sweep import Table

MAX_FILE_BYTES = 10**6
_QUOTED_CHARACTERS = 80
_KEYS = ("seed", "n_symbols", "link", "code", "receivers", "stop", "report")


@dataclass(frozen=True, kw_only=True)
class Study:
    """Receivers to compare over a grid of links. A list sweeps its key.

    The arguments are the tables of a study file, which docs/studies.md describes.

    Parameters
    ----------
    link : dict or hmmjoint.Link
    receivers : dict
        By name: a table, or any callable `(received, link)` that returns LLRs or a Posterior.
    seed : int
    n_symbols : int
        200 by default. A code sets its own.
    code : dict or hmmjoint.LDPC, optional
    stop, report : dict, optional
    folder : path
        Where plug-ins and files named by the study are looked for.

    Examples
    --------
    >>> Study(link={"snr_dB": 10}, receivers={"bp": {"kind": "bp"}})
    Traceback (most recent call last):
    ValueError: link: unknown key 'snr_dB'; did you mean 'snr_db'?
    """

    link: Mapping[str, Any] | hj.Link
    receivers: Mapping[str, Any]
    seed: Any = 0
    n_symbols: Any = None
    code: Any = None
    stop: Mapping[str, Any] = field(default_factory=dict)
    report: Mapping[str, Any] = field(default_factory=dict)
    folder: str | os.PathLike[str] = field(default_factory=Path.cwd)

    def __post_init__(self) -> None:
        design(self)

    @classmethod
    def from_toml(cls, path: str | os.PathLike[str]) -> "Study":
        path = Path(path)
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        with within(str(path)):
            table = _parse(content)
            check_table(table, _KEYS)
            for key in ("link", "receivers"):
                if key not in table:
                    raise ValueError(f"there is no [{key}] table")
            return cls(**table, folder=path.absolute().parent)

    @classmethod
    def shipped(cls, name: str) -> "Study":
        """One of the studies that `python -m sims studies` lists."""
        return cls.from_toml(_shipped.path(name))


def _parse(content: bytes) -> Table:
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
