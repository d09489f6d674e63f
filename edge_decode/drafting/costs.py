"""What a pass costs on this device, as measured while it serves."""

from collections import deque
from statistics import median

_KEPT = 32
_SHORT = 64
"""Longer passes are prompts, whose cost says little about a draft's."""
_FIRST_GUESS = 0.1
_LEAST, _MOST = 0.01, 1.0


class PassCosts:
    """Fits `fixed + slope * tokens` to the latest passes, by medians, so a stall does no harm."""

    def __init__(self) -> None:
        self._passes: deque[tuple[int, float]] = deque(maxlen=_KEPT)
        self._recorded = 0
        self.token = _FIRST_GUESS
        """The cost of one more token in a pass, as a share of the cost of one more pass."""

    def record(self, tokens: int, seconds: float) -> None:
        if tokens <= _SHORT:
            self._passes.append((tokens, seconds))
            self._recorded += 1
            if self._recorded % _KEPT == 0:
                self._fit()

    def _fit(self) -> None:
        passes = sorted(self._passes)
        slopes = [
            (long_seconds - short_seconds) / (long - short)
            for (short, short_seconds), (long, long_seconds) in zip(
                passes, passes[_KEPT // 2 :], strict=False
            )
            if long > short
        ]
        if len(slopes) < _KEPT // 4:
            # Too few long passes to tell, perhaps because drafts seemed too dear: try them again.
            self.token = min(self.token, _FIRST_GUESS)
            return
        slope = median(slopes)
        fixed = median(seconds - slope * tokens for tokens, seconds in passes)
        self.token = min(max(slope / fixed, _LEAST), _MOST) if fixed > 0 else _MOST
