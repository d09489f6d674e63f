"""A request's body, within the limits of size and time."""

from codecs import BOM_UTF8
from typing import Any

import jiter
from anyio import fail_after
from starlette.requests import Request

from edge_decode.server.errors import ApiError
from edge_decode.server.limits import Limits


async def read_body(request: Request, limits: Limits) -> bytes:
    # A web page can post a form or plain text to any address, but not JSON.
    media_type = request.headers.get("content-type", "").partition(";")[0]
    if media_type.strip().lower() != "application/json":
        message = "the body must be JSON. Send the header Content-Type: application/json"
        raise ApiError(message, code="unsupported_media_type", status=415)
    _check_size(int(request.headers.get("content-length", 0)), limits)
    try:
        with fail_after(limits.client_seconds):
            return await _gathered(request, limits)
    except TimeoutError:
        message = f"the body took over {limits.client_seconds:g} s to arrive. Send it again"
        raise ApiError(message, None, "request_timeout", 408, {"Connection": "close"}) from None


def parsed(data: bytes, param: str | None = None) -> Any:
    """jiter also refuses lone surrogates, and nesting past 200 levels."""
    try:
        return jiter.from_json(
            data.removeprefix(BOM_UTF8),
            allow_inf_nan=False,
            cache_mode=False,
            catch_duplicate_keys=True,
        )
    except ValueError as error:
        message = f"{param or 'the body'} cannot be read as JSON in UTF-8: {error!s:.200}"
        raise ApiError(message, param, "invalid_json") from None


async def _gathered(request: Request, limits: Limits) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        _check_size(len(body), limits)
    return bytes(body)


def _check_size(size: int, limits: Limits) -> None:
    if size > limits.body_bytes:
        message = f"the body is over {limits.body_bytes:,} bytes. Send a shorter prompt or grammar"
        raise ApiError(message, code="request_too_large", status=413)
