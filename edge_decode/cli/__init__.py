"""The `edge-decode` command.

Each command imports the library only when it runs, so that `--help` and usage errors are instant.
"""

from edge_decode.cli.group import main

__all__ = ["main"]
