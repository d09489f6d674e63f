"""A bundle's `tuning.json`: the grammars that `edge-decode tune` trained its model for."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any
from zlib import crc32

from edge_automata import Grammar
from edge_automata.runtime import make_spec_key
from edge_decode.bundle.manifest import make_damaged_error
from edge_decode.bundle.reader import TUNING_FILE, Bundle


@dataclass(frozen=True)
class TunedGrammar:
    grammar_sha256: str
    data_sha256: str
    """Of the file of examples."""
    trained_on: Sequence[int]
    """The CRC-32 of each prompt that the model has seen. Only others can measure it."""
    held_out: Mapping[str, Any]
    """The figures that `tune` ended with, under "tuned" and "taught_only"."""


@dataclass(frozen=True)
class TuningRecord:
    base_model: str
    seed: int
    steps: int
    grammars: Mapping[str, TunedGrammar]

    def write(self, folder: Path) -> None:
        (folder / TUNING_FILE).write_bytes(json.dumps(asdict(self)).encode() + b"\n")

    def find(self, name: str, grammar: Grammar) -> TunedGrammar | None:
        """Returns None if the model was not tuned for that name, or the grammar has changed."""
        tuned = self.grammars.get(name)
        return tuned if tuned and tuned.grammar_sha256 == hash_grammar(grammar) else None


def read_tuning(bundle: Bundle) -> TuningRecord | None:
    """Returns None if the bundle's model is not tuned. Raises BundleError."""
    if not bundle.has_added(TUNING_FILE):
        return None
    content = bundle.read_added(TUNING_FILE)
    try:
        document = json.loads(content)
        grammars = {
            name: TunedGrammar(*(entry[key] for key in TunedGrammar.__dataclass_fields__))
            for name, entry in document["grammars"].items()
        }
        return TuningRecord(document["base_model"], document["seed"], document["steps"], grammars)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise make_damaged_error(bundle.path, f"{TUNING_FILE} is not valid ({error})") from None


def hash_grammar(grammar: Grammar) -> str:
    """Returns the SHA-256 of its source, so it is the same for every tokenizer and release."""
    source: Any = make_spec_key(grammar.spec)
    return sha256(source[0]).hexdigest()


def hash_prompt(prompt: str) -> int:
    return crc32(prompt.encode())
