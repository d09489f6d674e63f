"""The server's startup, API key, log and graceful shutdown."""

import json
import socket

import pytest

from edge_decode import EdgeDecodeError
from edge_decode.server.launcher import open_listener, read_api_key
from edge_decode.server.middleware import KEY_VARIABLE, AccessPolicy
from tests.decode.server.servers import (
    CHAT,
    JSON_TYPE,
    TIMEOUT,
    chat,
    read_answer,
    serve_in_subprocess,
    serve_on_thread,
    wait_until,
)

SECRET = "the-patient-is-Bo"


def is_listening(server):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", server.port)) == 0


def test_sigterm_drains_and_no_prompt_is_logged(tiny_bundle, tmp_path):
    with serve_in_subprocess(tiny_bundle, log := tmp_path / "log") as server:
        assert server.ask(f"/{SECRET}?{SECRET}").status == 404
        assert server.ask(CHAT, chat(SECRET, grammar=SECRET)).status == 400
        request = chat(SECRET, structured_outputs={"regex": "[a-z]{200}"})
        body = json.dumps(request).encode()
        unfinished = server.send(CHAT, body[:-1], JSON_TYPE | {"Content-Length": len(body)})
        streamed = server.send(CHAT, request | {"stream": True})
        assert server.ask("/health").status == 200  # so it has seen those two
        server.process.terminate()
        wait_until(lambda: not is_listening(server))
        unfinished.send(body[-1:])
        steps = [chunk["choices"][0] for chunk in read_answer(streamed).chunks]
        assert sum(len(step["delta"]["content"]) for step in steps) == 200
        assert len(read_answer(unfinished).content) == 200
        assert server.process.wait(TIMEOUT) == 0
    assert log.read_text().count(f"{CHAT} 200") == 2
    assert SECRET not in log.read_text()


def test_what_outlasts_the_drain_gets_a_503(tiny_bundle):
    serving = serve_on_thread(tiny_bundle, drain_seconds=0)
    server = serving.__enter__()
    with server.engine.paused:
        connection = server.send(CHAT, chat())
        server.await_queue(1)
        serving.__exit__(None, None, None)
    assert read_answer(connection).error == (503, "shutting_down", None)


def test_another_address_needs_a_key_or_the_flag(monkeypatch):
    asked = []
    monkeypatch.setattr(
        socket, "create_server", lambda address, family: asked.append(address) or socket.socket()
    )
    for host in ("0.0.0.0", "::", "", "box.example"):
        with pytest.raises(EdgeDecodeError, match="--no-api-key"):
            open_listener(host, 0, AccessPolicy())
    for access in (AccessPolicy("key"), AccessPolicy(any_host=True)):
        open_listener("0.0.0.0", 0, access).close()
    assert asked == [("0.0.0.0", 0)] * 2


def test_a_port_that_is_taken(tiny):
    with pytest.raises(EdgeDecodeError, match=f"port {tiny.port}: .* Change --host or --port"):
        open_listener("127.0.0.1", tiny.port, AccessPolicy())


@pytest.mark.parametrize("saved", [b"k-1", b"k-1\n", b"\xef\xbb\xbfk-1\r\n\r\n", b" k-1 "])
def test_a_key_file_as_editors_save_it(tmp_path, saved):
    (file := tmp_path / "key").write_bytes(saved)
    assert read_api_key(file) == "k-1"


@pytest.mark.parametrize("saved", [b"", b"\n", b"a\nb", "key".encode("utf-16")])
def test_a_file_with_no_key_is_an_error(tmp_path, saved):
    (file := tmp_path / "key").write_bytes(saved)
    with pytest.raises(EdgeDecodeError, match="holds no API key"):
        read_api_key(file)


def test_an_empty_variable_is_an_error(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "")
    with pytest.raises(EdgeDecodeError, match=KEY_VARIABLE):
        read_api_key(None)
