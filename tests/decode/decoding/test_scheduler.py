"""Continuous batching: requests share passes, and each keeps its own answer, limits and errors."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Barrier, Event

import pytest

from edge_automata import Choice, Regex
from edge_decode import Engine, RequestError, Sampling
from edge_decode.decoding.sequence import Sequence
from edge_decode.model.batch_runner import BatchRunner
from edge_decode.request import Request
from tests.decode.kernels import KERNEL_BUNDLE, needs_kernels

pytestmark = needs_kernels

GRAMMARS = [Regex("[a-z]{9,30}"), Choice(["left", "right", "lower"]), None, {"type": "integer"}]
REQUESTS = [
    {
        "prompt": f"question {n}",
        "grammar": GRAMMARS[n % 4],
        "max_tokens": 12 + 3 * n,
        "sampling": Sampling(n % 3 / 2, n),
        "system": "Be brief. " * (n % 2 * 9),
        "describe": False,
        "on_length": "steer",
        "decline": False,
        "confidence": n % 4 == 1,
    }
    for n in range(20)
]
LONG = Request("long", Regex("[a-z]{200}"), describe=False, decline=False)


@pytest.fixture
def engine():
    return Engine.load(KERNEL_BUNDLE, "cpu", 2)


@pytest.fixture
def sizes(monkeypatch):
    """The number of requests in each pass."""
    forward, found = BatchRunner.forward_batch, []
    monkeypatch.setattr(
        BatchRunner, "forward_batch", lambda *given: found.append(len(given[1])) or forward(*given)
    )
    return found


def outcome(result):
    return result.token_ids, result.finish_reason, result.confidence


def test_a_batch_shares_passes_and_changes_no_answer(engine, sizes):
    alone = [outcome(engine.generate(**request)) for request in REQUESTS]
    passes_alone = len(sizes)
    assert list(map(outcome, engine.batch(REQUESTS))) == alone
    assert max(sizes) == engine.max_batch
    assert len(sizes) - passes_alone < passes_alone / 3


def test_threads_share_passes_whether_they_stream_or_not(engine, sizes):
    alone, barrier = [engine.generate(**request).text for request in REQUESTS], Barrier(10)

    def answer(number):
        stream = engine.stream(**REQUESTS[number]) if number % 3 else None
        barrier.wait()
        return "".join(stream) if stream else engine.generate(**REQUESTS[number]).text

    with ThreadPoolExecutor(10) as pool:
        assert list(pool.map(answer, range(len(REQUESTS)))) == alone
    assert 1 < max(sizes) <= engine.max_batch


def test_a_short_request_does_not_wait_for_long_ones(engine, sizes):
    queued = [engine.run(engine.prepare(LONG)) for _ in range(2 * engine.max_batch)]
    assert engine.generate("short", Regex("[a-z]{3}"), describe=False).finish_reason == "stop"
    assert len(sizes) < 10
    assert {len(list(deltas)[-1].text) for deltas in queued} == {200}


def test_an_unread_stream_and_a_dropped_request_cost_nothing(engine, sizes):
    stream, whole = engine.open_stream(LONG), engine.answer(LONG).text
    assert sizes.count(2) == 2
    engine.run(engine.prepare(LONG))
    sizes.clear()
    engine.answer(LONG)
    assert set(sizes) == {1}
    assert "".join(stream) == whole


def test_a_cancellation_or_an_error_ends_only_its_own_request(engine, monkeypatch):
    expected, cancel, append = engine.answer(LONG).text, Event(), Sequence.append_sampled

    def append_or_fail(sequence, logits):
        if len(sequence.tokens) > 5:
            cancel.set()
            if sequence._prepared.request.max_tokens == 222:
                raise RequestError("it broke")
        return append(sequence, logits)

    monkeypatch.setattr(Sequence, "append_sampled", append_or_fail)
    requests = [LONG, replace(LONG, cancel=cancel), replace(LONG, max_tokens=222), LONG]
    first, cancelled, broken, last = engine.answer_in_order(requests)
    assert first().text == last().text == expected
    assert cancelled().finish_reason == "cancelled"
    assert str(broken()) == "it broke"


def test_a_request_with_a_deadline_has_the_model_to_itself(engine, sizes):
    results = engine.batch([request | {"deadline": 600} for request in REQUESTS[:5]])
    assert {result.finish_reason for result in results} <= {"stop", "length"}
    assert set(sizes) == {1}


def test_more_streams_than_the_kv_cache_holds_all_end(engine, sizes):
    def read(number):
        stream = engine.stream(f"{number} " + "x" * 260, max_tokens=3, sampling=Sampling(1, number))
        barrier.wait()
        return stream.result.token_ids

    barrier = Barrier(1)
    alone, barrier = list(map(read, range(12))), Barrier(12)
    sizes.clear()
    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(read, range(12))) == alone
    assert len(sizes) < 400


def test_an_interrupted_request_does_not_wait_for_the_others_pass(engine, sizes):
    stream, cancel = engine.open_stream(LONG), Event()
    deltas = engine.run(engine.prepare(replace(LONG, cancel=cancel)))
    cancel.set()
    assert next(deltas).result.finish_reason == "cancelled"
    assert not sizes
    assert len(stream.result.text) == 200


def test_ctrl_c_ends_its_threads_batch_and_is_not_raised_elsewhere(engine, sizes, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    stream = engine.open_stream(LONG)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt) as kept:
        patch.setattr(Sequence, "append_sampled", interrupt)
        engine.batch(REQUESTS)
    with pytest.raises(RequestError, match="Ask again"):
        next(stream)
    sizes.clear()
    engine.answer(LONG)
    assert kept.traceback
    assert set(sizes) == {1}


def test_a_request_is_charged_only_its_part_of_shared_passes(engine):
    requests = [engine.prepare(replace(LONG, prompt=str(number))) for number in range(8)]
    for deltas in list(map(engine.run, requests)):
        list(deltas)
    trackers = [each.tracker for each in requests]
    assert sum(it.others_seconds for it in trackers) > 0.5 * sum(sum(it.passes) for it in trackers)
    assert all(0 < it.own_seconds < it.turn_seconds for it in trackers)
