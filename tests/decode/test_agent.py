import json
from enum import Enum
from itertools import pairwise
from threading import Event
from types import SimpleNamespace

import pytest

from edge_decode import AnswerError, Engine
from edge_decode.agent import MAX_OBSERVATION_CHARACTERS, Agent
from edge_decode.errors import RequestError
from edge_decode.inputs.chat import PromptEncoder
from edge_decode.inputs.constraint import ConstraintCache
from tests.families import family_folder, family_vocabulary


class Room(Enum):
    HALL = "hall"
    DEN = "den"


def warmth(room: Room):
    if room is Room.DEN:
        raise OSError("no sensor")
    return {"degrees": 12}


def dump():
    return "\ud800" + "x" * 10**6


class Script:
    """In place of an engine: gives these actions, each of which its turn's grammar must allow."""

    def __init__(self, *actions):
        vocabulary = family_vocabulary("small_bytes")
        self.forms = ConstraintCache(None, vocabulary)
        self.encoder = PromptEncoder(family_folder("small_bytes"), vocabulary)
        self.actions, self.prompts = iter(actions), []

    def generate(self, messages, grammar, describe, system):
        self.prompts.append(self.encoder.encode(messages, system))
        name, arguments = next(self.actions)
        text = "Thought: Hm.\nAction: " + json.dumps({"name": name, "arguments": arguments})
        form = self.forms.get(grammar)
        assert form.grammar.accepts(text), "the grammar refuses it"
        return SimpleNamespace(text=text, value=form.parser.parse(text), refusal=None)


HALL, DEN = ("warmth", {"room": "hall"}), ("warmth", {"room": "den"})
FINISH = ("finish", {"answer": "12"})


def test_results_and_failures_are_observed_and_each_prompt_extends_the_last():
    script = Script(DEN, HALL, ("dump", {}), FINISH)
    outcome = Agent(script, [warmth, dump]).run("How warm?", system="Be brief.")
    failed, read, long = outcome.steps
    assert (outcome.answer, outcome.ran_out, len(outcome.results)) == ("12", False, 4)
    assert "OSError: no sensor" in failed.observation and isinstance(failed.error, OSError)
    assert (read.thought, read.observation, read.error) == ("Hm.", '{"degrees": 12}', None)
    assert len(long.observation) < MAX_OBSERVATION_CHARACTERS + 40
    assert all(new[: len(old)] == old for old, new in pairwise(script.prompts))


def test_the_last_turn_can_only_finish():
    assert Agent(Script(HALL, FINISH), [warmth], max_turns=2).run("How warm?").ran_out
    with pytest.raises(AssertionError, match="the grammar refuses it"):
        Agent(Script(HALL, HALL), [warmth], max_turns=2).run("How warm?")


def test_the_real_model_reads_only_what_is_new_and_can_be_stopped(bundle):
    agent, cancel = Agent(Engine.load(bundle), [warmth], max_turns=2), Event()
    first, second = agent.run("How warm is the hall?", cancel=cancel).results
    assert second.stats.cached_tokens >= first.stats.prompt_tokens
    cancel.set()
    with pytest.raises(AnswerError, match=r"turn 1 was stopped \(cancelled\)"):
        agent.run("How warm is the den?", cancel=cancel)


def finish(): ...
async def later(): ...


@pytest.mark.parametrize(
    ("functions", "max_turns", "message"),
    [
        ([warmth], 0, "max_turns is 0"),
        (warmth, 1, "a list of functions"),
        ([{"name": "a"}], 1, "a list of functions"),
        ([later], 1, "async"),
        ([finish], 1, "Rename yours"),
    ],
)
def test_bad_options_are_refused_at_once(functions, max_turns, message):
    with pytest.raises(RequestError, match=message):
        Agent(None, functions, max_turns)


def test_a_function_that_is_async_behind_a_wrapper_does_not_pass_for_done():
    def wrapper():
        return later()

    with pytest.raises(RequestError, match="wrapper is async"):
        Agent(Script(("wrapper", {})), [wrapper]).run("Go.")


@pytest.mark.parametrize("option", ["prompt", "grammar", "describe"])
def test_what_the_agent_sets_itself_is_refused(option):
    with pytest.raises(RequestError, match=f"sets {option} itself"):
        Agent(None, [warmth]).run("How warm?", **{option: True})
