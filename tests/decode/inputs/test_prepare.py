import pytest

from edge_automata import Regex
from edge_decode import RequestError
from edge_decode.inputs.chat import PromptEncoder

LONG = "word " * 2000


@pytest.mark.parametrize(
    ("prompt", "system"),
    [(LONG, None), ("x", LONG), ([{"role": "user", "content": ""}] * 2000, None)],
    ids=["prompt", "system", "messages"],
)
def test_what_cannot_fit_is_refused_without_being_tokenized(tiny, monkeypatch, prompt, system):
    monkeypatch.delattr(PromptEncoder, "encode")
    with pytest.raises(RequestError, match="Shorten the prompt"):
        tiny.generate(prompt, system=system)


@pytest.mark.parametrize("max_tokens", [8, 10**6])
@pytest.mark.parametrize("length", [400, 10**5])
def test_a_grammar_that_no_context_holds_is_blamed_itself(tiny, max_tokens, length):
    with pytest.raises(RequestError, match="Lower a minimum"):
        tiny.generate("x", Regex(f"#{{{length}}}"), max_tokens)
