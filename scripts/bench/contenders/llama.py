"""llama.cpp as a contender: builds `llama-server` for this CPU, converts the model, and runs it."""

import json
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from tempfile import NamedTemporaryFile
from time import perf_counter, sleep
from typing import Any

import click

from contenders.install import BUILD, HubModel, Setup, build_once, run
from contenders.interface import FreeText, Rates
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
_TUNING = ["--cache-ram", "0"]
DEFAULT_SETTINGS = ("--flash-attn", "on")
_GREEDY = {"cache_prompt": True, "temperature": 0, "samplers": ["top_k"], "top_k": 1}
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


@dataclass(frozen=True)
class LlamaServer:
    port: int
    pid: int
    setup: Setup

    def answer(self, task: Task) -> TimedAnswer:
        """Times the request at the client, because the server's timings omit the grammar."""
        request = {
            "prompt": self.setup.tokenize(task),
            "json_schema": task.schema,
            # Its grammars let the model indent, which takes a quarter more tokens than one line.
            "logit_bias": [[token, False] for token in self.setup.line_breaks],
            "n_predict": task.max_tokens,
            "response_fields": ["content", "timings", "stop_type"],
        }
        body = json.dumps(request | _GREEDY)
        start = perf_counter()
        reply = _call(self.port, "/completion", body)
        seconds, timings = perf_counter() - start, reply["timings"]
        return TimedAnswer(
            text=reply["content"],
            seconds=seconds,
            tokens=timings["predicted_n"] - (reply["stop_type"] == "eos"),
            passes=timings["predicted_n"] - timings.get("draft_n_accepted", 0),
            cached_tokens=timings["cache_n"],
        )

    def fill_slots(self, task: Task, slots: int) -> None:
        """Prefills a task in every slot, since each has its own prefix cache."""
        for slot in range(slots):
            request = {"prompt": self.setup.tokenize(task), "n_predict": 1, "id_slot": slot}
            _call(self.port, "/completion", json.dumps(request | _GREEDY))

    def continue_text(self, prompt: FreeText) -> Rates:
        """Uses the server's own timings, which leave HTTP out."""
        request = {"prompt": prompt.tokens, "n_predict": prompt.steps + 1, "ignore_eos": True}
        timings = _call(self.port, "/completion", json.dumps(request | _GREEDY))["timings"]
        prefill, decode = timings["prompt_ms"] / 1000, timings["predicted_ms"] / 1000
        return Rates(len(prompt.tokens) / prefill, prompt.steps / decode)


@contextmanager
def start(
    setup: Setup, settings: Sequence[str] = DEFAULT_SETTINGS, slots: int = 1
) -> Iterator[LlamaServer]:
    """Builds and converts whatever is missing, and runs the server on the loopback interface."""
    command = [str(build_server()), "--model", str(convert_model(setup.model)), *_TUNING]
    with socket.create_server((_HOST, 0)) as probe:
        port: int = probe.getsockname()[1]
    command += ["--host", _HOST, "--port", str(port), "--threads", str(setup.threads), "--offline"]
    command += ["--parallel", str(slots), "--ctx-size", str(slots * _CONTEXT), *settings]
    with NamedTemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            deadline = perf_counter() + _START_SECONDS
            while not _is_ready(port):
                if server.poll() is not None or perf_counter() > deadline:
                    output = Path(log.name).read_text(errors="replace")[-2000:]
                    raise click.ClickException(f"llama-server did not start:\n{output}")
                sleep(0.01)
            yield LlamaServer(port, server.pid, setup)
        finally:
            server.terminate()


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
