"""Servers on loopback for the tests: the real command, or the same app on a thread."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from threading import Lock, Thread
from time import monotonic, sleep

import numpy as np
import openai
from prometheus_client.parser import text_string_to_metric_families

from edge_decode import Engine
from edge_decode.bundle.reader import Bundle
from edge_decode.server.app import make_app
from edge_decode.server.launcher import make_http_server, open_listener
from edge_decode.server.limits import ServerLimits
from edge_decode.server.middleware import KEY_VARIABLE, AccessPolicy
from tests.decode.fake_backend import fake_engine

CHAT, TEXT, RESPONSES = "/v1/chat/completions", "/v1/completions", "/v1/responses"
JSON_TYPE = {"Content-Type": "application/json"}
TIMEOUT = 120


def chat(text="Hi", **options):
    return {"model": "any", "messages": [{"role": "user", "content": text}], **options}


def write_calls(*calls):
    """Returns the text of calls, each a name and its arguments, for a model without a format."""
    objects = ({"name": name, "arguments": arguments} for name, arguments in calls)
    return "\n".join(json.dumps(each, ensure_ascii=False) for each in objects)


def wait_until(condition):
    end = monotonic() + TIMEOUT
    while not (found := condition()):
        assert monotonic() < end, "it never happened"
        sleep(0.01)
    return found


class PausableEngine(Engine):
    """No answer starts within `with engine.paused`, as if a long one were using the model."""

    def __init__(self, *arguments, **keywords):
        super().__init__(*arguments, **keywords)
        self.paused = Lock()

    def run(self, prepared):
        with self.paused:
            pass
        return super().run(prepared)


@dataclass
class Answer:
    status: int
    headers: object
    text: str

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def content(self):
        assert self.status == 200, self.text
        return self.json["choices"][0]["message"]["content"]

    @property
    def chunks(self):
        *events, done, nothing = self.text.split("\n\n")
        assert (done, nothing) == ("data: [DONE]", "")
        return [json.loads(event.partition("data: ")[2]) for event in events]

    @property
    def error(self):
        error = self.json["error"]
        assert set(error) == {"message", "type", "param", "code"}
        return self.status, error["code"], error["param"]


@dataclass
class Server:
    port: int
    engine: PausableEngine | None = None
    process: subprocess.Popen | None = None

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/v1"

    def send(self, path, body=None, headers=JSON_TYPE):
        """Sends a request and returns its connection, without waiting. A dict goes as JSON."""
        connection = HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT)
        data = json.dumps(body) if isinstance(body, dict) else body
        connection.request("GET" if body is None else "POST", path, data, headers)
        return connection

    def ask(self, path, body=None, headers=JSON_TYPE):
        return read_answer(self.send(path, body, headers))

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.ask("/metrics").text)
        samples = [sample for family in families for sample in family.samples]
        named = [each for each in samples if each.name == f"edge_decode_{name}"]
        return sum(each.value for each in named if labels.items() <= each.labels.items())

    def await_queue(self, length):
        wait_until(lambda: self.metric("queue_length") == length)


def read_answer(connection):
    try:
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read().decode())
    finally:
        connection.close()


@contextmanager
def serve_on_thread(bundle, access=None, engine=None, **limits):
    engine, limits = engine or PausableEngine.load(bundle, "cpu", 1), ServerLimits(**limits)
    app = make_app(Bundle.open(bundle), engine, access or AccessPolicy(), limits)
    server = make_http_server(app, limits)
    with open_listener("127.0.0.1", 0, AccessPolicy()) as listener:
        thread = Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield Server(listener.getsockname()[1], engine)
        finally:
            server.should_exit = True
            thread.join()


class ScriptedServer(Server):
    """Its model is a fake backend that writes what `say` last gave it."""

    def __init__(self, bundle, context):
        super().__init__(0, fake_engine(bundle, self._logits_after, context=context))
        self._width = Bundle.open(bundle).manifest.logits_width
        self.prompt = ""
        """The last one that the model saw."""
        self.say("")

    def say(self, answer, by_words=None):
        """`by_words` has other answers, each for a prompt that contains its key."""
        self._answers = (by_words or {}) | {"": answer}

    def _logits_after(self, tokens):
        vocabulary = self.engine.vocabulary
        seen = b"".join(vocabulary.token_bytes[token] for token in tokens)
        prompt, _, written = seen.rpartition(b"assistant\n")
        self.prompt = prompt.decode()
        answer = next(it for words, it in self._answers.items() if words in self.prompt).encode()
        logits = np.zeros(self._width, np.float32)
        logits[list(vocabulary.end_tokens)] = 20
        if answer.startswith(written) and (rest := answer[len(written) :]):
            text = rest.decode(errors="ignore")
            is_whole = text.encode() == rest
            token = (
                vocabulary.encode(text)[0] if is_whole else vocabulary.token_bytes.index(rest[:1])
            )
            logits[token] = 40
        return logits


@contextmanager
def serve_scripted(bundle, context=None):
    scripted = ScriptedServer(bundle, context)
    with (
        serve_on_thread(bundle, engine=scripted.engine) as server,
        openai.OpenAI(base_url=server.url, api_key="none", max_retries=0) as scripted.client,
    ):
        scripted.port = server.port
        yield scripted


@contextmanager
def serve_in_subprocess(bundle, log, *options, key=None):
    program = [sys.executable, "-c", "from edge_decode.cli import main; main()"]
    command = [*program, "serve", str(bundle), "--port", "0", *options]
    environment = {name: value for name, value in os.environ.items() if name != KEY_VARIABLE}
    environment |= {KEY_VARIABLE: key} if key else {}
    with (
        log.open("w") as out,
        subprocess.Popen(command, stdout=out, stderr=out, env=environment) as process,
    ):

        def address():
            assert process.poll() is None, log.read_text()
            return re.search(r"http://127\.0\.0\.1:(\d+)/v1", log.read_text())

        try:
            yield Server(int(wait_until(address)[1]), process=process)
        finally:
            process.kill()
