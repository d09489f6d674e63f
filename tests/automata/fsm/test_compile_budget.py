"""One budget limits a whole compile, and its caller can interrupt it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from edge_automata import Choice, GrammarError, JsonSchema, Regex, compile_grammar
from edge_automata.frontends.gbnf import lower_gbnf
from edge_automata.fsm.compile_budget import (
    CompileBudget,
    interruptible,
    memoize,
    share_compile_budget,
)
from edge_automata.limits import LIMITS
from tests.families import family_vocabulary

EXPONENTIAL = Regex("(a|b)*a(a|b){15}(a|b){15}")


class Stop(Exception):
    pass


def stop():
    raise Stop


def patterns(count):
    fields = {
        f"key{at}": {"type": "string", "pattern": f"^(a|b)*a(a|b){{8}}{at}$", "maxLength": 50}
        for at in range(count)
    }
    return JsonSchema({"type": "object", "properties": fields})


def compiles(spec, max_steps=LIMITS.compile_steps):
    try:
        with share_compile_budget():
            CompileBudget("").spend(LIMITS.compile_steps - max_steps)
            return bool(compile_grammar(spec, family_vocabulary("small_bytes"), precompute=False))
    except GrammarError as error:
        assert "too large" in str(error)
        return False


def test_parts_that_fit_alone_are_refused_together():
    assert compiles(patterns(1), 300_000)
    assert not compiles(patterns(12), 300_000)


def test_a_memoized_result_costs_what_it_did_the_first_time():
    @memoize(8)
    def costly(depth):
        CompileBudget("").spend(1_000)
        return depth and costly(depth - 1) + costly(depth - 1) + 1

    def steps(depth):
        with share_compile_budget():
            assert costly(depth) == 2**depth - 1
            return LIMITS.compile_steps - CompileBudget("").left

    assert [steps(3), steps(3), steps(5), steps(0)] == [4_000, 4_000, 6_000, 1_000]


@pytest.mark.parametrize("spec", [EXPONENTIAL, Choice(map(str, range(50_000))), patterns(3)])
def test_a_check_stops_a_compile_and_leaves_nothing_behind(spec):
    vocabulary = family_vocabulary("small_bytes")
    with pytest.raises(Stop), interruptible(stop):
        compile_grammar(spec, vocabulary)
    assert compile_grammar(patterns(1), vocabulary).accepts('{"key0": "aaaaaaaaa0"}')


def test_a_check_stops_the_reading_of_a_long_gbnf_text():
    source = "".join(f'r{n} ::= "a" r{n + 1}\n' for n in range(2000)) + "a syntax error: ("
    with pytest.raises(Stop), interruptible(stop):
        lower_gbnf(source)


def test_a_check_holds_for_its_own_thread_only():
    with interruptible(stop), ThreadPoolExecutor(1) as pool:
        assert pool.submit(compiles, patterns(2)).result()
