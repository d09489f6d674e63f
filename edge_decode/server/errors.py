"""Whatever goes wrong, as a status and a body in OpenAI's shape."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from traceback import format_tb
from typing import Any

from edge_automata.errors import EdgeDecodeError, GrammarError
from edge_decode.errors import ContextError, RequestError

log = logging.getLogger("edge_decode.server")

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class SetupError(EdgeDecodeError):
    """The server cannot start as it was asked to."""


@dataclass(eq=False)
class ApiError(Exception):
    message: str
    param: str | None = None
    code: str = "invalid_value"
    status: int = 400
    headers: Mapping[str, str] = field(default_factory=dict)

    @property
    def body(self) -> dict[str, Any]:
        usual = "invalid_request_error" if self.status < 500 else "server_error"
        kind = _TYPES.get(self.status, usual)
        return {
            "error": {"message": self.message, "type": kind, "param": self.param, "code": self.code}
        }


@contextmanager
def blaming(grammar_param: str | None, prompt_param: str | None = None) -> Iterator[None]:
    """Turns the library's refusals into the API's, with the parameter that each is about."""
    try:
        yield
    except GrammarError as error:
        raise ApiError(str(error), grammar_param, "invalid_grammar") from None
    except ContextError as error:
        raise ApiError(str(error), prompt_param, "context_length_exceeded") from None
    except RequestError as error:
        raise ApiError(str(error)) from None


def reported(error: Exception) -> ApiError:
    """Any other error is the server's fault, and its details are for the log alone."""
    if isinstance(error, ApiError):
        return error
    if isinstance(error, EdgeDecodeError):
        log.error("%s", error)
    else:  # without its message, which may quote a prompt
        log.error("%s at\n%s", type(error).__name__, "".join(format_tb(error.__traceback__)))
    return ApiError("the server failed. Its log has the cause", code="server_error", status=500)
