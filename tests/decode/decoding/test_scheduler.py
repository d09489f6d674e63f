from edge_automata import Choice, Regex
from edge_decode import Sampling
from edge_decode.bundle.reader import Bundle
from edge_decode.decoding.scheduler import DecodeOptions, Scheduler
from edge_decode.model.loader import BundleSession
from edge_decode.model.runner import ModelRunner
from edge_decode.request import Request
from edge_decode.review.reviewer import Reviewer


def test_sequences_that_share_steps_get_the_answers_that_they_get_alone(tiny, tiny_bundle):
    requests = [
        Request("one", Regex("[a-z]{9}"), sampling=Sampling(1, 1), describe=False),
        Request("two", Choice(["left", "right"]), describe=False),
        Request("three", None, 6, Sampling(1, 2)),
    ]
    model = ModelRunner(BundleSession(Bundle.open(tiny_bundle), "cpu", 1))
    scheduler = Scheduler(model, DecodeOptions())
    running = [scheduler.start(it, Reviewer(model, it)) for it in map(tiny.prepare, requests)]
    while batch := [each for each in running if not each.is_done]:
        scheduler.step(batch)
    alone = [tiny.answer(request).token_ids for request in requests]
    assert [each.sequence.tokens for each in running] == alone
