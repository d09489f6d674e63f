"""Measures what a token adds to a forward pass, so that speculative decoding can size drafts."""

from collections import deque
from statistics import median

_WINDOW = 32  # the forward passes in each fit
_MAX_TOKENS = 64  # a longer pass is a prefill, whose cost says little about a draft's
_INITIAL_COST, _MIN_COST, _MAX_COST = 0.1, 0.01, 1.0


class ForwardCosts:
    """Fits `seconds = fixed + slope * tokens` to recent passes, by medians to ignore stalls."""

    def __init__(self) -> None:
        self._passes: deque[tuple[int, float]] = deque(maxlen=_WINDOW)
        self._recorded = 0
        self.per_token = _INITIAL_COST
        """The cost of one more token in a pass, as a share of the cost of one more pass."""

    def record(self, tokens: int, seconds: float) -> None:
        if tokens <= _MAX_TOKENS:
            self._passes.append((tokens, seconds))
            self._recorded += 1
            if self._recorded % _WINDOW == 0:
                self._fit()

    def _fit(self) -> None:
        passes = sorted(self._passes)
        slopes = [
            (long_seconds - short_seconds) / (long - short)
            for (short, short_seconds), (long, long_seconds) in zip(
                passes, passes[_WINDOW // 2 :], strict=False
            )
            if long > short
        ]
        if len(slopes) < _WINDOW // 4:
            # Too few long passes to fit, perhaps because a high cost has stopped all drafts.
            # Lower it, so that drafts are tried again.
            self.per_token = min(self.per_token, _INITIAL_COST)
            return
        slope = median(slopes)
        fixed = median(seconds - slope * tokens for tokens, seconds in passes)
        self.per_token = min(max(slope / fixed, _MIN_COST), _MAX_COST) if fixed > 0 else _MAX_COST
