"""Constrains `model.generate` of Hugging Face transformers to a grammar.

This module imports neither transformers nor PyTorch. It uses only the tensors that it is given.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_automata.errors import GrammarError, VocabularyError
from edge_automata.grammar import Grammar, get_vocabulary
from edge_automata.matcher import Matcher
from edge_automata.terms import Terms

__all__ = ["LogitsProcessor"]

_Ids = NDArray[np.int64]


class LogitsProcessor:
    """Masks the tokens that a grammar forbids. Pass it to `generate` as `logits_processor=[...]`.

    It works with batches, sampling, beams and assisted decoding. It can serve one `generate` call
    after another, but not two at once.
    """

    def __init__(self, grammar: Grammar, terms: Terms | None = None) -> None:
        if not isinstance(grammar, Grammar):
            raise GrammarError(
                f"a LogitsProcessor takes a compiled Grammar, not {type(grammar).__name__}; "
                "use compile_grammar(spec, Vocabulary.load(tokenizer))"
            )
        vocabulary = get_vocabulary(grammar)
        if not vocabulary.end_tokens:
            raise VocabularyError(
                "the grammar's vocabulary has no end token, so no answer could end; "
                "pass end_tokens to Vocabulary.load"
            )
        self._size, self._end_tokens = len(vocabulary), vocabulary.end_tokens
        self._start = grammar.matcher(terms)
        # Assisted decoding scores a draft past its end token, which looks like a new call, and
        # then goes back. So the call before the latest is kept too.
        self._calls: list[_GenerateCall] = []

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        """Returns a copy of `scores` [rows, logits] with -inf for each token that is forbidden."""
        ids = input_ids.cpu().numpy().astype(np.int64)
        call = next((call for call in self._calls if call.follow(ids)), None)
        if call is None:
            call = _GenerateCall(ids, self._start, self._end_tokens)
        self._calls = [call, *(other for other in self._calls if other is not call)][:2]

        # Logits may be wider than the vocabulary, and the bits for those stay clear.
        width = scores.shape[-1]
        masks = np.zeros((len(ids), -(-max(self._size, width) // 32)), np.int32)
        for row, mask in zip(call.rows, masks, strict=True):
            if row.is_open:
                row.matcher.fill_mask(mask)
        bits = np.unpackbits(masks.view(np.uint8), axis=1, bitorder="little")
        bits[np.ix_([not row.is_open for row in call.rows], self._end_tokens)] = 1
        allowed = scores.new_tensor(bits[:, :width]).bool()

        masked = scores.masked_fill(~allowed, -np.inf)
        # If another processor, such as min_new_tokens, left no allowed token, the grammar wins.
        is_blocked = masked.isneginf().all(dim=-1, keepdim=True)
        return masked.masked_fill(is_blocked & allowed, 0.0)


class _Row:
    """A matcher that follows one row of the batch, whose tokens beam search may replace."""

    def __init__(self, matcher: Matcher, end_tokens: tuple[int, ...]) -> None:
        self.matcher = matcher
        self.is_open = True
        """False once the answer has ended, or has a token that the grammar forbids."""
        self.has_ended = False
        self._end_tokens = end_tokens
        self._taken: _Ids = np.zeros(0, np.int64)

    def seek(self, answer: _Ids) -> None:
        """Rolls back to what `answer` shares with the tokens taken so far, and takes the rest."""
        shared = min(len(answer), len(self._taken))
        differences = np.flatnonzero(answer[:shared] != self._taken[:shared])
        count = int(differences[0]) if differences.size else shared
        self.matcher.rollback(len(self._taken) - count)
        for token in answer[count:].tolist():
            if token in self._end_tokens or not self.matcher.advance(token):
                break
            count += 1
        self._taken, self.is_open = answer[:count], count == len(answer)
        self.has_ended = not self.is_open and answer[count] in self._end_tokens


class _GenerateCall:
    """One call of `generate`. transformers does not say when one starts, so the ids must tell."""

    def __init__(self, prompts: _Ids, start: Matcher, end_tokens: tuple[int, ...]) -> None:
        self.rows = [_Row(start.fork(), end_tokens) for _ in prompts]
        self._prompts = self._latest = prompts
        self._may_have_beams = len({prompt.tobytes() for prompt in prompts}) < len(prompts)

    def follow(self, ids: _Ids) -> bool:
        """Moves the rows to `ids`, and returns whether those are a step of this call.

        They are if each row is its prompt, or adds one token to the start of an earlier row.
        """
        start = self._prompts.shape[1]
        if not np.array_equal(ids[:, :start], self._prompts):
            return False
        known = {row[start : ids.shape[1] - 1].tobytes() for row in self._latest}
        if not all(row[start:-1].tobytes() in known for row in ids):
            return False
        for row, tokens in zip(self.rows, ids, strict=True):
            row.seek(tokens[start:])
        self._latest = ids
        # Once every answer has ended, only beam search would take another step.
        return any(row.is_open or (row.has_ended and self._may_have_beams) for row in self.rows)
