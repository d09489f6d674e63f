"""`generate` of transformers on a tiny random model. Python's `re` and Pydantic judge the texts."""

import re
from typing import Literal

import pytest
from pydantic import BaseModel

from edge_automata import (
    Choice,
    GrammarError,
    Regex,
    Terms,
    Vocabulary,
    VocabularyError,
    compile_grammar,
)
from edge_automata.transformers import LogitsProcessor
from tests.families import family_folder

torch = pytest.importorskip("torch", reason="needs the [export] extra")
transformers = pytest.importorskip("transformers", reason="needs the [export] extra")

PATTERN = "(yes|no), [a-f]{2,6} [0-9]{1,3}"
PROMPTS = ["Say it", "Say it, and then say it once more"]


@pytest.fixture(scope="module")
def tokenizer():
    folder = family_folder("small_bytes")
    loaded = transformers.PreTrainedTokenizerFast.from_pretrained(folder, padding_side="left")
    loaded.pad_token = loaded.eos_token
    return loaded


@pytest.fixture(scope="module")
def model(tokenizer):
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=len(tokenizer) + 300,
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        initializer_range=0.5,
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.pad_token_id,
    )
    return transformers.LlamaForCausalLM(config).eval()


@pytest.fixture
def constrain(tokenizer):
    vocabulary = Vocabulary.load(tokenizer)
    return lambda spec, terms=None: LogitsProcessor(compile_grammar(spec, vocabulary, False), terms)


@pytest.fixture
def generate(model, tokenizer):
    def run(processor, prompts, **options):
        inputs = tokenizer(prompts, return_tensors="pt", padding=True, return_token_type_ids=False)
        output = model.generate(
            **inputs, logits_processor=[processor], max_new_tokens=40, **options
        )
        texts = tokenizer.batch_decode(output[:, inputs.input_ids.shape[1] :])
        return [re.sub(f"({re.escape(tokenizer.eos_token)})+$", "", text) for text in texts]

    return run


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"do_sample": True, "top_k": 3, "num_return_sequences": 3},
        {"num_beams": 4, "num_return_sequences": 4},
        {"num_beams": 3, "do_sample": True},
        {"min_new_tokens": 30, "no_repeat_ngram_size": 1},
    ],
    ids=str,
)
def test_every_answer_matches_in_call_after_call(constrain, generate, options):
    processor = constrain(Regex(PATTERN))
    for prompts in (PROMPTS, PROMPTS, PROMPTS[::-1], PROMPTS[:1], [f"{PROMPTS[0]}!"]):
        answers = generate(processor, prompts, **options)
        assert len(answers) == len(prompts) * options.get("num_return_sequences", 1)
        assert all(re.fullmatch(PATTERN, answer) for answer in answers), answers


def test_padding_and_drafts_do_not_change_a_greedy_answer(constrain, generate, model):
    processor = constrain(Regex(PATTERN))
    assistant = transformers.LlamaForCausalLM(model.config).eval()
    assistant.generation_config.assistant_confidence_threshold = 0
    for prompt, expected in zip(PROMPTS, generate(processor, PROMPTS), strict=True):
        for options in ({}, {"prompt_lookup_num_tokens": 3}, {"assistant_model": assistant}):
            assert generate(processor, [prompt], **options) == [expected]


def test_more_beams_than_answers(constrain, generate):
    answers = generate(
        constrain(Choice(["a", "b"])), PROMPTS[:1], num_beams=6, num_return_sequences=4
    )
    assert set(answers[:2]) == set(answers) == {"a", "b"}


def test_a_prompt_that_holds_the_last_answer_gets_a_new_one(constrain, generate, tokenizer):
    processor, prompt = constrain(Choice(["7"])), "Say:"
    for after in ("", "And again:", ""):
        assert generate(processor, [prompt]) == ["7"]
        prompt += f"7{tokenizer.eos_token}{after}"


def test_a_class_or_a_schema_is_a_grammar(constrain, generate):
    class Lamp(BaseModel):
        state: Literal["on", "off"]

    for spec in (Lamp, Lamp.model_json_schema()):
        for answer in generate(constrain(spec, Terms(ban=["on"])), PROMPTS):
            assert Lamp.model_validate_json(answer).state == "off"


def test_allowed_scores_are_unchanged(constrain, tokenizer):
    scores = torch.randn(1, len(tokenizer) - 1, dtype=torch.bfloat16)
    masked = constrain(Regex("[ab]"))(torch.tensor([[5]]), scores)
    kept = masked[0].isfinite().nonzero()[:, 0].tolist()
    assert sorted(tokenizer.batch_decode(kept)) == ["a", "b"]
    assert torch.equal(masked[0, kept], scores[0, kept])
    assert scores.isfinite().all()


def test_a_tokenizer_object_is_read_as_its_files_are(tokenizer):
    folder, given = Vocabulary.load(family_folder("small_bytes")), Vocabulary.load(tokenizer)
    assert given.token_bytes == folder.token_bytes
    assert given.control_tokens == folder.control_tokens
    assert given.end_tokens == (tokenizer.eos_token_id,)
    bare = Vocabulary.load(tokenizer.backend_tokenizer)
    assert bare.encode(PROMPTS[1]) == folder.encode(PROMPTS[1])
    with pytest.raises(VocabularyError, match="pass end_tokens"):
        LogitsProcessor(compile_grammar(Regex("a"), bare))
    with pytest.raises(VocabularyError, match="not a path or a fast tokenizer"):
        Vocabulary.load(object())
    with pytest.raises(GrammarError, match="use compile_grammar"):
        LogitsProcessor(Regex("a"))
