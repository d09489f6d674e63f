"""`edge-decode serve` on loopback, and its side of a race."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from tempfile import NamedTemporaryFile
from time import perf_counter, sleep

import click

from edge_decode.bench.race import Reply
from edge_decode.bench.tasks import Json, Task
from edge_decode.server.access import KEY_VARIABLE

CHAT = "/v1/chat/completions"


@contextmanager
def running(bundle: Path, threads: int) -> Iterator[int]:
    """Yields the port, once the server is ready."""
    command = [str(Path(sys.executable).with_name("edge-decode")), "serve", str(bundle)]
    command += ["--port", "0", "--device", "cpu", "--threads", str(threads)]
    keyless = {name: value for name, value in os.environ.items() if name != KEY_VARIABLE}
    with NamedTemporaryFile() as log, subprocess.Popen(command, stderr=log, env=keyless) as server:
        try:
            while not (address := re.search(r":(\d+)/v1", said := Path(log.name).read_text())):
                if server.poll() is not None:
                    raise click.ClickException(f"the server did not start: {said}")
                sleep(0.1)
            yield int(address[1])
        finally:
            server.terminate()


def sent(port: int, path: str, request: Json | None = None) -> HTTPConnection:
    connection = HTTPConnection("127.0.0.1", port)
    method, body = ("POST", json.dumps(request).encode()) if request else ("GET", None)
    connection.request(method, path, body, {"Content-Type": "application/json"})
    return connection


def call(port: int, path: str, request: Json | None = None) -> tuple[int, str]:
    with closing(sent(port, path, request)) as connection:
        response = connection.getresponse()
        return response.status, response.read().decode()


def chat(text: str, **options: object) -> Json:
    return {"messages": [{"role": "user", "content": text}], **options}


@dataclass(frozen=True)
class Served:
    port: int

    def answer(self, task: Task) -> Reply:
        """Timed by the client, with a new connection each time."""
        request = chat(
            task.text, json_schema=task.schema, max_tokens=task.max_tokens, temperature=0
        )
        request["messages"].insert(0, {"role": "system", "content": task.system})
        start = perf_counter()
        status, body = call(self.port, CHAT, request)
        reply = json.loads(body)
        seconds = perf_counter() - start
        if status != 200:
            raise click.ClickException(f"the server answered with {body}")
        usage = reply["usage"]
        return Reply(
            text=reply["choices"][0]["message"]["content"],
            seconds=seconds,
            tokens=usage["completion_tokens"],
            passes=0,  # which the API does not tell
            cached_tokens=usage["prompt_tokens_details"]["cached_tokens"],
        )
