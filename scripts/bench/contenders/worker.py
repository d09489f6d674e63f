"""Worker processes that answer each line of JSON on stdin with one on stdout.

Workers run in the peers' own environments, so this module uses only the standard library.
"""

import json
import os
import select
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

_SCRIPTS = str(Path(__file__).resolve().parents[1])


class WorkerError(Exception):
    """A worker exited before it answered."""


class Worker:
    """Runs `python -m module`. It starts at the first request, and again after a failure."""

    def __init__(
        self, python: Path | str, module: str, *arguments: object, timeout: float | None = None
    ) -> None:
        self._command = [str(python), "-m", module, *map(str, arguments)]
        self._timeout = timeout
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> subprocess.Popen[bytes]:
        """Returns the process once it is ready, and starts it if it is not running."""
        if self._process is None:
            path = os.pathsep.join(filter(None, [_SCRIPTS, os.environ.get("PYTHONPATH")]))
            pipe, env = subprocess.PIPE, os.environ | {"PYTHONPATH": path}
            self._process = subprocess.Popen(self._command, stdin=pipe, stdout=pipe, env=env)
            assert self._process.stdout
            if not self._process.stdout.readline():
                sys.exit(f"{' '.join(self._command)} did not start. Its reason is above.")
        return self._process

    @property
    def pid(self) -> int:
        return self.start().pid

    def ask(self, **request: object) -> Any:
        """Returns the answer to one request. Raises TimeoutError or WorkerError."""
        process = self.start()
        assert process.stdin and process.stdout
        with suppress(BrokenPipeError):
            process.stdin.write(json.dumps(request).encode() + b"\n")
            process.stdin.flush()
        if not select.select([process.stdout], [], [], self._timeout)[0]:
            self.stop()
            raise TimeoutError
        if line := process.stdout.readline():
            return json.loads(line)
        status = process.wait()
        self.stop()
        raise WorkerError(f"exit status {status}")

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None


def serve(set_up: Callable[[], Callable[..., object]]) -> None:
    """The main loop of a worker. `set_up` returns the function that answers each request."""
    # Whatever an engine prints is sent to stderr, so that it cannot be mistaken for an answer.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    answer = set_up()
    print("ready", file=answers, flush=True)
    for line in sys.stdin:
        print(json.dumps(answer(**json.loads(line))), file=answers, flush=True)
