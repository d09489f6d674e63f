import pytest

from edge_automata import Vocabulary
from edge_automata.vocabulary.chat_tokenizer import ChatTokenizer
from tests.families import FAMILIES, SMALL_FAMILIES, family_vocabulary

CHARACTERS = [*map(chr, range(0x100)), *"Жжאع中한ก😀\u200b\ufeff\ufffd\U00050000\U0010ffff"]


@pytest.mark.parametrize("family", [*SMALL_FAMILIES, *FAMILIES])
def test_the_characters_reported_are_those_that_the_prompt_loses(family):
    vocabulary = family_vocabulary(family)
    encoder = ChatTokenizer(vocabulary)

    def is_lost(character):
        tokens = encoder.encode(encoder.shield(f"a{character}1"))
        seen = b"".join(vocabulary.token_bytes[token] for token in tokens)
        return f"a{character}1".encode() not in seen

    lost = "".join(sorted(filter(is_lost, CHARACTERS)))
    assert vocabulary.dropped_characters(["".join(CHARACTERS), "aa"]) == lost
    assert bool(lost) == (family in ("smollm2", "small_bytes", "small_unigram"))


def test_a_result_reports_the_system_prompt_and_every_message(tiny, monkeypatch):
    known = frozenset(tiny.vocabulary.token_bytes) - {b"~", b"\xc3"}
    monkeypatch.setattr(Vocabulary, "_short_tokens", known)
    messages = [{"role": "user", "content": text} for text in ("éa", "ü中é")]
    assert tiny.generate(messages, max_tokens=1, system="~").dropped == "~éü"
    assert tiny.generate("plain", max_tokens=1).dropped == ""
