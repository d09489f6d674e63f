"""No test here times anything: a `Trip` is set by being looked at."""

import re
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from threading import enumerate as live_threads
from time import sleep

import pytest

from edge_automata import Regex
from edge_decode import Engine, Sampling, cancellation
from edge_decode.model.loader import BundleSession
from tests.decode.scripted import Trip, give_logits

REQUEST = ("Tell me all about it. " * 4, Regex("[a-zé]{14}"), 60, Sampling(1, 3), False)


@pytest.fixture(scope="module")
def alone(tiny_bundle):
    return Engine.load(tiny_bundle, device="cpu", threads=1).generate(*REQUEST).text


@pytest.fixture(params=["cancelled", "deadline"])
def stopper(request, monkeypatch):
    """The reason, and the keywords that give it at the nth look, of a clock or of a `cancel`."""

    def keywords(looks):
        if request.param == "cancelled":
            return {"cancel": Trip(looks)}
        trip = Trip(looks + 1)
        monkeypatch.setattr(cancellation, "perf_counter", lambda: 100.0 * trip.is_set())
        return {"deadline": 1}

    return request.param, keywords


def test_an_answer_stopped_at_any_look_is_a_prefix_and_harms_no_other(tiny, stopper, alone):
    reason, keywords = stopper
    texts, threads = set(), set(live_threads())
    for looks in range(1, 200):
        result = tiny.generate(*REQUEST, **keywords(looks))
        if result.finish_reason == "stop":
            break
        assert (result.finish_reason, result.value, result.steered) == (reason, None, ())
        assert alone.startswith(result.text)
        assert tiny.generate(*REQUEST).text == alone
        texts.add(result.text)
    assert result.text == alone
    assert len(texts) > 3
    assert threads.issuperset(live_threads())


def test_a_compile_is_stopped_and_can_be_made_again(tiny, stopper):
    reason, keywords = stopper
    # Automata are remembered, so each case needs one of its own.
    slow = Regex(f"[a{reason[0]}]*a[a{reason[0]}]{{11}}")
    result = tiny.generate("x", slow, **keywords(2))
    assert (result.finish_reason, result.text, result.stats.prompt_tokens) == (reason, "", 0)
    stream = tiny.stream("x", slow, **keywords(2))
    assert (list(stream), stream.partial, stream.result.finish_reason) == ([], None, reason)
    assert re.fullmatch(slow.pattern, tiny.generate("x", slow, 14, on_length="steer").text)


def test_the_prefill_is_halted(tiny, stopper, alone, monkeypatch):
    reason, keywords = stopper
    tiny.generate("x", REQUEST[1])
    read, halts = BundleSession.forward, []

    def read_slowly(session, tokens, reads):
        read(session, tokens[:20], [])
        for _ in range(60_000):
            if not session.halted:
                sleep(0.001)
        halts.append(session.halted)
        return read(session, tokens[20:], [])

    with monkeypatch.context() as patch:
        patch.setattr(BundleSession, "forward", read_slowly)
        result = tiny.generate(*REQUEST, **keywords(4))
    assert (result.finish_reason, result.text, result.stats.forward_passes) == (reason, "", 0)
    assert halts == [True]
    assert tiny.generate(*REQUEST).text == alone


def test_a_wait_for_another_threads_turn_is_stopped(tiny, stopper, alone, monkeypatch):
    reason, keywords = stopper
    has_turn, may_go = Event(), Event()
    read = BundleSession.forward

    def read_when_told(*arguments):
        has_turn.set()
        assert may_go.wait(60)
        return read(*arguments)

    monkeypatch.setattr(BundleSession, "forward", read_when_told)
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(tiny.generate, *REQUEST)
        assert has_turn.wait(60)
        result = tiny.generate(*REQUEST, **keywords(3))
        may_go.set()
    assert (result.finish_reason, result.stats.forward_passes) == (reason, 0)
    assert other.result().text == alone


def test_a_real_deadline_and_a_real_event(tiny, alone):
    assert tiny.generate(*REQUEST, deadline=0).finish_reason == "deadline"
    cancel = Event()
    assert tiny.generate(*REQUEST, deadline=3600, cancel=cancel).text == alone
    cancel.set()
    assert tiny.generate(*REQUEST, cancel=cancel).finish_reason == "cancelled"


def test_ctrl_c_leaves_the_engine_right(tiny, alone, monkeypatch):
    def press(prompt, written):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        give_logits(patch, tiny, press)
        with pytest.raises(KeyboardInterrupt):
            tiny.generate(*REQUEST, deadline=3600)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(tiny.generate, *REQUEST).result(60).text == alone
