"""The `edge-decode` command. Each subcommand in `commands` parses, calls the library and prints.

`--help` and usage errors must be instant. So a subcommand imports the library only when it runs,
and likewise `answers`, `loader` and `stdio`, which import the library themselves.
"""

import sys


def _hide_ctrl_c(
    kind: type[BaseException], error: BaseException, traceback: "TracebackType | None"
) -> None:
    """Prints no traceback for a Ctrl-C that comes during the imports below, before `main` runs."""
    if not issubclass(kind, KeyboardInterrupt):
        _previous_hook(kind, error, traceback)


_previous_hook, sys.excepthook = sys.excepthook, _hide_ctrl_c

from types import TracebackType  # noqa: E402

from edge_decode.cli.group import main  # noqa: E402

__all__ = ["main"]
