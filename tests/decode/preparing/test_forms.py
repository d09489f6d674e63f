from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from pydantic import create_model

from edge_automata import Template
from edge_automata.automaton.work import interruptible
from edge_decode.preparing.forms import Forms
from edge_decode.preparing.latest import Latest
from tests.families import family_vocabulary


@pytest.fixture
def forms():
    return Forms(None, family_vocabulary("small_bytes"))


def test_equal_specs_share_a_form_and_a_changed_dict_does_not(forms):
    schema = {"const": 1}
    first = forms.get(schema)
    assert forms.get({"const": 1}) is first
    schema["const"] = True
    assert forms.get(schema).grammar.accepts("true")


def test_models_with_one_schema_keep_their_own_instances(forms):
    for model in (create_model("M", n=(int, ...)), create_model("M", n=(int, ...))):
        assert type(forms.get(model).reader.value('{"n": 1}')) is model
        assert type(forms.get(Template("{x}", {"x": model})).reader.value('{"n": 1}')["x"]) is model


def test_the_least_recently_used_goes_and_a_failure_displaces_nothing():
    latest = Latest(2)
    for key in "abac":
        latest.get(key, lambda: "old")
    with pytest.raises(ZeroDivisionError):
        latest.get("d", lambda: 1 / 0)
    assert [latest.get(key, lambda: "new") for key in "acbd"] == ["old", "old", "new", "new"]


def test_only_those_who_want_the_same_value_wait_and_it_is_made_once():
    latest, started, release, made = Latest(4), Event(), Event(), []

    def slow():
        made.append(1)
        started.set()
        return release.wait(30)

    with ThreadPoolExecutor(4) as pool:
        waiting = [pool.submit(latest.get, "slow", slow) for _ in range(4)]
        assert started.wait(30)
        assert latest.get("other", lambda: 5) == 5
        assert not any(future.done() for future in waiting)
        with pytest.raises(ZeroDivisionError), interruptible(lambda: 1 / 0):
            latest.get("slow", slow)
        release.set()
    assert [future.result() for future in waiting] == [True] * 4
    assert made == [1]
