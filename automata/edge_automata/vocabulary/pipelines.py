"""The tokenizer's own pipeline, in the variants that we need, none matching a control token.

The variants share one model, which is the part that is slow to load and large. Each is built
when first used, since loading a grammar and masking by it need none.
"""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import tokenizers

from edge_automata.errors import VocabularyError
from edge_automata.vocabulary.added import AddedToken
from edge_automata.vocabulary.pieces import steps

Step = dict[str, Any]


class Pipelines:
    def __init__(
        self, path: Path, source: str, document: dict[str, Any], added: Sequence[AddedToken]
    ) -> None:
        self._path = path
        self._added = added
        self._source = _pin_added_ids(source, document, added).encode()  # half a str's size
        self._normalizers = list(steps(document.get("normalizer")))
        self._pre_tokenizers = list(steps(document.get("pre_tokenizer")))

    @cached_property
    def opening(self) -> Any:
        """For the text that a prompt starts with."""
        return self._build(self._normalizers, self._pre_tokenizers)

    @cached_property
    def after_control(self) -> Any:
        """For the text of a prompt that follows a control token."""
        splitters = [
            _without_prefix(step) if step.get("prepend_scheme") == "first" else step
            for step in self._pre_tokenizers
        ]
        if splitters == self._pre_tokenizers:
            return self.opening
        return self._build(self._normalizers, splitters)

    @cached_property
    def continuing(self) -> Any:
        """For text that continues other text, and whose bytes must stay as they are."""
        spaces = [step for step in self._normalizers if step.get("pattern") == {"String": " "}]
        return self._build(spaces, [_without_prefix(step) for step in self._pre_tokenizers])

    @cached_property
    def leading_tokens(self) -> list[int]:
        """What the post-processor puts before a text: the BOS token, or nothing."""
        processed = self._whole.post_process(self.opening.encode("a 1"))
        mask = [*processed.special_tokens_mask, 0]
        return list(processed.ids[: mask.index(0)])

    @cached_property
    def _whole(self) -> Any:
        try:
            tokenizer = tokenizers.Tokenizer.from_buffer(self._source)
        except Exception as error:  # the library raises nothing narrower
            raise VocabularyError(
                f"{self._path}: tokenizers {tokenizers.__version__} cannot load it ({error}). "
                "Copy the file again, or upgrade tokenizers"
            ) from error
        tokenizer.no_padding()
        tokenizer.no_truncation()
        if isinstance(tokenizer.model, tokenizers.models.BPE):
            tokenizer.model.dropout = None
        return tokenizer

    def _build(self, normalizers: list[Step], pre_tokenizers: list[Step]) -> Any:
        model = self._whole.model
        outline = {
            "normalizer": {"type": "Sequence", "normalizers": normalizers},
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": pre_tokenizers},
            "model": {"type": "BPE", "vocab": {}, "merges": []},
        }
        tokenizer = tokenizers.Tokenizer.from_str(json.dumps(outline))
        tokenizer.model = model
        # Control tokens are added too, since the library numbers tokens in the order they come.
        tokenizer.add_tokens([_library_token(token) for token in self._added])
        tokenizer.encode_special_tokens = True
        return tokenizer


def _library_token(token: AddedToken) -> Any:
    return tokenizers.AddedToken(
        token.content,
        special=token.is_control,
        lstrip=token.lstrip,
        rstrip=token.rstrip,
        single_word=token.single_word,
        normalized=token.normalized,
    )


def _without_prefix(step: Step) -> Step:
    if step["type"] == "Metaspace":
        return {k: v for k, v in step.items() if k != "add_prefix_space"} | {
            "prepend_scheme": "never"
        }
    return step | {"add_prefix_space": False} if step["type"] == "ByteLevel" else step


def _pin_added_ids(source: str, document: dict[str, Any], added: Sequence[AddedToken]) -> str:
    """The library closes holes among the ids of added tokens, but not among the model's."""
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
            "the ids of its added tokens leave holes, which a Unigram tokenizer cannot have. "
            "Save the tokenizer again with transformers"
        )
    pinned = vocab | {token.content: token.id for token in outside}
    return json.dumps(document | {"model": model | {"vocab": pinned}})
