"""One answer as it grows. This is where each token is sampled, under the grammar and the budget."""

from copy import copy
from functools import partial

from edge_automata.runtime import Continuation
from edge_decode.decoding.kernels import NO_TOKEN
from edge_decode.decoding.sampler import LogitsProcessor, Sampler
from edge_decode.decoding.stop_strings import StopStrings
from edge_decode.inputs.prepare import PreparedRequest
from edge_decode.model.backends import Logits
from edge_decode.model.prefix_cache import common_prefix_length


class Sequence:
    """The tokens of one answer, without its prompt and its end token."""

    def __init__(self, prepared: PreparedRequest, fast_forward: bool = True) -> None:
        sampling = prepared.request.sampling
        self.tokens: list[int] = []
        self.data = bytearray()
        """The tokens' bytes, without a stop string and what follows it."""
        self.matcher = prepared.new_matcher()
        self.processor = LogitsProcessor(sampling, prepared.vocabulary)
        self.stop_strings = StopStrings(sampling.stop, prepared.parser) if sampling.stop else None
        self.fast_forward = fast_forward
        self.refused: list[Continuation] = []
        """For each token that the budget refused: the whole answer as it would have gone on."""
        self.is_cut_off = False
        """Whether the tokens ran out with no steering, so that the text may be unfinished."""
        self._sampler = Sampler(sampling, prepared.vocabulary)
        self._has_stopped = False
        self._were_forced: list[bool] = []  # by token

    @property
    def is_finished(self) -> bool:
        return self._has_stopped or self.is_cut_off or self.matcher.is_finished

    @property
    def forced_tokens(self) -> int:
        return sum(self._were_forced[: len(self.tokens)])

    @property
    def cuts(self) -> list[int]:
        """The byte offsets from which the text may differ from that under an ample budget."""
        return [cut for refused in self.refused if (cut := self.find_cut(refused)) is not None]

    def append_sampled(self, logits: Logits) -> list[int]:
        """Samples one token and appends it. Returns it, or nothing if the answer ends instead."""
        self.processor.apply(logits, self.tokens)
        token = self._sampler.sample(logits, self.matcher.compute_mask())
        if token != NO_TOKEN and not self.matcher.advance(token):
            self._note_refusal(self.matcher.preview(token))
            token = self._steer(logits) if self.matcher.steers else NO_TOKEN
        self.is_cut_off = token == NO_TOKEN
        ends = self.is_cut_off or token in self.matcher.vocabulary.end_tokens
        if not ends:
            self._append(token, is_forced=False)
        self._apply_stop_strings(is_last=self.matcher.is_finished)
        return [] if ends else [token]

    def append_forced(self) -> list[int]:
        """Appends the tokens that the grammar leaves no choice about, and returns them."""
        if self.is_finished or not self.fast_forward:
            return []
        tokens, refused = self.matcher.advance_forced()
        for count, token in enumerate(tokens, 1):
            self._append(token, is_forced=True)
            if self._apply_stop_strings(is_last=self.matcher.is_finished and count == len(tokens)):
                return tokens[:count]
        if refused:
            self._note_refusal(refused)
            self.is_cut_off = not self.matcher.steers
        return tokens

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
        other.refused, other._were_forced = self.refused.copy(), self._were_forced.copy()
        return other

    def _steer(self, logits: Logits) -> int:
        """Samples again, among the tokens after which the answer can still be finished."""
        mask = self.matcher.compute_mask().copy()
        if (fitting := self.matcher.find_fitting_token()) is not None:
            self._sampler.drop_hopeless(logits, mask, fitting)  # testing a token is slow
        self.matcher.restrict_to_budget(mask)
        while (token := self._sampler.sample(logits, mask)) != NO_TOKEN:
            if self.matcher.advance(token):
                break
            mask.view("uint8")[token // 8] ^= 1 << token % 8
        return token

    def _note_refusal(self, refused: Continuation) -> None:
        self.refused.append(refused._replace(text=bytes(self.data) + refused.text))

    def _append(self, token: int, is_forced: bool) -> None:
        self.tokens.append(token)
        self._were_forced.append(is_forced)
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
