"""The errors of the runtime. All that reach a caller derive from `EdgeDecodeError`."""

from edge_automata import EdgeDecodeError
from edge_decode.result import Result


class BundleError(EdgeDecodeError):
    """A folder that is no bundle, is damaged, or lacks what was asked for."""


class DeviceError(EdgeDecodeError):
    """The device is missing, or the model failed on it."""


class RequestError(EdgeDecodeError):
    """A request that cannot be answered as it stands. The model has not run."""


class KeywordError(RequestError, TypeError):
    """An argument that no request has. Python's own error for that is a TypeError."""


class ContextError(RequestError):
    """The prompt, with the description of the grammar, leaves the answer no room in the context."""


class AnswerError(EdgeDecodeError):
    """An answer that was written but is not what was asked for. `result` holds it."""

    def __init__(self, message: str, result: Result) -> None:
        super().__init__(message, result)
        self.result = result

    def __str__(self) -> str:
        return str(self.args[0])


class LengthError(AnswerError):
    """The tokens ran out before the answer was finished. `result` has its text, and no value."""


class StoppedError(AnswerError):
    """A deadline or a cancellation came before the request had any answer."""


class NonFiniteLogits(Exception):
    """An allowed logit is NaN or +inf, or all are -inf. `ModelRunner` makes it a DeviceError."""
