"""Calls a function in a subprocess, because a wrong wheel or driver can crash or hang Python."""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from typing import TypeVar

_Result = TypeVar("_Result")

# sys.path is set before any import, so that the child finds exactly the packages that we do.
_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as child; child.serve()"


class IsolatedCallError(Exception):
    """The subprocess gave no result. The message has no subject: "was killed by SIGSEGV"."""


def run_isolated(call: Callable[[], _Result], seconds: float) -> _Result:
    """Returns `call()`, computed in a new process within `seconds`. Raises IsolatedCallError.

    Both `call` and its result must be picklable.
    """
    command = [sys.executable, "-B", "-c", _PROGRAM, *sys.path]
    try:
        done = subprocess.run(
            command, input=pickle.dumps(call), capture_output=True, timeout=seconds
        )
    except subprocess.TimeoutExpired:
        raise IsolatedCallError(f"did not finish in {seconds:g} s") from None
    if done.returncode < 0:
        raise IsolatedCallError(f"was killed by {signal.Signals(-done.returncode).name}")
    if done.returncode or not done.stdout:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise IsolatedCallError(f"failed ({last_line or f'exit status {done.returncode}'})")
    result: _Result = pickle.loads(done.stdout)
    return result


def serve() -> None:
    """Runs the call in the child. Anything printed goes to stderr, since stdout has the result."""
    with os.fdopen(os.dup(1), "wb") as results:
        os.dup2(2, 1)
        pickle.dump(pickle.load(sys.stdin.buffer)(), results)
