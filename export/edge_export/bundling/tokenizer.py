"""What export asks of a bundle's tokenizer, wherever its files came from."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from edge_automata import Vocabulary
from edge_decode.loading import scores_all_text
from edge_export.errors import ExportError

LEAST_TOKENS = 16
"""Of the text that a graph is checked on."""


def require_fit(model: object, vocabulary: Vocabulary, tokens: Sequence[int], width: int) -> None:
    """`tokens` are the check text's, and `width` is the number of logits that `model` gives."""
    if len(tokens) < LEAST_TOKENS or max(tokens) >= width or not scores_all_text(vocabulary, width):
        raise ExportError(
            f"{model}: the tokenizer, of {len(vocabulary)} tokens, does not fit the model, of "
            f"{width}. Use the tokenizer that the model was trained with."
        )


def write_end_tokens(model: object, folder: Path, named: Iterable[int], size: int) -> None:
    """All that are `named`, since chat models often name the end of a turn in only one place.

    `size` is the number of tokens that both the tokenizer and the model have.
    """
    ends = [token for token in dict.fromkeys(named) if 0 <= token < size]
    if not ends:
        raise ExportError(
            f"{model}: names no end token. Set eos_token_id in its generation_config.json."
        )
    content = json.dumps({"eos_token_id": ends})
    (folder / "generation_config.json").write_bytes(content.encode() + b"\n")
