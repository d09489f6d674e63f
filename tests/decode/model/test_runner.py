"""What the runner computes and what it takes from a cache, seen from a fake backend."""

import random
from threading import Event
from time import sleep

import numpy as np
import pytest

from edge_automata import Regex
from edge_decode.model.runner import ForwardInput, SerialRunner
from edge_decode.model.session import Session
from edge_decode.model.stats import StatsTracker
from tests.decode.fake_backend import FakeBackend, fake_engine

CONTEXT, WIDTH = 320, 272


def logits_after(tokens):
    """Returns logits that depend on every token and on their order."""
    return np.random.default_rng(tokens).random(WIDTH, np.float32)


@pytest.mark.parametrize("can_save", [True, False])
def test_caches_never_change_the_logits(can_save):
    runner = SerialRunner(Session(FakeBackend(logits_after, CONTEXT, can_save), CONTEXT, WIDTH))
    draw, seen = random.Random(0), [[]]
    for _ in range(200):
        start = draw.choice(seen[-6:])[: draw.randrange(200)]
        tokens = start + draw.choices(range(WIDTH), k=draw.choice([1, 5, 40, 120]))
        seen.append(tokens)
        (row,) = runner.forward(ForwardInput(tokens, [len(tokens) - 1], StatsTracker()))
        np.testing.assert_array_equal(row, logits_after(tokens))


@pytest.mark.parametrize(("can_save", "computed"), [(True, [3]), (False, [1] * 40 + [3])])
def test_a_displaced_prefix_is_restored_if_the_kv_cache_can_be_copied(can_save, computed):
    backend = FakeBackend(logits_after, CONTEXT, can_save)
    runner = SerialRunner(Session(backend, CONTEXT, WIDTH))
    for tokens in ([1] * 40, [2] * 40, [1] * 40 + [3]):
        runner.forward(ForwardInput(tokens, [len(tokens) - 1], StatsTracker()))
    assert backend.passes == [[1] * 40, [2] * 40, computed]


def test_an_engine_answers_from_any_backend(tiny_bundle):
    def prefer_q(_tokens):
        return np.arange(WIDTH) == engine.vocabulary.encode("q")[0]

    engine = fake_engine(tiny_bundle, prefer_q, speculative=False)
    result = engine.generate("Hi", Regex("[a-z]{3}"))
    assert (result.text, engine.device_reason) == ("qqq", "Running on cpu.")
    assert [len(tokens) for tokens in engine.backend.passes] == [result.stats.prompt_tokens, 1, 1]


def test_a_cancellation_halts_a_long_forward_pass(tiny_bundle):
    cancel, halts = Event(), []

    def wait_for_the_halt(tokens):
        cancel.set()
        for _ in range(60_000):
            if not engine.backend.halted:
                sleep(0.001)
        halts.append(engine.backend.halted)
        return logits_after(tokens)

    engine = fake_engine(tiny_bundle, wait_for_the_halt, speculative=False)
    result = engine.generate("Tell me all about it. " * 4, cancel=cancel)
    assert (result.finish_reason, result.text, halts) == ("cancelled", "", [True])
    assert not engine.backend.halted
