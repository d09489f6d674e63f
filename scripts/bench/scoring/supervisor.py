"""Runs an engine in a process of its own, so that a crash or a hang costs one schema."""

import json
import os
import select
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from scoring.peers import python_with
from scoring.results import Result


class Supervisor:
    def __init__(
        self, engine: str, tokenizer: str, timeout: float, worker: str = "scoring.worker"
    ) -> None:
        self._command = [str(python_with(engine)), "-m", worker, engine, tokenizer]
        self._timeout = timeout
        self._worker: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> "Supervisor":
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def score(self, *job: Any) -> Result:
        worker = self._worker or self._start()
        assert worker.stdin and worker.stdout
        started = time.perf_counter()
        with suppress(BrokenPipeError):
            worker.stdin.write(json.dumps(job).encode() + b"\n")
            worker.stdin.flush()
        if not select.select([worker.stdout], [], [], self._timeout)[0]:
            self._stop()
            result = {"outcome": "timeout"}
        elif line := worker.stdout.readline():
            result = json.loads(line)
        else:
            result = {"outcome": "crash", "reason": f"exit status {worker.wait()}"}
            self._stop()
        return {**result, "seconds": round(time.perf_counter() - started, 3)}

    def _start(self) -> subprocess.Popen[bytes]:
        self._worker = worker = subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=Path(__file__).parents[1],
            env={**os.environ, "ORT_DISABLE_TELEMETRY": "1", "TOKENIZERS_PARALLELISM": "false"},
        )
        assert worker.stdout
        if not worker.stdout.readline():
            raise click.ClickException("the engine did not start; its reason is above")
        return worker

    def _stop(self) -> None:
        if self._worker:
            self._worker.kill()
            self._worker.communicate()
            self._worker = None
