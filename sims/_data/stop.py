"""When a receiver has run long enough at a point."""

import math
from dataclasses import dataclass

from sims._common.checks import number, whole
from sims._data.metrics import Tally, is_error_rate

MAX_COUNT = 10**12


@dataclass(frozen=True, kw_only=True)
class Stop:
    """The `[stop]` table: stop at whichever limit is reached first, once past `min_frames`."""

    relative_error: float = 0.1
    max_frames: int = 100_000
    max_errors: int | None = None
    min_frames: int = 0
    metric: str = "ber"
    together: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.together, bool):
            raise TypeError(f"together must be true or false, got {self.together!r}")
        plain = {
            "relative_error": number("relative_error", self.relative_error, 0, 1),
            "max_frames": whole("max_frames", self.max_frames, 1, MAX_COUNT),
            "min_frames": whole("min_frames", self.min_frames, 0, int(self.max_frames)),
        }
        if self.max_errors is not None:
            plain["max_errors"] = whole("max_errors", self.max_errors, 1, MAX_COUNT)
        vars(self).update(plain)

    def metric_for(self, tally: Tally) -> str:
        """The metric that a receiver stops on, of those that it gives."""
        return next((m for m in (self.metric, "ber", "rate") if tally.gives(m)), self.metric)

    def frames_needed(self, tally: Tally) -> dict[str, float]:
        """The frames at which each limit would be reached, were the tally to grow as it has."""
        metric = self.metric_for(tally)
        needed: dict[str, float] = {}
        if self.relative_error and tally.frames:
            shortfall = tally.estimate(metric).relative_error / self.relative_error
            needed["precision"] = tally.frames * shortfall * shortfall
        if self.max_errors:
            errors = tally.effective_errors(metric if is_error_rate(metric) else "ber")
            needed["errors"] = tally.frames * self.max_errors / errors if errors else math.inf
        needed["frames"] = self.max_frames
        return {limit: max(frames, self.min_frames) for limit, frames in needed.items()}
