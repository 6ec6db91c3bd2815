"""The files that plug-ins read: those in `depends_on`, and any that an option names."""

from collections.abc import Iterable
from pathlib import Path

from sims._common.digests import file_digest


class Dependencies:
    """Their digests as the run starts, which is what its counts are filed under."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._stamps = {path: _stamp(path) for path in paths}
        self.digests = {path: file_digest(path) for path in self._stamps}

    def check_unchanged(self) -> None:
        """Call before storing scores, since a worker may have read the file at any time."""
        for path, before in self._stamps.items():
            now = _stamp(path)
            if now != before and file_digest(path) != self.digests[path]:
                raise ValueError(
                    f"{path} changed during the run, and a plug-in names it. Run again to use it as"
                    " it is now; or if the plug-in writes it, don't name it in an option"
                )
            self._stamps[path] = now


def _stamp(path: Path) -> list[tuple[int, int]]:
    """Far cheaper than a digest. A folder's own time changes when an entry comes or goes."""
    stats = [entry.stat() for entry in (path, *path.rglob("*"))]
    return [(stat.st_mtime_ns, stat.st_size) for stat in stats]
