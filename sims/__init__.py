"""Monte Carlo studies of receivers: paired, resumable, on one core or a Dask cluster.

Examples
--------
>>> import sims
>>> study = sims.Study(
...     link={"snr_db": [0, 10], "sir_db": 3, "correlation": 0.99, "antennas": 2},
...     receivers={"bp": {"kind": "bp"}},
...     stop={"relative_error": 0, "max_frames": 100},
... )
>>> [row["bits"] for row in sims.run(study, workers=1, progress=False).rows]
[15000, 15000]
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sims._report.results import Results, load
    from sims._run.run import Interrupted, run
    from sims._study.study import Study

__all__ = ["Interrupted", "Results", "Study", "load", "run"]

_HOMES = {
    "Interrupted": "_run.run",
    "Results": "_report.results",
    "Study": "_study.study",
    "load": "_report.results",
    "run": "_run.run",
}


def __getattr__(name: str) -> Any:
    # Importing on first use keeps Numba and SciPy out of `python -m sims --help`.
    if name not in _HOMES:
        raise AttributeError(f"module 'sims' has no attribute {name!r}")
    return getattr(import_module(f"sims.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
