"""What surrounds every route: the check of access, errors in OpenAI's shape, and the record."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass
from time import perf_counter

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from edge_decode.server.access import Access
from edge_decode.server.errors import ApiError, log, reported
from edge_decode.server.events import event
from edge_decode.server.metrics import Metrics

HEALTH = "/health"

_CLIENT_LEFT = 499
"""nginx's status for it. It is recorded, and never sent."""


@dataclass(frozen=True)
class Exchanges:
    app: ASGIApp
    access: Access
    metrics: Metrics
    routes: Collection[str]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, response = perf_counter(), _Response(scope, receive, send)
        try:
            if scope["path"] != HEALTH:
                self.access.check(Headers(scope=scope))
            await self.app(scope, receive, response.send)
        except ClientDisconnect:
            response.status = _CLIENT_LEFT
        except asyncio.CancelledError:  # uvicorn's way to end a drain that takes too long
            message = "the server stopped before it had answered. Try again"
            await response.fail(ApiError(message, code="shutting_down", status=503))
        except Exception as error:
            await response.fail(reported(error))
        route = scope["path"] if scope["path"] in self.routes else "other"
        seconds = perf_counter() - start
        self.metrics.count_request(route, response.status, seconds)
        if scope["method"] == "POST" or response.status != 200:
            log.info("%s %d %.3f s", route, response.status, seconds)


class _Response:
    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.status = 0
        self._scope, self._receive, self._send = scope, receive, send

    async def send(self, message: Message) -> None:
        self.status = message.get("status", self.status)
        await self._send(message)

    async def fail(self, error: ApiError) -> None:
        """A stream that has begun ends with the error as its last event."""
        has_begun, self.status = bool(self.status), error.status
        if has_begun:
            await self._send({**event(error.body), "more_body": False})
        else:
            response = JSONResponse(error.body, error.status, error.headers)
            await response(self._scope, self._receive, self._send)
