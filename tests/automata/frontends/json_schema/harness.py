"""A vocabulary of single bytes, and the scoring of a schema against labelled instances."""

import json
import tempfile
from functools import cache
from pathlib import Path

from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from edge_automata import GrammarError, JsonSchema, Vocabulary, compile_grammar

DATA = Path(__file__).resolve().parents[5] / "shared" / "data"
DRAFTS = {
    "draft4": "http://json-schema.org/draft-04/schema#",
    "draft7": "http://json-schema.org/draft-07/schema#",
    "draft2020-12": "https://json-schema.org/draft/2020-12/schema",
}


@cache
def byte_vocabulary():
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: at for at, letter in enumerate(letters)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(["<end>"])
    with tempfile.TemporaryDirectory() as folder:
        tokenizer.save(f"{folder}/tokenizer.json")
        return Vocabulary.load(f"{folder}/tokenizer.json", end_tokens=["<end>"])


def compiled(schema, **options):
    return compile_grammar(JsonSchema(schema, **options), byte_vocabulary(), precompute=False)


def spell(value):
    return json.dumps(value, ensure_ascii=False)


def with_draft(group):
    """Returns the schema of a group of the official suite, with the draft that its folder names."""
    schema = group["schema"]
    draft = DRAFTS.get(group["id"].split("/")[0])
    return {"$schema": draft, **schema} if draft and isinstance(schema, dict) else schema


def outcome(group):
    """Returns `pass`, `refused`, `incomplete` (refuses a valid instance) or `unsound`."""
    tests = group["tests"]
    try:
        grammar = compiled(with_draft(group), extra_keys=True)
    except GrammarError as error:
        is_right = "matches nothing" in error.reason and not any(test["valid"] for test in tests)
        return "pass" if is_right else "refused"
    wrong = {t["valid"] for t in tests if grammar.accepts(spell(t["data"])) != t["valid"]}
    return "unsound" if False in wrong else "incomplete" if wrong else "pass"
