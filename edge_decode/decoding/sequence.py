"""One answer as it grows. This is where each token is sampled, under the grammar and the budget."""

from collections.abc import Iterable
from copy import copy
from functools import partial
from itertools import accumulate, zip_longest
from typing import NamedTuple

import numpy as np

from edge_automata.runtime import Continuation, Mask
from edge_decode.decoding.copy_bias import CopyBias
from edge_decode.decoding.kernels import NO_TOKEN
from edge_decode.decoding.sampler import LogitsProcessor, Sampler
from edge_decode.decoding.spelling import keep_open, merge_python_spellings
from edge_decode.decoding.stop_strings import StopStrings
from edge_decode.inputs.prepare import PreparedRequest
from edge_decode.model.backends import Logits
from edge_decode.model.prefix_cache import common_prefix_length
from edge_decode.parsers.tools import ToolsParser


class Pick(NamedTuple):
    """What the model thought of a sampled token, before the mask."""

    logprob: float
    masked_logprob: float
    """The same among the allowed tokens alone."""
    overruled: int | None
    """The model's likeliest token, if the mask forbade it."""


_NEGLIGIBLE = 8.0
"""Logits this far below that of the sampled token are left out of its probability, for speed."""
_FREE_PICK = Pick(0.0, 0.0, None)
"""Nothing looks at the picks of an answer without a grammar."""


class Sequence:
    """The tokens of one answer, without its prompt and its end token."""

    def __init__(self, prepared: PreparedRequest, fast_forward: bool = True) -> None:
        self._prepared = prepared
        self.fast_forward = fast_forward
        self.processor = LogitsProcessor(prepared.request.sampling, prepared.vocabulary)
        self._copy_bias = None
        if prepared.copies_arguments and isinstance(prepared.parser, ToolsParser):
            source = "\n".join(prepared.terms.source)
            self._copy_bias = CopyBias(source, prepared.parser, prepared.vocabulary)
        self._reset()

    def _reset(self) -> None:
        prepared, sampling = self._prepared, self._prepared.request.sampling
        self.tokens: list[int] = []
        self.data = bytearray()
        """The tokens' bytes, without a stop string and what follows it."""
        self.picks: list[Pick | None] = []
        """One for each token and for a sampled end token. None if it was not sampled."""
        self.matcher = prepared.new_matcher()
        self.stop_strings = StopStrings(sampling.stop, prepared.parser) if sampling.stop else None
        self.refused: list[Continuation] = []
        """For each token that the budget refused: the whole answer as it would have gone on."""
        self.is_cut_off = False
        """Whether the tokens ran out with no steering, so that the text may be unfinished."""
        self._sampler = Sampler(sampling, prepared.vocabulary)
        self._has_stopped = False

    @property
    def is_finished(self) -> bool:
        return self._has_stopped or self.is_cut_off or self.matcher.is_finished

    @property
    def forced_tokens(self) -> int:
        return self.picks[: len(self.tokens)].count(None)

    @property
    def cuts(self) -> list[int]:
        """The byte offsets at which running out of tokens changed the text."""
        return [cut for refused in self.refused if (cut := self.find_cut(refused)) is not None]

    def list_offsets(self) -> list[int]:
        """Returns where each token starts, and where the last one ends, in bytes."""
        texts = self.matcher.vocabulary.token_bytes
        return [0, *accumulate(len(texts[token]) for token in self.tokens)]

    def append_sampled(self, logits: Logits) -> list[int]:
        """Samples one token and appends it. Returns it, or nothing if the answer ends instead."""
        self.processor.apply(logits, self.tokens)
        if self._copy_bias:
            self._copy_bias.apply(logits, self.data)
        mask = self.matcher.compute_mask()
        if self._prepared.is_greedy_json:
            merge_python_spellings(logits, mask, self.matcher.vocabulary)
            keep_open(logits, self.data, self.matcher.vocabulary)
        token = self._sampler.sample(logits, mask)
        pick = _describe_pick(logits, mask, token) if self._prepared.constraint else _FREE_PICK
        if token != NO_TOKEN and not self.matcher.advance(token):
            self._note_refusal(self.matcher.preview(token))
            token = self._steer(logits) if self.matcher.steers else NO_TOKEN
        self.is_cut_off = token == NO_TOKEN
        ends = self.is_cut_off or token in self.matcher.vocabulary.end_tokens
        if ends:
            self.picks.append(pick)
        else:
            self._append(token, pick)
        self._apply_stop_strings(is_last=self.matcher.is_finished)
        return [] if ends else [token]

    def append_forced(self) -> list[int]:
        """Appends the tokens that the grammar leaves no choice about, and returns them."""
        if self.is_finished or not self.fast_forward:
            return []
        tokens, refused = self.matcher.advance_forced()
        for count, token in enumerate(tokens, 1):
            self._append(token, None)
            if self._apply_stop_strings(is_last=self.matcher.is_finished and count == len(tokens)):
                return tokens[:count]
        if refused:
            self._note_refusal(refused)
            self.is_cut_off = not self.matcher.steers
        return tokens

    def restart(self, tokens: Iterable[int]) -> None:
        """Replaces the answer with tokens that the grammar allows, as far as the budget does."""
        given = list(tokens)
        picks = self.picks[: common_prefix_length(self.tokens, given)]
        self._reset()
        for token, pick in zip_longest(given, picks):
            if self.is_finished:
                break
            if not self.matcher.advance(token):
                self._note_refusal(self.matcher.preview(token))
                self.is_cut_off = not self.matcher.steers
                break
            if token not in self.matcher.vocabulary.end_tokens:
                self._append(token, pick)
            self._apply_stop_strings(is_last=self.matcher.is_finished)
        self.append_forced()

    def find_cut(self, refused: Continuation) -> int | None:
        """Returns where this text leaves a refused one, or None if they are the same whole answer.

        The same text in other tokens counts as cut at its end, since the model goes on differently.
        """
        if refused.is_final and refused.text == self.data:
            return None
        return common_prefix_length(refused.text, self.data)

    def fork(self) -> "Sequence":
        """Returns a copy that goes its own way. The two share their random generator."""
        other = copy(self)
        other.matcher = self.matcher.fork()
        other.stop_strings = self.stop_strings and self.stop_strings.fork()
        other.tokens, other.data = self.tokens.copy(), self.data.copy()
        other.refused, other.picks = self.refused.copy(), self.picks.copy()
        return other

    def _steer(self, logits: Logits) -> int:
        """Samples again, among the tokens after which the answer can still be finished."""
        mask = self.matcher.compute_mask().copy()
        if (fitting := self.matcher.find_fitting_token()) is not None:
            self._sampler.mask_lower_logits(logits, mask, fitting)  # testing a token is slow
        self.matcher.restrict_to_budget(mask)
        while (token := self._sampler.sample(logits, mask)) != NO_TOKEN:
            if self.matcher.advance(token):
                break
            mask.view("uint8")[token // 8] ^= 1 << token % 8
        return token

    def _note_refusal(self, refused: Continuation) -> None:
        self.refused.append(refused._replace(text=bytes(self.data) + refused.text))

    def _append(self, token: int, pick: Pick | None) -> None:
        self.tokens.append(token)
        self.picks.append(pick)
        self.data += self.matcher.vocabulary.token_bytes[token]

    def _apply_stop_strings(self, is_last: bool) -> bool:
        """Takes back the text from a stop string on, if one now ends the answer."""
        if self.stop_strings is None:
            return False
        could_end = partial(self.matcher.could_end, self.tokens)
        if (end := self.stop_strings.find(self.data, is_last, could_end)) is None:
            return False
        self._has_stopped = True
        spare, texts = len(self.data) - end, self.matcher.vocabulary.token_bytes
        del self.data[end:]
        while self.tokens and (spare := spare - len(texts[self.tokens[-1]])) >= 0:
            self.tokens.pop()
        return True


def _describe_pick(logits: Logits, mask: Mask, token: int) -> Pick:
    near = np.flatnonzero(logits >= logits[token] - _NEGLIGIBLE)
    if token == NO_TOKEN or not len(near):
        return _FREE_PICK
    is_allowed = (mask.take(near >> 5, mode="clip") >> (near & 31) & 1).astype(bool)
    is_allowed &= near < 32 * len(mask)  # a model may have more logits than tokens
    with np.errstate(all="ignore"):  # the logit of a forbidden token may be anything
        weights = np.exp(logits[near] - logits[token], dtype=np.float64)
        logprobs = -np.log([weights.sum(), weights[is_allowed].sum()])
    best = weights.argmax()
    return Pick(
        float(logprobs[0]), float(logprobs[1]), None if is_allowed[best] else int(near[best])
    )
