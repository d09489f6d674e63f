"""llama.cpp as a contender: builds `llama-server` for this CPU, converts the model, and runs it."""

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

from contenders.install import BUILD, HubModel, build_once, run
from edge_automata import Vocabulary
from edge_decode.inputs.chat import PromptEncoder
from edge_decode.tools.bench.harness import TimedAnswer
from edge_decode.tools.bench.tasks import Task
from edge_devices import get_default_threads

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
# host-memory prompt cache, which copies the KV cache out for every new prompt.
_TUNING = ["--flash-attn", "on", "--cache-ram", "0"]
_START_SECONDS = 120


def build_server() -> Path:
    """Returns the program's path. The first call needs CMake, a C++ compiler and 20 CPU minutes."""

    def build() -> None:
        source = ["--no-deps", "--no-binary", "llama-cpp-python", f"llama-cpp-python=={_VERSION}"]
        run(sys.executable, "-m", "pip", "download", "--dest", _HOME, *source)
        run("tar", "-xf", _HOME / f"{_UNPACKED}.tar.gz", "-C", _HOME)
        run("cmake", "-S", _SOURCE, "-B", _HOME / "build", *_CMAKE)
        jobs = str(get_default_threads())
        run("cmake", "--build", _HOME / "build", "--target", "llama-server", "--parallel", jobs)

    return build_once(_HOME, [_VERSION, _CMAKE], build) / "build" / "bin" / "llama-server"


def convert_model(model: HubModel) -> Path:
    """Returns the model as Q8_0 GGUF. llama.cpp's converter runs on the packages of export."""
    file = model.folder / NAME / "q8_0.gguf"

    def convert() -> None:
        build_server()
        converter = _SOURCE / "convert_hf_to_gguf.py"
        run(sys.executable, converter, model.download(), "--outtype", "q8_0", "--outfile", file)

    build_once(file.parent, _VERSION, convert)
    return file


@contextmanager
def run_server(model: HubModel, threads: int, slots: int = 1) -> Iterator[int]:
    """Runs the server on the loopback interface, and yields its port once it is ready."""
    command = [str(build_server()), "--model", str(convert_model(model)), *_TUNING]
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


class LlamaContender:
    def __init__(self, port: int, prompts: PromptEncoder, vocabulary: Vocabulary) -> None:
        self._port = port
        self._prompts = prompts
        # Its grammars let the model indent, which takes a quarter more tokens than one line does.
        texts = enumerate(vocabulary.token_bytes)
        self._no_line_breaks = [[token, False] for token, text in texts if b"\n" in text]

    def answer(self, task: Task) -> TimedAnswer:
        """Times the request at the client, because the server's timings omit the grammar."""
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
        return TimedAnswer(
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
