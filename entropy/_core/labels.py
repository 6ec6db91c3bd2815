"""The one rule by which labelled rows and columns are matched, in files, DataFrames and graphs.

Labels are a list. An axis without labels is a `range`: it counts 0, 1, ..., and is matched by
position unless the other side's labels are those numbers. A dict's keys have no position.
"""

import re
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

Labels = Collection[Hashable]

MAX_SHOWN = 12


def labels_of(table: Any, axis: int = 0) -> Labels | None:
    """The labels along an axis of a DataFrame, a Series or a dict. Other things have none."""
    if isinstance(table, Mapping):
        return table.keys()
    if not hasattr(table, "axes"):
        return None
    index = table.axes[axis]
    is_default = (getattr(index, "start", None), getattr(index, "step", None)) == (0, 1)
    return range(len(index)) if is_default else list(index)


def is_data_frame(table: Any) -> bool:
    """Whether `table` has labels on two axes, as a matrix read from a file has too."""
    return len(getattr(table, "axes", ())) == 2


def positions(labels: Labels | None, wanted: Labels, sides: tuple[str, str]) -> list[int]:
    """Where each of `wanted` stands among `labels`. `sides` names the two in an error."""
    in_order = list(range(len(wanted)))
    if labels is None or list(labels) == list(wanted):
        return in_order
    found = {key(label): place for place, label in enumerate(labels)}
    keys = [key(label) for label in wanted]
    if len(labels) == len(found) == len(keys) and found.keys() == set(keys):
        return [found[each] for each in keys]
    both = labels, wanted
    ordered = all(isinstance(side, Sequence) for side in both)
    if ordered and len(labels) == len(wanted) and any(isinstance(side, range) for side in both):
        return in_order
    raise mismatch(labels, wanted, sides)


def united(
    first: Labels, second: Labels, sides: tuple[str, str]
) -> tuple[int, list[int], list[int]]:
    """The size of an alphabet for two sets of symbols, and where each set's symbols stand in it.

    One set may lack some of the other's symbols, unless neither has labels.
    """
    larger = max(first, second, key=len)
    places = {key(label): place for place, label in enumerate(larger)}
    mine, theirs = ([places.get(key(label), -1) for label in side] for side in (first, second))
    is_labelled = not (isinstance(first, range) and isinstance(second, range))
    if is_labelled and len(places) == len(larger) and -1 not in mine + theirs:
        return len(larger), mine, theirs
    return len(second), positions(second, first, sides[::-1]), list(range(len(second)))


def key(label: Hashable) -> Hashable:
    """What is compared: a file's "+1" is the number 1, and the history (0, 1) is "01"."""
    text = "".join(map(str, label)) if isinstance(label, tuple) else str(label).strip()
    return float(text) if re.fullmatch(r"[+-]?\d+(\.\d*)?", text) else text


def mismatch(labels: Labels, wanted: Labels, sides: tuple[str, str]) -> ValueError:
    return ValueError(
        f"labels do not match: {sides[0]} are {shown(labels)}, but {sides[1]} are {shown(wanted)}"
    )


def shown(labels: Labels) -> str:
    listed = [repr(label) for label in labels]
    return f"[{', '.join(listed[:MAX_SHOWN] + ['...'] * (len(listed) > MAX_SHOWN))}]"
