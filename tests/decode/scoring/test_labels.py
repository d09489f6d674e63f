import numpy as np
import pytest

from edge_automata import Choice
from edge_decode import AnswerError, EdgeDecodeError, Engine, RequestError
from edge_decode.bundle.reader import Bundle
from edge_decode.model.loader import BundleSession
from edge_decode.request import Request

LABELS = ["q", "qx", "qxz", "qz", "x", "zzzz", "", "é" * 20]


def test_probabilities_are_those_of_whole_labels(tiny, whole):
    logs = np.array([whole("Pick", label) for label in LABELS])
    found = tiny.classify("Pick", LABELS, describe=False)
    assert sum(found.values()) == pytest.approx(1)
    assert list(found.values()) == sorted(found.values(), reverse=True)
    expected = logs - np.logaddexp.reduce(logs)
    assert np.log([found[label] for label in LABELS]) == pytest.approx(expected, abs=0.1)


def test_the_real_model_scores_labels_as_one_plain_pass_does(fp32_bundle):
    labels = ["New York", "New York City", "New Orleans", "Paris"]
    prompt = "Where is the Statue of Liberty?"
    engine = Engine.load(fp32_bundle, device="cpu")
    session = BundleSession(Bundle.open(fp32_bundle), "cpu")
    start = engine.prepare(Request(prompt, Choice(labels))).prompt
    found, logs = engine.classify(prompt, labels), []
    for label in labels:
        tokens = [*engine.vocabulary.encode(label), *engine.vocabulary.end_tokens]
        session.trim(0)
        rows = session.score(start + tokens)[len(start) - 1 : -1].astype(np.float64)
        logs.append((rows[range(len(tokens)), tokens] - np.logaddexp.reduce(rows, axis=1)).sum())
    expected = dict(zip(labels, np.exp(logs - np.logaddexp.reduce(logs)), strict=True))
    assert found == pytest.approx(expected, rel=0.01)


def test_a_shared_prefix_is_run_once(tiny, session, monkeypatch):
    tiny.classify("Pick", ["q"], describe=False)
    ran, read = [], session.forward
    monkeypatch.setattr(
        session,
        "forward",
        lambda tokens, reads: ran.extend(tokens) or read(tokens, reads),
    )
    tiny.classify("Pick", ["qqqqx", "z", "qqqq", "qqqqz"], describe=False)
    assert len(ran) == 1 + len("qqqq" + "x" + "z" + "z")


def test_a_repeated_label_counts_once(tiny):
    assert tiny.classify("Pick", iter(["q", "q"])) == {"q": 1.0}


@pytest.mark.parametrize("labels", [[], "qx", [1], None, ["\ud800"], list(map(str, range(1001)))])
def test_bad_labels_are_refused(tiny, labels):
    with pytest.raises(EdgeDecodeError):
        tiny.classify("Pick", labels)


def test_a_label_that_cannot_be_written_is_refused(tiny, engine):
    with pytest.raises(RequestError, match="takes 300 tokens"):
        tiny.classify("Pick", ["q", "z" * 300])
    with pytest.raises(EdgeDecodeError, match="spell"):
        engine.classify("Pick", ["yes", "n\x04o"])


def test_labels_that_are_all_too_long_are_not_blamed_on_max_tokens(tiny):
    with pytest.raises(RequestError, match="takes 300 tokens, but the limit is 256"):
        tiny.classify("Pick", ["z" * 300])


def test_a_label_that_the_prompt_leaves_no_room_for_is_refused(tiny):
    prompt = "q" * (tiny.context - 100)
    with pytest.raises(RequestError, match="takes 200 tokens, but there is room for"):
        tiny.classify(prompt, ["q", "z" * 200], describe=False)


def test_a_deadline_is_an_error(tiny):
    with pytest.raises(AnswerError, match="deadline") as stopped:
        tiny.classify("Pick", LABELS, deadline=0)
    assert stopped.value.result.finish_reason == "deadline"
