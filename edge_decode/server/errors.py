"""The server's errors, and their translation to an HTTP status and OpenAI's error body."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from traceback import format_tb
from typing import Any

from edge_automata import EdgeDecodeError, GrammarError
from edge_decode.errors import ContextError, RequestError

log = logging.getLogger("edge_decode.server")

_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class SetupError(EdgeDecodeError):
    """The server cannot start with the options that it was given."""


@dataclass(eq=False)
class ApiError(Exception):
    """An error that is sent to the client. `param` is the request parameter that caused it."""

    message: str
    param: str | None = None
    code: str = "invalid_value"
    status: int = 400
    headers: Mapping[str, str] = field(default_factory=dict)

    @property
    def body(self) -> dict[str, Any]:
        default = "invalid_request_error" if self.status < 500 else "server_error"
        kind = _ERROR_TYPES.get(self.status, default)
        return {
            "error": {"message": self.message, "type": kind, "param": self.param, "code": self.code}
        }


@contextmanager
def translate_errors(grammar_param: str | None, prompt_param: str | None = None) -> Iterator[None]:
    """Re-raises the library's errors as an ApiError that names the parameter at fault."""
    try:
        yield
    except GrammarError as error:
        raise ApiError(str(error), grammar_param, "invalid_grammar") from None
    except ContextError as error:
        raise ApiError(str(error), prompt_param, "context_length_exceeded") from None
    except RequestError as error:
        raise ApiError(str(error)) from None


def report_internal_error(error: Exception) -> ApiError:
    """Logs an unexpected error, and returns a 500 that tells the client nothing about it."""
    if isinstance(error, EdgeDecodeError):
        log.error("%s", error)
    else:  # without its message, which may quote a prompt
        log.error("%s at\n%s", type(error).__name__, "".join(format_tb(error.__traceback__)))
    return ApiError("the server failed. Its log has the cause", code="server_error", status=500)
