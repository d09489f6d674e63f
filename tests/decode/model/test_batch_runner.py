"""Whatever the paged cache shares, evicts or postpones, logits are those of a fresh session."""

import random

import numpy as np
import pytest

from edge_decode.model.batch_runner import make_runner
from edge_decode.model.prefix_cache import StoredPrefix
from edge_decode.model.runner import ForwardInput
from edge_decode.model.stats import StatsTracker
from tests.decode.kernels import needs_kernels, open_kernels

pytestmark = needs_kernels


@pytest.fixture
def runner():
    return make_runner(open_kernels(threads=2))


def count_used_blocks(runner):
    pool = runner.session.backend.pool
    assert pool.free_blocks == pool.users.count(0)
    return len(pool.users) - pool.free_blocks


def last_of(tokens, tracker=None):
    return ForwardInput(tokens, [len(tokens) - 1], tracker or StatsTracker())


@pytest.mark.parametrize("seed", range(3))
def test_any_mix_of_sequences_gets_its_own_logits(seed):
    fresh, draw, running = open_kernels(), random.Random(seed), {}
    prefix = draw.choices(range(265), k=250)
    fresh.forward(prefix, [])
    stored = fresh.save(0, len(prefix))
    runner = make_runner(open_kernels(threads=2), [StoredPrefix(prefix, lambda: stored)])
    seen = [prefix]

    def check(given, logits):
        fresh.trim(0)
        np.testing.assert_array_equal(logits, fresh.forward(given.tokens, given.positions))

    def grow(tokens, tracker):
        tokens = (tokens + draw.choices(range(265), k=draw.choice([1, 2, 7, 40, 130])))[:320]
        seen.append(tokens)
        positions = range(max(len(tokens) - 4, 0), len(tokens))
        return ForwardInput(
            tokens, sorted(draw.sample(positions, 1 + len(positions) // 2)), tracker
        )

    for _ in range(150):
        while len(running) < draw.randint(1, runner.max_batch):
            tracker = StatsTracker()
            running[tracker] = grow(
                draw.choice([prefix, *seen[-5:]])[: draw.randrange(250)], tracker
            )
        batch = list(running.values())
        for given, logits in zip(batch, runner.forward_batch(batch, list(running)), strict=True):
            if logits is not None:
                check(given, logits)
                running[given.tracker] = grow(given.tokens[: -draw.randint(1, 3)], given.tracker)
                if draw.random() < 0.3:
                    del running[given.tracker]
        if draw.random() < 0.2:
            given = grow(draw.choice(seen)[: draw.randrange(320)], StatsTracker())
            check(given, runner.forward(given))
    runner.clear_cache()
    assert count_used_blocks(runner) == 0


def test_a_shared_prefix_is_computed_and_stored_once(runner):
    batch = [last_of([5] * 160 + [token] * 3) for token in range(8)]
    waiting = batch
    while waiting:
        outputs = runner.forward_batch(waiting, [it.tracker for it in batch])
        waiting = [it for it, logits in zip(waiting, outputs, strict=True) if logits is None]
    assert sum(163 - it.tracker.cached_tokens for it in batch) < 163 + 7 * (3 + 16)
    assert count_used_blocks(runner) <= 160 // 16 + 2 * 8
    assert [len(it.tracker.passes) for it in batch] == [1] * 8


def test_a_long_prefill_does_not_hold_up_a_short_request(runner):
    batch = [last_of([5] * 300), last_of([6] * 9)]
    long, short = runner.forward_batch(batch, [it.tracker for it in batch])
    assert long is None
    assert short is not None


def test_more_tokens_than_fit_are_run_in_turn(runner):
    waiting = [last_of([token] * 320) for token in range(8)]
    for _ in range(60):
        outputs = runner.forward_batch(waiting, [it.tracker for it in waiting])
        waiting = [it for it, logits in zip(waiting, outputs, strict=True) if logits is None]
    assert not waiting


def test_answered_questions_take_no_room(runner):
    for token in range(30):
        runner.forward(last_of([5] * 100 + [token + 6] * 40))
    assert count_used_blocks(runner) == -(-140 // 16)


def test_a_stored_prefix_may_be_longer_than_the_context(tmp_path):
    fresh, prefix = open_kernels(), [5] * 300
    expected = fresh.forward(prefix, [60]).copy()
    (tmp_path / "short.toml").write_text('providers = ["cpu"]\ncontext = 64\n')
    session = open_kernels(device=tmp_path / "short.toml")
    runner = make_runner(session, [StoredPrefix(prefix, lambda: fresh.save(0, 300))])
    given = last_of(prefix[:61])
    np.testing.assert_array_equal(runner.forward(given), expected)
    assert given.tracker.cached_tokens == 60


def test_idle_prefixes_take_one_context_and_the_oldest_go_first(runner):
    for token in range(30):
        runner.forward(last_of([token] * 64))
    assert count_used_blocks(runner) == (320 + 64) // 16
    newest, oldest = last_of([25] * 64), last_of([23] * 64)
    runner.forward(newest)
    runner.forward(oldest)
    assert (newest.tracker.cached_tokens, oldest.tracker.cached_tokens) == (63, 0)


def test_a_dropped_runner_gives_its_blocks_back():
    session = open_kernels()
    make_runner(session).forward(last_of([5] * 300))
    assert not any(session.backend.pool.users)
