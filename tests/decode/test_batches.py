import pytest

from edge_automata import Choice, GrammarError, Regex
from edge_decode import LengthError, RequestError, Sampling


def test_results_come_in_order_with_an_error_for_each_bad_item(tiny):
    shared = {"grammar": Regex("[a-z]{6}"), "sampling": Sampling(1, 1)}
    messages = [{"role": "user", "content": "two"}]
    items = [
        "one",
        {"prompt": "x", "grammar": Regex("(")},
        messages,
        {"prompt": "x", "max_token": 5},
        {"grammar": None},
        7,
        {"prompt": "x", "grammar": None, "max_tokens": 0, "on_length": "error"},
        {"prompt": "x", "grammar": Choice(["own"])},
    ]
    one, bad_regex, two, misspelt, no_prompt, number, cut, own = tiny.batch(iter(items), **shared)
    assert [one.text, two.text] == [tiny.generate(p, **shared).text for p in ("one", messages)]
    assert own.value == "own"
    assert isinstance(bad_regex, GrammarError)
    assert isinstance(cut, LengthError)
    assert all(isinstance(error, RequestError) for error in (misspelt, no_prompt, number))
    assert "'max_token'" in str(misspelt)


def test_a_shared_iterator_holds_for_every_item(tiny):
    results = tiny.batch(
        ["one", "two", "three"],
        grammar={"type": "string", "x-edge-list": "rooms"},
        lists={"rooms": iter(["hall", "cellar", "attic"])},
        ban=(word for word in ["hall", "attic"]),
        allow_tokens=iter(range(2, 200)),
        decline=False,  # the prompts name no room
    )
    assert [result.value for result in results] == ["cellar"] * 3


@pytest.mark.parametrize(
    ("items", "shared"), [("one", {}), ({"prompt": "x"}, {}), (None, {}), (["x"], {"seed": 1})]
)
def test_a_fault_of_the_whole_batch_is_raised(tiny, items, shared):
    with pytest.raises(RequestError):
        tiny.batch(items, **shared)
