"""A Python process that answers each line of JSON with another."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import click


@dataclass(frozen=True)
class Worker:
    process: "subprocess.Popen[str]"

    def ask(self, **request: object) -> Any:
        assert self.process.stdin and self.process.stdout
        print(json.dumps(request), file=self.process.stdin, flush=True)
        if answer := self.process.stdout.readline():
            return json.loads(answer)
        raise click.ClickException(f"{self.process.args!r} stopped; its reason is above")


@contextmanager
def started(*command: object) -> Iterator[Worker]:
    """The process ends when its input does."""
    pipe = subprocess.PIPE
    with subprocess.Popen(list(map(str, command)), stdin=pipe, stdout=pipe, text=True) as process:
        yield Worker(process)
