"""Many clients at once, and clients that disconnect or stall."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from random import Random
from threading import Event
from time import sleep

import pytest
from starlette.requests import ClientDisconnect

from edge_automata import Regex
from edge_automata.fsm.compile_budget import poll_interrupt
from edge_decode import Sampling
from edge_decode.model.runner import SerialRunner
from edge_decode.server.events import EventStream
from edge_decode.server.queue import RequestQueue
from tests.decode.kernels import KERNEL_BUNDLE, needs_kernels
from tests.decode.server.servers import (
    CHAT,
    TIMEOUT,
    chat,
    read_answer,
    serve_on_thread,
    wait_until,
)

CLIENTS, EACH = 32, 2


@needs_kernels
def test_each_of_many_clients_gets_its_own_answer():
    def pattern(number):
        return f"{number}:[a-z]{{12}}"

    def visit(number):
        rng = Random(number)
        constraint = {"regex": pattern(number)}
        request = chat(f"I am {number}", structured_outputs=constraint, temperature=1, seed=number)
        request["stream"] = rng.random() < 0.5
        match rng.choice(["stay", "stay", "stay", "leave", "err"]):
            case "leave":
                connection = server.send(CHAT, request | {"n": 16})
                sleep(rng.random() / 20)
                return connection.close()
            case "err":
                assert server.ask(CHAT, request | {"top_p": 7}).status in (400, 429)
                return None
        while (answer := server.ask(CHAT, request)).status == 429:
            sleep(0.3)
        if request["stream"]:
            return "".join(chunk["choices"][0]["delta"]["content"] for chunk in answer.chunks)
        return answer.content

    with serve_on_thread(KERNEL_BUNDLE, queue=24) as server, ThreadPoolExecutor(CLIENTS) as clients:
        texts = dict(enumerate(clients.map(visit, range(CLIENTS * EACH))))
        server.await_queue(0)
        assert server.metric("requests_total", status="500") == 0
    answers = {number: text for number, text in texts.items() if text is not None}
    assert len(answers) > CLIENTS * EACH / 2
    for number, text in answers.items():
        assert re.fullmatch(pattern(number), text)
        alone = server.engine.generate(
            f"I am {number}", Regex(pattern(number)), 99, Sampling(1.0, number), describe=False
        )
        assert text == alone.text


def test_a_full_queue_refuses_and_health_still_answers(tiny_bundle):
    with serve_on_thread(tiny_bundle, queue=2) as server:
        with server.engine.paused:
            waiting = [server.send(CHAT, chat(max_tokens=2)) for _ in range(2)]
            server.await_queue(2)
            refused = server.ask(CHAT, chat())
            assert server.ask("/health").status == 200
        assert (refused.error, refused.headers["Retry-After"]) == ((429, "queue_full", None), "1")
        assert [read_answer(connection).status for connection in waiting] == [200, 200]
        server.await_queue(0)
        assert server.metric("requests_total", route=CHAT, status="200") == 2
        assert server.metric("tokens_total", kind="prompt") > 0


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_cancels_its_answer(tiny, monkeypatch, stream):
    forward, passes, left = SerialRunner.forward, [], Event()

    def slow_forward(*arguments):
        passes.append(None)
        left.wait(TIMEOUT)
        return forward(*arguments)

    monkeypatch.setattr(SerialRunner, "forward", slow_forward)
    connection = tiny.send(CHAT, chat(n=16, stream=stream))
    wait_until(lambda: passes)
    connection.close()
    tiny.await_queue(0)
    left.set()
    forced = chat(structured_outputs={"choice": ["a"]})  # runs after it, but needs no forward pass
    assert tiny.ask(CHAT, forced).content == "a"
    assert len(passes) == 1


def test_a_long_compile_holds_nobody_up_and_ends_with_its_client(tiny_bundle, monkeypatch):
    began, ended = Event(), Event()

    def endless_compile(*_, **__):
        began.set()
        try:
            while True:
                poll_interrupt(1)
        finally:
            ended.set()

    monkeypatch.setattr("edge_decode.inputs.constraint.compile_for_request", endless_compile)
    with serve_on_thread(tiny_bundle, compile_seconds=4 * TIMEOUT) as server:  # outlasts every wait
        connection = server.send(CHAT, chat(json_schema={"const": "endless"}))
        assert began.wait(TIMEOUT)
        assert server.ask("/health").status == server.ask(CHAT, chat(max_tokens=1)).status == 200
        assert not ended.is_set()
        connection.close()
        assert ended.wait(TIMEOUT)


def test_a_stream_that_is_not_read_does_not_hold_the_model():
    async def scenario():
        queue = RequestQueue(2, 1)
        stalled = queue.stream(range(1000))
        first = await anext(stalled)
        other = await asyncio.wait_for(queue.collect("ab"), TIMEOUT)
        return other, [first] + [item async for item in stalled]

    assert asyncio.run(scenario()) == (["a", "b"], list(range(1000)))


def test_a_client_that_reads_nothing_is_disconnected():
    with pytest.raises(ClientDisconnect):
        asyncio.run(EventStream(lambda message: asyncio.Event().wait(), 0.01).send([{}]))
