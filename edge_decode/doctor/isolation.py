"""Calls a function in a process of its own: a wrong wheel or driver can crash or hang one."""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from typing import TypeVar

_Result = TypeVar("_Result")

# The path is set before any import, so that the child finds just the packages that we do.
_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as child; child.serve()"


class Crashed(Exception):
    """How the process ended, as a predicate: "was killed by SIGSEGV"."""


def isolated(call: Callable[[], _Result], seconds: float) -> _Result:
    """`call` and its result must be picklable. Raises Crashed."""
    command = [sys.executable, "-B", "-c", _PROGRAM, *sys.path]
    try:
        done = subprocess.run(
            command, input=pickle.dumps(call), capture_output=True, timeout=seconds
        )
    except subprocess.TimeoutExpired:
        raise Crashed(f"did not finish in {seconds:g} s") from None
    if done.returncode < 0:
        raise Crashed(f"was killed by {signal.Signals(-done.returncode).name}")
    if done.returncode or not done.stdout:
        last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise Crashed(f"failed ({last_words or f'exit status {done.returncode}'})")
    result: _Result = pickle.loads(done.stdout)
    return result


def serve() -> None:
    """The child's side. Whatever a library prints goes to stderr, clear of the result."""
    with os.fdopen(os.dup(1), "wb") as results:
        os.dup2(2, 1)
        pickle.dump(pickle.load(sys.stdin.buffer)(), results)
