"""What a run returns. Matplotlib is imported only when something is drawn."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sims._data.store import FILE_NAME, Store
from sims._report import tables
from sims._report.summary import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Results(Summary):
    """What `run` and `load` return. It prints as a short summary, and a notebook shows a table.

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

    def plot(
        self,
        metric: str | None = None,
        x: str | None = None,
        *,
        ax: "Axes | Iterable[Axes] | None" = None,
        **where: Any,
    ) -> "Figure":
        """Draw a metric, with a curve for each receiver and a panel for other swept keys.

        Parameters
        ----------
        metric : str, optional
            By default the study's main one.
        x : str, optional
            The swept key along the horizontal axis.
        ax : matplotlib Axes, or one for each panel, optional
            Draw there, not in a new figure. A single one takes the curves of all the panels.
        **where
            Select rows, as in `plot("channel_mse", sir_db=3, receiver=["bp", "linear"])`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from matplotlib import pyplot

        from sims._report import plots

        if ax is None:
            return plots.draw(self, self._metric(metric), x, where, new_figure=pyplot.figure)
        return plots.draw_on(ax, self, self._metric(metric), x, where)

    def tables(self) -> str:
        """The whole report, as in report.txt: every row, paired difference and required SNR."""
        return tables.whole_text(self)

    def export(self, folder: str | os.PathLike[str]) -> None:
        """Write the tables as text, CSV and .mat, and the figures as PNG and PDF.

        Parameters
        ----------
        folder : path
            It is made if need be. Files of an earlier report there are replaced.
        """
        from sims._report.export import export

        export(self, Path(folder))

    def __str__(self) -> str:
        return tables.brief_text(self)

    def _repr_html_(self) -> str:
        return tables.as_html(self)

    def __repr__(self) -> str:
        state = "" if self.complete else ", unfinished"
        return f"<Results of {', '.join(self._names)} at {len(self._by_point)} points{state}>"


def load(folder: str | os.PathLike[str]) -> Results:
    """Read the results of the last run in a folder, even if it is unfinished or still going.

    Parameters
    ----------
    folder : path
        The `out` of a run, by this release or an earlier one. Nothing in it is changed.

    Returns
    -------
    Results
    """
    if not Path(folder, FILE_NAME).is_file():
        raise FileNotFoundError(f"there are no results in {folder}: it has no {FILE_NAME}")
    store = Store(Path(folder))
    return Results(store.latest_plan(), store)
