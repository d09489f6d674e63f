"""Many clients at once, and clients that leave or dawdle."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from random import Random
from threading import Event
from time import sleep

import pytest
from starlette.requests import ClientDisconnect

from edge_automata import Regex
from edge_automata.automaton.work import pass_time
from edge_decode import Sampling
from edge_decode.server.events import Events
from edge_decode.server.queue import Queue
from tests.decode.server.running import CHAT, PATIENCE, answer_on, chat, on_thread, until

CLIENTS, EACH = 32, 2


def test_each_of_many_clients_gets_its_own_answer(tiny_bundle):
    def pattern(number):
        return f"{number}:[a-z]{{12}}"

    def visit(number):
        rng = Random(number)
        form = {"regex": pattern(number)}
        request = chat(f"I am {number}", structured_outputs=form, temperature=1, seed=number)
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

    with on_thread(tiny_bundle, queue=24) as server, ThreadPoolExecutor(CLIENTS) as clients:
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
    with on_thread(tiny_bundle, queue=2) as server:
        with server.model_held():
            waiting = [server.send(CHAT, chat(max_tokens=2)) for _ in range(2)]
            server.await_queue(2)
            refused = server.ask(CHAT, chat())
            assert server.ask("/health").status == 200
        assert (refused.refusal, refused.headers["Retry-After"]) == ((429, "queue_full", None), "1")
        assert [answer_on(connection).status for connection in waiting] == [200, 200]
        server.await_queue(0)
        assert server.metric("requests_total", route=CHAT, status="200") == 2
        assert server.metric("tokens_total", kind="prompt") > 0


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_cancels_its_answer(tiny, monkeypatch, stream):
    model, passes, left = tiny.engine._runner.model, [], Event()
    read = model.read

    def slow_read(*arguments):
        passes.append(None)
        left.wait(PATIENCE)
        return read(*arguments)

    monkeypatch.setattr(model, "read", slow_read)
    connection = tiny.send(CHAT, chat(n=16, stream=stream))
    until(lambda: passes)
    connection.close()
    tiny.await_queue(0)
    left.set()
    forced = chat(structured_outputs={"choice": ["a"]})  # takes a turn after it, but no pass
    assert tiny.ask(CHAT, forced).content == "a"
    assert len(passes) == 1


def test_a_long_compile_holds_nobody_up_and_ends_with_its_client(tiny_bundle, monkeypatch):
    began, ended = Event(), Event()

    def endless_compile(*_, **__):
        began.set()
        try:
            while True:
                pass_time(1)
        finally:
            ended.set()

    monkeypatch.setattr("edge_decode.preparing.forms.compile_grammar", endless_compile)
    with on_thread(tiny_bundle, compile_seconds=4 * PATIENCE) as server:  # outlasts every wait
        connection = server.send(CHAT, chat(json_schema={"const": "endless"}))
        assert began.wait(PATIENCE)
        assert server.ask("/health").status == server.ask(CHAT, chat(max_tokens=1)).status == 200
        assert not ended.is_set()
        connection.close()
        assert ended.wait(PATIENCE)


def test_a_stream_that_is_not_read_does_not_hold_the_model():
    async def scene():
        queue = Queue(2)
        stalled = queue.stream(range(1000))
        first = await anext(stalled)
        other = await asyncio.wait_for(queue.write("ab"), PATIENCE)
        return other, [first] + [item async for item in stalled]

    assert asyncio.run(scene()) == (["a", "b"], list(range(1000)))


def test_a_client_that_takes_nothing_counts_as_gone():
    with pytest.raises(ClientDisconnect):
        asyncio.run(Events(lambda message: asyncio.Event().wait(), 0.01).add({}))
