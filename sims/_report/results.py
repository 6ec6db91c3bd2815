"""What a run returns. Matplotlib is imported only when something is drawn."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sims._data.store import FILE_NAME, Store
from sims._report.summary import Summary
from sims._report.tables import report

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Results(Summary):
    """What `run` and `load` return.

    Attributes
    ----------
    rows : list of dict
        One per point and receiver, as in results.csv; `pandas.DataFrame(rows)` takes them.
    complete : bool
        Whether every row has met its stopping rule.
    report
        The study's `[report]` settings.
    record : dict
        The study, and the versions that ran it.
    """

    def plot(self, metric: str | None = None, x: str | None = None, **where: Any) -> "Figure":
        """A metric against `x`, with a panel for each value of the link's other swept keys.

        Keywords select rows, as in `plot("channel_mse", sir_db=3, receiver=["bp", "linear"])`.
        """
        from matplotlib import pyplot

        from sims._report.plots import draw

        return draw(self, self._metric(metric), x, where, new_figure=pyplot.figure)

    def export(self, folder: str | os.PathLike[str]) -> None:
        """Write the tables as CSV and .mat, and the figures as PNG and PDF."""
        from sims._report.export import export

        export(self, Path(folder))

    def __str__(self) -> str:
        return report(self)

    def __repr__(self) -> str:
        state = "" if self.complete else ", unfinished"
        return f"<Results of {', '.join(self._names)} at {len(self._by_point)} points{state}>"


def load(folder: str | os.PathLike[str]) -> Results:
    """The results of the last run in a folder, even if it is unfinished or still going."""
    if not Path(folder, FILE_NAME).is_file():
        raise FileNotFoundError(f"there are no results in {folder}: it has no {FILE_NAME}")
    store = Store(Path(folder))
    return Results(store.latest_plan(), store)
