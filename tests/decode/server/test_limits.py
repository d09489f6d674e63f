"""No one client can keep the model, or the server's connections, from the others."""

import resource
import socket
from contextlib import ExitStack
from http.client import HTTPConnection

import pytest

from tests.decode.server.servers import CHAT, TIMEOUT, chat, serve_in_subprocess, serve_on_thread


def endless(server, **options):
    (letter,) = server.engine.vocabulary.encode("a")
    return chat(logit_bias={letter: 100}, **options)


def connect(server, first=b""):
    connection = socket.create_connection(("127.0.0.1", server.port), TIMEOUT)
    connection.sendall(first)
    return connection


def is_dropped(connection):
    try:
        return connection.recv(1) == b""
    except ConnectionResetError:
        return True


def test_max_tokens_is_the_default_and_the_most(tiny_bundle):
    with serve_on_thread(tiny_bundle, max_tokens=7) as server:
        for asked, given in ((None, 7), (-1, 7), (500, 7), (3, 3)):
            (choice,) = server.ask(CHAT, endless(server, max_tokens=asked)).json["choices"]
            assert (choice["message"]["content"], choice["finish_reason"]) == (
                "a" * given,
                "length",
            )


def test_an_answer_past_the_time_limit_ends_as_cut(tiny_bundle):
    with serve_on_thread(tiny_bundle, answer_seconds=0) as server:
        for options in ({}, {"guided_regex": "a+"}, {"tools": [{"name": "f"}]}, {"logprobs": True}):
            choices = server.ask(CHAT, endless(server, n=2, **options)).json["choices"]
            assert [choice["finish_reason"] for choice in choices] == ["length"] * 2
            assert not any("tool_calls" in choice["message"] for choice in choices)
        steered = server.ask(CHAT, endless(server, guided_regex="a+", on_length="steer"))
        assert steered.error == (400, "answer_timeout", None)


@pytest.mark.parametrize("first", [b"", b"GET /health HTTP/1.1\r\nHost: loc"])
def test_a_connection_that_sends_no_request_is_dropped(tiny_bundle, first):
    with serve_on_thread(tiny_bundle, head_seconds=0.2) as server, connect(server, first) as silent:
        assert is_dropped(silent)


def test_a_connection_with_an_unfinished_second_request_is_dropped(tiny_bundle):
    with serve_on_thread(tiny_bundle, idle_seconds=1) as server:
        connection = HTTPConnection("127.0.0.1", server.port, timeout=TIMEOUT)
        connection.request("GET", "/health")
        connection.getresponse().read()
        connection.sock.sendall(b"GET /hea")
        assert is_dropped(connection.sock)
        connection.close()


@pytest.mark.parametrize(
    "first",
    [
        b"",
        b"POST /v1/completions HTTP/1.1\r\nHost: localhost\r\n"
        b"Content-Type: application/json\r\nContent-Length: 9\r\n\r\n{",
    ],
)
def test_past_the_limit_the_longest_silent_connection_is_dropped(tiny_bundle, first):
    with (
        serve_on_thread(tiny_bundle, connections=4, head_seconds=999) as server,
        ExitStack() as stack,
    ):
        with server.engine.paused:
            waiting = server.send(CHAT, chat(max_tokens=1))
            server.await_queue(1)
            silent = [stack.enter_context(connect(server, first)) for _ in range(9)]
            assert all(map(is_dropped, silent[:5]))
            assert server.ask("/health").status == 200
        assert waiting.getresponse().status == 200
        waiting.close()


def test_more_connections_than_file_descriptors_leave_it_healthy(tiny_bundle, tmp_path):
    log, limits = tmp_path / "log", resource.getrlimit(resource.RLIMIT_NOFILE)
    with ExitStack() as stack:
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))  # which the server inherits
        try:
            server = stack.enter_context(serve_in_subprocess(tiny_bundle, log))
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        for _ in range(600):
            stack.enter_context(connect(server))
        assert server.ask("/health").status == 200
        assert server.ask(CHAT, chat(max_tokens=1)).status == 200
    assert "Too many open files" not in log.read_text()
