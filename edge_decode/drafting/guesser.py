"""The likeliest text to follow an answer, fork by fork."""

from collections import Counter
from collections.abc import Iterator

from edge_automata.automaton.symbols import TOKEN
from edge_automata.tables.tables import Tables
from edge_automata.vocabulary import Vocabulary
from edge_decode.drafting.clues import PIECE, WORD, Clues, Place
from edge_decode.drafting.experience import Experience
from edge_decode.drafting.hunches import Hunch, Spot, hunches
from edge_decode.drafting.paths import Fork, Paths

_TAIL = 40
"""The bytes of a label or of free text that are looked at."""


class Guesser:
    def __init__(
        self, tables: Tables | None, vocabulary: Vocabulary, clues: Clues, experience: Experience
    ) -> None:
        self._vocabulary = vocabulary
        self._clues = clues
        self._experience = experience
        self._paths = Paths(tables)
        start = self._paths.start()
        self._spot = self._after(Spot(b"", start), b"", start, None)
        self._tokens = self._bytes = 0  # of the answer, observed so far

    def observe(self, tokens: list[int]) -> None:
        """Catches up with the real answer, and learns from how its hunches would have fared."""
        text = b""
        for token in tokens[self._tokens :]:
            data = self._vocabulary.token_bytes[token]
            if token in self._vocabulary.control_tokens:
                self._learn(text)
                text, self._bytes = b"", self._bytes + len(data)
                self._move(data, [TOKEN + token], None)
            else:
                text += data
        self._learn(text)
        self._tokens = len(tokens)

    def guesses(self) -> Iterator[tuple[bytes, float]]:
        """Ever longer texts to follow what was observed, each with its chance."""
        spot, chance = self._spot, 1.0
        while True:
            yield spot.text[self._bytes :], chance
            rated = [(self._experience.chance(*each), each[0]) for each in self._hunches(spot)]
            for odds, hunch in sorted(rated, key=lambda pair: -pair[0]):
                if fork := self._paths.follow(spot.fork, hunch.piece):
                    spot, chance = self._after(spot, hunch.piece, fork, hunch.span), chance * odds
                    break
            else:
                return

    def _learn(self, text: bytes) -> None:
        self._bytes += len(text)
        while (unseen := self._bytes - len(self._spot.text)) > 0:
            spot, real = self._spot, text[-unseen:]
            piece, span = next(PIECE.finditer(real))[0], None
            if spot.fork.ways is not None and not piece.isdigit():
                piece = piece[:1]
            for hunch, is_backed in self._hunches(spot):
                was_right = real.startswith(hunch.piece[:unseen])
                self._experience.score(hunch, is_backed, was_right)
                if hunch.span and real.startswith(hunch.piece):
                    piece, span = hunch.piece, hunch.span
            self._experience.remember(spot, piece)
            self._move(piece, piece, span)
            if self._spot.source is None and spot.source is not None:  # a copy has ended
                lead = self._clues.before(spot.source - len(spot.free))
                self._experience.remember_lead(spot.label, lead)

    def _move(self, data: bytes, piece: bytes | list[int], span: Place | None) -> None:
        fork = self._paths.follow(self._spot.fork, piece)
        assert fork  # the answer's own cursor has allowed it
        self._spot = self._after(self._spot, data, fork, span)

    def _hunches(self, spot: Spot) -> list[tuple[Hunch, bool]]:
        """Each with whether another agrees. Among few ways, the first byte tells them apart."""
        ways = spot.fork.ways
        found = [
            hunch if ways is None or hunch.piece[:1].isdigit() else _first_byte(hunch)
            for hunch in [
                *hunches(spot, self._clues, self._paths),
                *self._experience.habits(spot, self._clues),
            ]
            if hunch.piece and (ways is None or hunch.piece[0] in ways)
        ]
        votes = Counter(hunch.piece for hunch in found)
        return [(hunch, votes[hunch.piece] > 1) for hunch in found]

    def _after(self, spot: Spot, piece: bytes, fork: Fork, span: Place | None) -> Spot:
        """A value's free text runs on until the grammar forces text, or offers other ways."""
        text = spot.text + piece + fork.forced
        is_value = spot.fork.ways is None or piece[-1:].isdigit() or piece in b"-."
        free = (spot.free + piece)[-_TAIL:] if is_value else b""
        span = span or self._clues.copied(free, spot.used)
        used = spot.used.plus(*span) if span else spot.used
        if fork.forced or not is_value or (fork.ways is None) != (spot.fork.ways is None):
            label = (piece + fork.forced)[-_TAIL:] if WORD.search(fork.forced) else spot.label
            return Spot(text, fork, label, used=used)
        return Spot(text, fork, spot.label, free, span and span[1], used)


def _first_byte(hunch: Hunch) -> Hunch:
    return hunch._replace(piece=hunch.piece[:1])
