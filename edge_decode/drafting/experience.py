"""What an engine has learnt from its answers so far about guessing the next."""

from collections.abc import Hashable

from edge_decode.drafting.hunches import Hunch, Spot

_WEIGHT = 12
"""A prior counts as this many trials."""
_MEMORY = 200
"""About how many trials of a kind count, so that a change of workload is followed."""
_HABITS = 4096
_HABIT_PRIORS = (0.1, 0.35, 0.7, 0.9)
"""By how many times in a row the habit has held, after the first."""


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

    def habit(self, spot: Spot) -> list[Hunch]:
        """What came next the last time that an answer stood like this."""
        if not (habit := self._habits.get(_place(spot))):
            return []
        piece, streak = habit
        kind = f"habit {streak} {spot.fork.ways is None} {bool(spot.free)}"
        return [Hunch(piece, kind, _HABIT_PRIORS[streak + bool(spot.free or spot.fork.ways)])]

    def remember(self, spot: Spot, piece: bytes) -> None:
        last, streak = self._habits.pop(place := _place(spot), (b"", 0))
        self._habits[place] = piece, min(streak + 1, 2) if last == piece else 0
        if len(self._habits) > _HABITS:
            del self._habits[next(iter(self._habits))]


def _place(spot: Spot) -> Hashable:
    is_whole_number = spot.fork.ways is not None and spot.source is not None
    return spot.label, spot.fork.ways, True if is_whole_number else spot.free
