"""Ending a command from a signal's handler, without a traceback.

An exception lets the command tidy up, but a native extension that is being imported may print it,
turn it into an ImportError or abort. There the process ends at once, which no update is harmed by.
"""

import os
import sys
from traceback import walk_stack
from types import FrameType
from typing import NoReturn


def is_importing(frame: FrameType | None) -> bool:
    """`frame` is the one that a handler is given."""
    stack = walk_stack(frame) if frame else ()
    return any(it.f_code.co_filename.startswith("<frozen importlib.") for it, _ in stack)


def exit_quietly(_: int, frame: FrameType | None) -> NoReturn:
    """A handler that ends the process with status 0."""
    if is_importing(frame):
        os._exit(0)
    sys.exit(0)
