"""What an engine has learnt from its answers so far about guessing the next."""

from collections.abc import Hashable, Iterator

from edge_decode.drafting.clues import Clues
from edge_decode.drafting.hunches import Hunch, Spot

_WEIGHT = 12
"""A prior counts as this many trials."""
_MEMORY = 200
"""About how many trials of a kind count, so that a change of workload is followed."""
_HABITS = 4096
_HABIT_PRIORS = (0.1, 0.35, 0.7, 0.9)
"""By how often in a row it has held, and one step up anywhere but at the start of free text."""


class Experience:
    def __init__(self) -> None:
        self._odds: dict[Hashable, tuple[float, int]] = {}  # the chance, and the trials behind it
        self._habits: dict[Hashable, tuple[bytes, int]] = {}  # the oldest first

    def chance(self, hunch: Hunch, is_backed: bool) -> float:
        """`is_backed` says that a hunch of another kind names the same piece."""
        prior = (1 + hunch.prior) / 2 if is_backed else hunch.prior
        return self._odds.get((hunch.kind, is_backed), (prior, 0))[0]

    def score(self, hunch: Hunch, is_backed: bool, was_right: bool) -> None:
        chance = self.chance(hunch, is_backed)
        trials = min(self._odds.get((hunch.kind, is_backed), (0, _WEIGHT))[1] + 1, _MEMORY)
        self._odds[hunch.kind, is_backed] = chance + (was_right - chance) / trials, trials

    def habits(self, spot: Spot, clues: Clues) -> Iterator[Hunch]:
        """What came next, and where it was copied from, when an answer last stood like this."""
        if habit := self._habits.get(_place(spot)):
            piece, streak = habit
            kind = ("habit", streak, spot.fork.ways is None, bool(spot.free))
            yield Hunch(piece, kind, _HABIT_PRIORS[streak + bool(spot.free or spot.fork.ways)])
        if not spot.free and (habit := self._habits.get(spot.label)):
            lead, streak = habit
            if (span := spot.used.best(clues.after(lead))) and not spot.used.has(span[0]):
                piece = clues.question[span[0] : span[1]]
                yield Hunch(piece, ("lead", streak), _HABIT_PRIORS[streak + 1], span)

    def remember(self, spot: Spot, piece: bytes) -> None:
        self._keep(_place(spot), piece)

    def remember_lead(self, label: bytes, lead: bytes) -> None:
        """`lead` stood in the question before the value that was copied after `label`."""
        self._keep(label, lead)

    def _keep(self, place: Hashable, text: bytes) -> None:
        last, streak = self._habits.pop(place, (None, 0))
        self._habits[place] = text, min(streak + 1, 2) if last == text else 0
        if len(self._habits) > _HABITS:
            del self._habits[next(iter(self._habits))]


def _place(spot: Spot) -> Hashable:
    """What follows a copied number does not depend on which number it was."""
    is_copied_number = spot.fork.ways is not None and spot.source is not None
    return spot.label, spot.fork.ways, True if is_copied_number else spot.free
