"""Turns proposed text into a draft of tokens, and verifies the draft against the model's logits."""

from dataclasses import dataclass, field
from itertools import accumulate

from edge_decode.decoding.sequence import Sequence
from edge_decode.decoding.speculative.proposer import Proposer
from edge_decode.model.backends import Logits

_MAX_TOKENS = 24
_MAX_BYTES = 160
_SAVING = 0.5
"""The share of a forward pass that an accepted step saves, as measured. It is under 1 because that
pass would also have let the next draft start from certain text."""


@dataclass
class Draft:
    """A guess at how a sequence goes on. It may be empty."""

    steps: list[list[int]] = field(default_factory=list)
    """Each is one guessed token, and the tokens that the grammar forces after it."""
    tokens: list[int] = field(default_factory=list)
    """The steps, end to end."""

    @property
    def offsets(self) -> list[int]:
        """How many of the tokens precede each choice: before the first step, and after each."""
        return [0, *accumulate(map(len, self.steps))]

    def verify(self, sequence: Sequence, logits: Logits) -> None:
        """Samples from a row of `logits` for each offset, for as long as the draft was right."""
        for row, guessed in zip(logits, [*self.steps, None], strict=True):
            appended = sequence.append_sampled(row) + sequence.append_forced()
            if sequence.is_finished or appended != guessed:
                break


class Drafter:
    """Drafts for one sequence, while that is likely to pay. No proposer means no drafts."""

    def __init__(self, proposer: Proposer | None) -> None:
        self._proposer = proposer

    def propose(self, sequence: Sequence, token_cost: float) -> Draft:
        """Returns the proposer's text as the tokens that the sequence would take for it.

        `token_cost` is what one more token adds to a pass, as a share of the pass that it may save.
        """
        self.observe(sequence)
        matcher, draft = sequence.matcher.peek(), Draft()
        text, chances = self._guess(token_cost)
        planned: list[int] = []
        done = 0  # bytes
        while done < len(text) and len(draft.tokens) < _MAX_TOKENS:
            planned = planned or matcher.tokenize(text[done:])
            if not planned or not matcher.advance(planned[0]):
                break
            forced, refused = matcher.advance_forced() if sequence.fast_forward else ([], None)
            step = planned[:1] + forced
            spelled = [matcher.vocabulary.token_bytes[token] for token in step]
            chance = chances[done + len(spelled[0]) - 1]
            if matcher.is_finished or refused or not _pays(chance, token_cost * len(step)):
                break
            draft.steps.append(step)
            draft.tokens += step
            done += sum(map(len, spelled))
            planned = planned[len(step) :] if planned[: len(step)] == step else []
        return draft

    def observe(self, sequence: Sequence) -> None:
        """Shows the proposer what was really sampled, which it learns from."""
        if self._proposer:
            self._proposer.observe(sequence.tokens)

    def _guess(self, token_cost: float) -> tuple[bytes, list[float]]:
        """Returns a text, and for each of its bytes the chance that it is right up to there."""
        text = b""
        chances: list[float] = []
        for text, chance in self._proposer.propose() if self._proposer else ():
            chances += [chance] * (len(text) - len(chances))
            if not _pays(chance, token_cost) or len(text) > _MAX_BYTES:
                break
        return text[:_MAX_BYTES], chances


def _pays(chance: float, cost: float) -> bool:
    """An accepted step saves a pass, and a rejected one wastes its tokens."""
    return chance * _SAVING > (1 - chance) * cost
