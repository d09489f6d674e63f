"""`edge-decode serve` as a contender: starts it on the loopback interface, and sends requests."""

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

from edge_decode.server.middleware import KEY_VARIABLE
from edge_decode.tools.bench.harness import TimedAnswer
from edge_decode.tools.bench.tasks import Json, Task

CHAT_ROUTE = "/v1/chat/completions"


@contextmanager
def run_server(bundle: Path, threads: int) -> Iterator[int]:
    """Runs the server, and yields its port once it is ready."""
    command = [str(Path(sys.executable).with_name("edge-decode")), "serve", str(bundle)]
    command += ["--port", "0", "--device", "cpu", "--threads", str(threads)]
    env = {name: value for name, value in os.environ.items() if name != KEY_VARIABLE}
    with NamedTemporaryFile() as log, subprocess.Popen(command, stderr=log, env=env) as server:
        try:
            while not (address := re.search(r":(\d+)/v1", output := Path(log.name).read_text())):
                if server.poll() is not None:
                    raise click.ClickException(f"the server did not start: {output}")
                sleep(0.1)
            yield int(address[1])
        finally:
            server.terminate()


def send(port: int, path: str, request: Json | None = None) -> HTTPConnection:
    connection = HTTPConnection("127.0.0.1", port)
    method, body = ("POST", json.dumps(request).encode()) if request else ("GET", None)
    connection.request(method, path, body, {"Content-Type": "application/json"})
    return connection


def call(port: int, path: str, request: Json | None = None) -> tuple[int, str]:
    with closing(send(port, path, request)) as connection:
        response = connection.getresponse()
        return response.status, response.read().decode()


def make_chat_request(text: str, **options: object) -> Json:
    return {"messages": [{"role": "user", "content": text}], **options}


@dataclass(frozen=True)
class ServerContender:
    port: int

    def answer(self, task: Task) -> TimedAnswer:
        """Times the request at the client, with a new connection each time."""
        options = {"json_schema": task.schema, "max_tokens": task.max_tokens, "temperature": 0}
        request = make_chat_request(task.text, **options)
        request["messages"].insert(0, {"role": "system", "content": task.system})
        start = perf_counter()
        status, body = call(self.port, CHAT_ROUTE, request)
        reply = json.loads(body)
        seconds = perf_counter() - start
        if status != 200:
            raise click.ClickException(f"the server answered with {body}")
        usage, message = reply["usage"], reply["choices"][0]["message"]
        return TimedAnswer(
            text=message["content"] or "",
            seconds=seconds,
            tokens=usage["completion_tokens"],
            passes=0,  # the API does not report them
            cached_tokens=usage["prompt_tokens_details"]["cached_tokens"],
            declined=bool(message.get("refusal")),
        )
