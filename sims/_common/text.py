"""Names and notices, as people read them."""

import re
import sys
import textwrap
from collections.abc import Iterable
from typing import Any

_LIST_WIDTH = 100


def label(receiver: str, options: dict[str, Any]) -> str:
    """
    >>> label("bp", {"components": 4})
    'bp (components = 4)'
    """
    return f"{receiver} ({describe(options)})" if options else receiver


def listed(names: Iterable[str]) -> str:
    """Quoted, and cut short if they are many.

    >>> listed(["bp", "linear"])
    "'bp', 'linear'"
    """
    return textwrap.shorten(", ".join(map(repr, names)), _LIST_WIDTH, placeholder=" ...")


def printable(text: str) -> str:
    r"""With control characters spelled out, so that a name cannot steer a terminal.

    >>> print(printable("a\x1b[2J"))
    a\x1b[2J
    """
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], text)


def describe(settings: dict[str, Any]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in settings.items())


def notify(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
