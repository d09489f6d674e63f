import json
import shutil

import pytest
import tiktoken
from hypothesis import given, settings
from hypothesis import strategies as st
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer, models, pre_tokenizers

from edge_automata.errors import VocabularyError
from edge_automata.vocabulary import Vocabulary
from tests.families import (
    FAMILIES,
    MISSING_BYTES,
    SMALL_FAMILIES,
    family_folder,
    family_vocabulary,
    makers_file,
    makers_ranks,
)

SAMPLES = ['{"name": "Zoë", "n": [1024, -3.5e7]}', " two  spaces\n\tand a tab ", "日本語 😀 𝔘"]
TRAPS = ["<s>", "</s>", "<unk>", "<|im_end|>", "<tool_call>", "[INST]", "▁", "e\u0301", "<0x41>"]
texts = st.lists(st.text(max_size=6) | st.sampled_from([*TRAPS, " ", "    ", "naïve"])).map("".join)


def spelled(vocabulary, tokens):
    return b"".join(vocabulary.token_bytes[token] for token in tokens)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(family_folder("small_bytes"), tmp_path / "model")


def edit(path, change):
    document = json.loads(path.read_text(encoding="utf-8"))
    change(document)
    path.write_text(json.dumps(document))


@pytest.mark.parametrize("name", ["qwen", "tekken"])
def test_agrees_with_tiktoken(name):
    ranks, pattern, first = makers_ranks(name)
    vocabulary = family_vocabulary(name)
    assert vocabulary.token_bytes[first : first + len(ranks)] == tuple(sorted(ranks, key=ranks.get))
    oracle = tiktoken.Encoding(name, pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    for text in SAMPLES + TRAPS:
        assert vocabulary.encode(text) == [first + rank for rank in oracle.encode(text)]


def test_agrees_with_sentencepiece():
    oracle = SentencePieceProcessor(model_file=str(makers_file("mistral")))
    vocabulary = family_vocabulary("mistral")
    assert len(vocabulary) == oracle.vocab_size()
    lead = oracle.piece_to_id("x")
    for token, data in enumerate(vocabulary.token_bytes):
        is_control = oracle.is_control(token) or oracle.is_unknown(token)
        assert (token in vocabulary.control_tokens) == is_control
        if oracle.is_byte(token):
            assert data == bytes([token - oracle.piece_to_id("<0x00>")])
        elif not is_control:
            assert "x" + data.decode() == oracle.decode([lead, token])
    for text in SAMPLES:
        assert vocabulary.encode(" " + text) == oracle.encode(text)


@pytest.mark.parametrize("name", ["smollm2", "gpt2"])
def test_agrees_with_tokenizers(name):
    oracle = Tokenizer.from_file(str(family_folder(name) / "tokenizer.json"))
    vocabulary = family_vocabulary(name)
    decoded = oracle.decode_batch([[i] for i in range(len(vocabulary))], skip_special_tokens=False)
    assert [data.decode(errors="replace") for data in vocabulary.token_bytes] == decoded
    for text in SAMPLES:
        assert vocabulary.encode(text) == oracle.encode(text).ids


@pytest.mark.parametrize("name", FAMILIES + SMALL_FAMILIES)
def test_encode_spells_the_text_without_control_tokens(name):
    vocabulary = family_vocabulary(name)
    known = set(vocabulary.token_bytes)

    def can_spell(char):
        return char.encode() in known or all(bytes([byte]) in known for byte in char.encode())

    @settings(derandomize=True, deadline=None, max_examples=60)
    @given(texts)
    def check(text):
        assert vocabulary.control_tokens.isdisjoint(vocabulary.encode(text))
        text = "".join(filter(can_spell, text))
        assert spelled(vocabulary, vocabulary.encode(text)) == text.encode()

    check()


def test_a_lone_surrogate_is_refused_with_its_place():
    with pytest.raises(VocabularyError, match="character 2 of the text is a lone surrogate"):
        family_vocabulary("small_bytes").encode("a\ud800")


def test_added_tokens_are_text_unless_special_or_markers():
    vocabulary = family_vocabulary("small_bytes")
    assert {vocabulary.token_bytes[token] for token in vocabulary.control_tokens} == {
        b"<|endoftext|>",
        b"<|im_start|>",
        b"<|im_end|>",
        b"<tool_call>",
        b"</tool_call>",
    }
    for text in ("    ", "naïve"):
        assert [vocabulary.token_bytes[t] for t in vocabulary.encode(text)] == [text.encode()]
    singles = {data[0] for data in vocabulary.token_bytes if len(data) == 1}
    assert singles == set(range(256)) - MISSING_BYTES


def test_a_marker_may_be_joined_from_parts_but_is_never_a_word_or_whitespace(folder):
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.add_tokens(["<|user|>", "assistant"])
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "chat_template.jinja").write_text("    {{ '<|' + messages[0].role + '|>' }}assistant")
    control = Vocabulary.load(folder).control_tokens
    assert tokenizer.token_to_id("<|user|>") in control
    assert control.isdisjoint(map(tokenizer.token_to_id, ["assistant", "    ", "<tool_call>"]))


def test_holes_in_the_ids_are_empty(folder):
    edit(folder / "tokenizer.json", lambda d: d["added_tokens"][-1].update(id=400))
    edit(folder / "tokenizer.json", lambda d: d["model"]["vocab"].pop("^"))
    vocabulary = Vocabulary.load(folder)
    assert len(vocabulary) == 401
    assert vocabulary.token_bytes.count(b"") == 401 - 363
    assert vocabulary.encode("naïve") == [400]
    assert vocabulary.encode("    ") == family_vocabulary("small_bytes").encode("    ")


def test_padding_truncation_and_prefix_space_do_not_reach_encode(folder):
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_padding(length=40)
    tokenizer.enable_truncation(2)
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    expected = family_vocabulary("small_bytes").encode(SAMPLES[0])
    assert Vocabulary.load(folder).encode(SAMPLES[0]) == expected


def test_where_end_tokens_come_from(folder):
    assert Vocabulary.load(folder / "tokenizer.json").end_tokens == ()
    assert Vocabulary.load(folder).end_tokens == (2,)
    (folder / "config.json").write_text('{"eos_token_id": 1}')
    assert Vocabulary.load(folder).end_tokens == (1, 2)
    (folder / "generation_config.json").write_text('\ufeff{"eos_token_id": [2, 0]}', "utf-8")
    assert Vocabulary.load(folder).end_tokens == (2, 0)
    assert Vocabulary.load(folder, end_tokens="<|endoftext|>").end_tokens == (0,)
    vocabulary = Vocabulary.load(folder, end_tokens=[1, "\n"])
    assert spelled(vocabulary, vocabulary.end_tokens) == b"<|im_start|>\n"
    assert vocabulary.control_tokens.issuperset(vocabulary.end_tokens)


@pytest.mark.parametrize("end", [-1, 364, "<eos>", "", True, 2.0])
def test_an_unknown_end_token_is_refused(folder, end):
    with pytest.raises(VocabularyError, match="end token"):
        Vocabulary.load(folder, end_tokens=[end])


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (models.WordPiece({"a": 0, "##b": 1}, unk_token="a"), "WordPiece"),
        (models.WordLevel({"a": 0}, unk_token="a"), "WordLevel"),
        (models.BPE({"a</w>": 0}, [], end_of_word_suffix="</w>"), "ends of words"),
        (models.BPE({"a": 0}, []), "does not spell spaces"),
    ],
)
def test_kinds_without_exact_bytes_are_refused(tmp_path, model, reason):
    Tokenizer(model).save(str(tmp_path / "tokenizer.json"))
    with pytest.raises(VocabularyError, match=rf"tokenizer\.json: .*{reason}"):
        Vocabulary.load(tmp_path)


@pytest.mark.parametrize("content", [None, b"", b"[]", b"{}", b'{"model": 3}', b"\x0a\xff\xfe"])
def test_a_missing_or_damaged_file_is_named(tmp_path, content):
    if content is not None:
        (tmp_path / "tokenizer.json").write_bytes(content)
    with pytest.raises(VocabularyError, match=r"tokenizer\.json: "):
        Vocabulary.load(tmp_path)
