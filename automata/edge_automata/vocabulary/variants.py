"""Builds variants of a Hugging Face tokenizer that treat a control token's text as plain text.

The variants differ in when they add a leading space and whether they normalize. They share one BPE
or Unigram model, which is large and slow to load. Each is built on first use, because loading a
grammar and computing masks need none of them.
"""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import tokenizers

from edge_automata.errors import VocabularyError
from edge_automata.vocabulary.tokens import AddedToken, iter_steps

Step = dict[str, Any]


class TokenizerVariants:
    """One `tokenizers.Tokenizer` for each position that a text can have."""

    def __init__(
        self, path: Path | str, source: str, document: dict[str, Any], added: Sequence[AddedToken]
    ) -> None:
        self._path = path
        self._added = added
        # The file's bytes, which are smaller than a str, until the tokenizer takes their place.
        self._source: Any = _pin_added_ids(source, document, added).encode()
        self._normalizers = list(iter_steps(document.get("normalizer")))
        self._pre_tokenizers = list(iter_steps(document.get("pre_tokenizer")))

    @cached_property
    def for_prompt_start(self) -> Any:
        """The tokenizer for the text at the start of a prompt."""
        return self._build(self._normalizers, self._pre_tokenizers)

    @cached_property
    def after_control_token(self) -> Any:
        """The tokenizer for prompt text that follows a control token."""
        splitters = [
            _drop_prefix_space(step) if step.get("prepend_scheme") == "first" else step
            for step in self._pre_tokenizers
        ]
        if splitters == self._pre_tokenizers:
            return self.for_prompt_start
        return self._build(self._normalizers, splitters)

    @cached_property
    def for_continuation(self) -> Any:
        """The tokenizer for text that continues other text. It keeps the bytes unchanged."""
        spaces = [step for step in self._normalizers if step.get("pattern") == {"String": " "}]
        return self._build(spaces, [_drop_prefix_space(step) for step in self._pre_tokenizers])

    @cached_property
    def leading_tokens(self) -> list[int]:
        """The tokens that the post-processor puts before a text: the BOS token, or none."""
        processed = self._original.post_process(self.for_prompt_start.encode("a 1"))
        mask = [*processed.special_tokens_mask, 0]
        return list(processed.ids[: mask.index(0)])

    @property
    def _original(self) -> Any:
        if not isinstance(source := self._source, bytes):
            return source
        try:
            tokenizer = tokenizers.Tokenizer.from_buffer(source)
        except Exception as error:  # `tokenizers` raises plain Exception
            raise VocabularyError(
                f"{self._path}: tokenizers {tokenizers.__version__} cannot load it ({error}). "
                "Copy the file again, or upgrade tokenizers"
            ) from error
        tokenizer.no_padding()
        tokenizer.no_truncation()
        if isinstance(tokenizer.model, tokenizers.models.BPE):
            tokenizer.model.dropout = None
        self._source = tokenizer
        return tokenizer

    def _build(self, normalizers: list[Step], pre_tokenizers: list[Step]) -> Any:
        model = self._original.model
        skeleton = {
            "normalizer": {"type": "Sequence", "normalizers": normalizers},
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": pre_tokenizers},
            "model": {"type": "BPE", "vocab": {}, "merges": []},
        }
        tokenizer = tokenizers.Tokenizer.from_str(json.dumps(skeleton))
        tokenizer.model = model
        # Control tokens must be added too, because `tokenizers` assigns ids in order.
        tokenizer.add_tokens([_convert_added_token(token) for token in self._added])
        tokenizer.encode_special_tokens = True
        return tokenizer


def _convert_added_token(token: AddedToken) -> Any:
    return tokenizers.AddedToken(
        token.content,
        special=token.is_control,
        lstrip=token.lstrip,
        rstrip=token.rstrip,
        single_word=token.single_word,
        normalized=token.normalized,
    )


def _drop_prefix_space(step: Step) -> Step:
    if step["type"] == "Metaspace":
        return {k: v for k, v in step.items() if k != "add_prefix_space"} | {
            "prepend_scheme": "never"
        }
    return step | {"add_prefix_space": False} if step["type"] == "ByteLevel" else step


def _pin_added_ids(source: str, document: dict[str, Any], added: Sequence[AddedToken]) -> str:
    """Returns the source of a tokenizer.json in which the added tokens keep their ids.

    `tokenizers` renumbers added tokens to close gaps, but leaves the ids in the model's vocabulary
    alone. So if there are gaps, the added tokens are copied into that vocabulary.
    """
    model = document["model"]
    vocab = model["vocab"]
    if isinstance(vocab, dict):
        outside = [token for token in added if token.content not in vocab]
    else:
        outside = [token for token in added if token.id >= len(vocab)]
    if all(token.id == expected for expected, token in enumerate(outside, start=len(vocab))):
        return source
    if not isinstance(vocab, dict):
        raise VocabularyError(
            "the ids of its added tokens have gaps, which a Unigram tokenizer does not allow. "
            "Save the tokenizer again with transformers"
        )
    pinned = vocab | {token.content: token.id for token in outside}
    return json.dumps(document | {"model": model | {"vocab": pinned}})
