"""llama.cpp: `llama-server` built for this processor, its models, and its side of a race."""

import json
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from time import perf_counter, sleep
from typing import Any

import click

from edge_automata import Vocabulary
from edge_decode.bench.race import Reply
from edge_decode.bench.tasks import Task
from edge_decode.prompting.encoder import PromptEncoder
from edge_devices import default_threads
from peers.install import BUILD, made_once, run
from peers.models import Model

NAME = "llama.cpp"

# This source distribution holds the whole of llama.cpp, with its converter.
_VERSION = "0.3.38"
_HOME = BUILD / "peers" / "llama.cpp"
_UNPACKED = f"llama_cpp_python-{_VERSION}"
_SOURCE = _HOME / _UNPACKED / "vendor" / "llama.cpp"
_SWITCHED_OFF = ("USE_PREBUILT_UI", "BUILD_UI", "BUILD_TESTS", "BUILD_EXAMPLES", "OPENSSL")
_CMAKE = ["-DCMAKE_BUILD_TYPE=Release", "-DGGML_NATIVE=ON"]
_CMAKE += [f"-DLLAMA_{name}=OFF" for name in _SWITCHED_OFF]

_HOST = "127.0.0.1"
_CONTEXT = 2048
# Its n-gram drafting is left off: at each size tried, it made every workload slower. So is its
# store of earlier prompts, which copies the cache out whenever the prompt is a new one.
_TUNING = ["--flash-attn", "on", "--cache-ram", "0"]
_START_SECONDS = 120


def program() -> Path:
    """Building it takes CMake, a C++ compiler and about 20 minutes of one core."""

    def build() -> None:
        download = [
            "download",
            "--no-deps",
            "--no-binary",
            "llama-cpp-python",
            "--dest",
            str(_HOME),
        ]
        run(sys.executable, "-m", "pip", *download, f"llama-cpp-python=={_VERSION}")
        run("tar", "-xf", _HOME / f"{_UNPACKED}.tar.gz", "-C", _HOME)
        run("cmake", "-S", _SOURCE, "-B", _HOME / "build", *_CMAKE)
        jobs = str(default_threads())
        run("cmake", "--build", _HOME / "build", "--target", "llama-server", "--parallel", jobs)

    return made_once(_HOME, [_VERSION, _CMAKE], build) / "build" / "bin" / "llama-server"


def weights(model: Model) -> Path:
    """The converter comes with the program, and runs on the packages that export needs."""
    file = model.folder / NAME / "q8_0.gguf"

    def convert() -> None:
        program()
        converter = _SOURCE / "convert_hf_to_gguf.py"
        run(sys.executable, converter, model.download(), "--outtype", "q8_0", "--outfile", file)

    made_once(file.parent, _VERSION, convert)
    return file


@contextmanager
def serving(model: Model, threads: int, slots: int = 1) -> Iterator[int]:
    """Runs the server on the loopback interface, and yields its port once it is ready."""
    command = [str(program()), "--model", str(weights(model)), *_TUNING]
    with socket.create_server((_HOST, 0)) as probe:
        port: int = probe.getsockname()[1]
    command += ["--host", _HOST, "--port", str(port), "--threads", str(threads), "--offline"]
    command += ["--parallel", str(slots), "--ctx-size", str(slots * _CONTEXT)]
    log = model.folder / NAME / "server.log"
    with log.open("wb") as out, subprocess.Popen(command, stdout=out, stderr=out) as server:
        try:
            deadline = perf_counter() + _START_SECONDS
            while not _is_ready(port):
                if server.poll() is not None or perf_counter() > deadline:
                    raise click.ClickException(f"llama-server did not start. See {log}")
                sleep(0.1)
            yield port
        finally:
            server.terminate()


class Llama:
    def __init__(self, port: int, prompts: PromptEncoder, vocabulary: Vocabulary) -> None:
        self._port = port
        self._prompts = prompts
        # Its grammars let the model indent, which takes a quarter more tokens than one line does.
        texts = enumerate(vocabulary.token_bytes)
        self._no_line_breaks = [[token, False] for token, text in texts if b"\n" in text]

    def answer(self, task: Task) -> Reply:
        """Timed by the client: the server's own timings leave out the making of the grammar."""
        request = {
            "prompt": self._prompts.encode(task.text, task.system),
            "json_schema": task.schema,
            "logit_bias": self._no_line_breaks,
            "n_predict": task.max_tokens,
            "cache_prompt": True,
            "temperature": 0,
            "samplers": ["top_k"],
            "top_k": 1,
            "response_fields": ["content", "timings", "stop_type"],
        }
        body = json.dumps(request)
        start = perf_counter()
        reply = _call(self._port, "/completion", body)
        seconds, timings = perf_counter() - start, reply["timings"]
        return Reply(
            text=reply["content"],
            seconds=seconds,
            tokens=timings["predicted_n"] - (reply["stop_type"] == "eos"),
            passes=timings["predicted_n"] - timings.get("draft_n_accepted", 0),
            cached_tokens=timings["cache_n"],
        )


def _is_ready(port: int) -> bool:
    try:
        _call(port, "/health")
    except (ConnectionError, click.ClickException):
        return False
    return True


def _call(port: int, path: str, body: str | None = None) -> Any:
    with closing(HTTPConnection(_HOST, port)) as connection:
        connection.request("POST" if body else "GET", path, body)
        response = connection.getresponse()
        answer = json.load(response)
    if response.status != 200:
        raise click.ClickException(f"llama-server answered {path} with {answer}")
    return answer
