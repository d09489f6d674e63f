from concurrent.futures import ThreadPoolExecutor
from threading import Event
from types import SimpleNamespace

import pytest
from pydantic import create_model

from edge_automata import Choice, GrammarError, Template, compile_grammar
from edge_automata.runtime import interruptible
from edge_decode.inputs.constraint import ConstraintCache
from tests.families import family_vocabulary


@pytest.fixture
def forms():
    return ConstraintCache(None, family_vocabulary("small_bytes"))


def test_equal_specs_share_a_form_and_a_changed_dict_does_not(forms):
    schema = {"const": 1}
    first = forms.get(schema)
    assert forms.get({"const": 1}) is first
    schema["const"] = True
    assert forms.get(schema).grammar.accepts("true")


def test_models_with_one_schema_keep_their_own_instances(forms):
    for model in (create_model("M", n=(int, ...)), create_model("M", n=(int, ...))):
        assert type(forms.get(model).parser.parse('{"n": 1}')) is model
        assert type(forms.get(Template("{x}", {"x": model})).parser.parse('{"n": 1}')["x"]) is model


def test_the_least_recently_used_goes_and_a_failure_displaces_nothing(forms):
    first, second, *_ = (forms.get(Choice([str(number)])) for number in range(32))
    assert forms.get(Choice(["0"])) is first
    with pytest.raises(GrammarError):
        forms.get(Choice([]))
    forms.get(Choice(["one more"]))
    assert forms.get(Choice(["0"])) is first
    assert forms.get(Choice(["1"])) is not second


def test_only_those_who_want_the_same_grammar_wait_and_it_is_loaded_once():
    vocabulary, started, release, loads = family_vocabulary("small_bytes"), Event(), Event(), []

    def load_slowly(name, _):
        loads.append(name)
        started.set()
        release.wait(30)
        return compile_grammar(Choice([name]), vocabulary)

    bundle = SimpleNamespace(require_grammar=lambda name: None, load_grammar=load_slowly)
    cache = ConstraintCache(bundle, vocabulary)
    with ThreadPoolExecutor(4) as pool:
        waiting = [pool.submit(cache.get, "slow") for _ in range(4)]
        assert started.wait(30)
        assert cache.get(Choice(["other"])).grammar.accepts("other")
        assert not any(future.done() for future in waiting)
        with pytest.raises(ZeroDivisionError), interruptible(lambda: 1 / 0):
            cache.get("slow")
        release.set()
    assert all(future.result().grammar.accepts("slow") for future in waiting)
    assert loads == ["slow"]
