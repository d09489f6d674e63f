"""The meter that turns an automaton's blow-up into a quick refusal."""

from edge_automata.errors import GrammarError
from edge_automata.limits import LIMITS

STATE_STEPS = 30
"""What a new state costs, where visiting one node or edge costs one step."""

_TOO_LARGE = (
    f"the automaton is too large (over {LIMITS.automaton_steps:,} steps to build); "
    "lower the counts of nested repeats, or make the alternatives overlap less"
)


class Work:
    def __init__(self, place: str, reason: str = _TOO_LARGE) -> None:
        self._place, self._reason = place, reason
        self._left = LIMITS.automaton_steps

    def allow_literal(self, length: int) -> None:
        """Text that the source spells out is no blow-up, so it pays for its own states."""
        self._left += 2 * STATE_STEPS * length

    def spend(self, steps: int) -> None:
        self._left -= steps
        if self._left < 0:
            raise GrammarError(self._reason, self._place)
