"""Every figure of the talk's Part II, from the shipped studies."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from sims._common.checks import whole
from sims._common.text import notify
from sims._data.stop import MAX_COUNT
from sims._report import plots
from sims._report.export import save_figure
from sims._run.run import run
from sims._study.study import Study
from sims._talk import graphs, reliability

_FEWEST_FRAMES = 10  # fewer may leave the reliability diagram with no small LLR


def draw_gallery(folder: Path, max_frames: int | None, **where_to_run: Any) -> list[str]:
    """Write the figures and return their names."""

    def study(name: str) -> Study:
        shipped = Study.shipped(name)
        notify(f"Study {name!r}")
        if max_frames is None:
            return shipped
        most = min(
            whole("max_frames", max_frames, _FEWEST_FRAMES, MAX_COUNT), shipped.stop["max_frames"]
        )
        return replace(shipped, stop={**shipped.stop, "max_frames": most})

    comparison = run(study("comparison"), folder, **where_to_run)
    components = run(study("components"), folder / "components", **where_to_run)
    save_figure(plots.draw(components, "ber"), folder / "components", json.dumps(components.record))
    others = {
        "reliability": reliability.draw(reliability.measure(study("reliability"))),
        "factor_graph": graphs.factor_graph(),
        "hidden_markov_model": graphs.hidden_markov_model(),
    }
    for name, figure in others.items():
        save_figure(figure, folder / name)
    return [*comparison.metrics, "components", *others]
