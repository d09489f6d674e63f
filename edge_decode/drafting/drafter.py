"""A guessed text as steps for the model to verify, for as long as they are likely to pay."""

from dataclasses import dataclass, field

from edge_decode.decoding.answer import Answer
from edge_decode.decoding.cursors import Cursor
from edge_decode.drafting.costs import PassCosts
from edge_decode.drafting.guesser import Guesser
from edge_decode.session import Read

_MOST_TOKENS = 24
_MOST_BYTES = 160
_SAVED = 0.5
"""The share of a pass that a right step saves, as measured. It is under 1 because the pass would
also have let the next draft start from certain ground."""


@dataclass
class Draft:
    steps: list[list[int]] = field(default_factory=list)
    """Each is a guessed token, and the tokens forced after it."""
    tokens: list[int] = field(default_factory=list)
    """The steps, end to end."""
    reads: list[Read] = field(default_factory=list)
    """The points of choice: before the first step, and after each."""


class Drafter:
    """Without a guesser, drafts have no steps. `few` is the most ids that a read should name."""

    def __init__(self, guesser: Guesser | None, costs: PassCosts, few: int) -> None:
        self._guesser = guesser
        self._costs = costs
        self._few = few

    def draft(self, answer: Answer, length: int) -> Draft:
        """`length` counts the tokens of the prompt and the answer."""
        scout, draft = answer.cursor.scout(), Draft()
        draft.reads.append(self._read(scout, length))
        text, chances = self._guess(answer)
        planned: list[int] = []
        done = 0
        while done < len(text) and len(draft.tokens) < _MOST_TOKENS:
            planned = planned or scout.tokens_of(text[done:])
            if not planned or not scout.take(planned[0]):
                break
            step = planned[:1] + (scout.take_forced() if answer.feeds_forced else [])
            spelled = [scout.vocabulary.token_bytes[token] for token in step]
            chance = chances[done + len(spelled[0]) - 1]
            if scout.is_closed or not self._pays(chance, len(step)):
                break
            draft.steps.append(step)
            draft.tokens += step
            draft.reads.append(self._read(scout, length + len(draft.tokens)))
            done += sum(map(len, spelled))
            planned = planned[len(step) :] if planned[: len(step)] == step else []
        return draft

    def finish(self, answer: Answer) -> None:
        if self._guesser:
            self._guesser.observe(answer.tokens)

    def _guess(self, answer: Answer) -> tuple[bytes, list[float]]:
        """A text, and for each of its bytes the chance that it is right up to there."""
        text = b""
        chances: list[float] = []
        if self._guesser:
            self._guesser.observe(answer.tokens)
            for text, chance in self._guesser.guesses():
                chances += [chance] * (len(text) - len(chances))
                if not self._pays(chance, 1) or len(text) > _MOST_BYTES:
                    break
        return text[:_MOST_BYTES], chances

    def _pays(self, chance: float, tokens: int) -> bool:
        """A right step saves a pass, and a wrong one wastes its tokens."""
        return chance * _SAVED > (1 - chance) * self._costs.token * tokens

    def _read(self, scout: Cursor, length: int) -> Read:
        return Read(length - 1, scout.allowed(self._few) if self._few else None)
