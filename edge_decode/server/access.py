"""Who may use the server."""

import os
import re
from dataclasses import dataclass, field
from hmac import compare_digest
from ipaddress import ip_address
from pathlib import Path

from starlette.datastructures import Headers

from edge_decode.server.errors import ApiError, SetupError

KEY_VARIABLE = "EDGE_DECODE_API_KEY"

_KEY = re.compile(r"[!-~]+")
_PORT = re.compile(r":[0-9]*$")


@dataclass(frozen=True)
class Access:
    key: str | None = field(default=None, repr=False)
    any_host: bool = False
    """Whether a client without a key may know the server by a name that is not loopback's."""

    def check(self, headers: Headers) -> None:
        if self.key is not None:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            is_right = compare_digest(given.strip().encode(), self.key.encode())
            if scheme.lower() != "bearer" or not is_right:
                message = "the API key is missing or wrong. Send Authorization: Bearer KEY"
                challenge = {"WWW-Authenticate": "Bearer"}
                raise ApiError(message, None, "invalid_api_key", 401, challenge)
        # Any page in a browser on this machine can reach loopback. It gives itself away by its
        # Origin or, if its own name was made to resolve to us, by its Host.
        elif "origin" in headers:
            raise _forbidden("a web page")
        elif not (self.any_host or is_loopback(_PORT.sub("", headers.get("host", "")))):
            raise _forbidden("a Host other than localhost")


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def read_key(file: Path | None) -> str | None:
    """From the file, or else the environment. An empty key must not pass for none."""
    text = file.read_text("utf-8-sig", "replace") if file else os.environ.get(KEY_VARIABLE)
    if text is None:
        return None
    if not _KEY.fullmatch(text.strip()):
        raise SetupError(
            f"{file or KEY_VARIABLE}: holds no API key. Give one line of ASCII without spaces, "
            "such as `openssl rand -hex 32` prints"
        )
    return text.strip()


def _forbidden(who: str) -> ApiError:
    message = f"a server without an API key does not answer {who}. Start it with {KEY_VARIABLE}"
    return ApiError(message, code="forbidden", status=403)
