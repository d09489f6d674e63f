"""The `edge-decode` command.

Each command imports the library only when it runs, so that `--help` and usage errors are instant.
"""

import sys


def _report(
    kind: type[BaseException], error: BaseException, traceback: "TracebackType | None"
) -> None:
    """Ctrl-C is no bug. Until `main` runs, as click is imported, only this hook can catch it."""
    if not issubclass(kind, KeyboardInterrupt):
        _report_bug(kind, error, traceback)


_report_bug, sys.excepthook = sys.excepthook, _report

from types import TracebackType  # noqa: E402

from edge_decode.cli.group import main  # noqa: E402

__all__ = ["main"]
