"""The middleware around every route: access control, error responses, metrics and the log."""

import asyncio
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from hmac import compare_digest
from ipaddress import ip_address
from operator import attrgetter
from time import perf_counter
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from edge_decode.server.errors import ApiError, log, report_internal_error
from edge_decode.server.events import ERROR_EVENT, encode_event

HEALTH_PATH = "/health"
KEY_VARIABLE = "EDGE_DECODE_API_KEY"

_PORT = re.compile(r":[0-9]*$")
_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120)
_CLIENT_CLOSED_REQUEST = 499
"""nginx's status for a client that disconnected. It is recorded, but never sent."""


@dataclass(frozen=True)
class AccessPolicy:
    """Who may use the server: clients that send the API key or, if it has none, local programs."""

    key: str | None = field(default=None, repr=False)
    any_host: bool = False
    """Whether a server without a key accepts a Host header that is not a loopback address."""

    def check(self, headers: Headers) -> None:
        """Raises ApiError unless a request with these headers is allowed."""
        if self.key is not None:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            matches = compare_digest(given.strip().encode(), self.key.encode())
            if scheme.lower() != "bearer" or not matches:
                message = "the API key is missing or wrong. Send Authorization: Bearer KEY"
                challenge = {"WWW-Authenticate": "Bearer"}
                raise ApiError(message, None, "invalid_api_key", 401, challenge)
        # Any page in a browser on this machine can reach loopback. Its requests have an Origin
        # header or, after DNS rebinding, the page's own name as their Host.
        elif "origin" in headers:
            raise _make_forbidden_error("a web page")
        elif not (self.any_host or is_loopback(_PORT.sub("", headers.get("host", "")))):
            raise _make_forbidden_error("a Host other than localhost")


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def _make_forbidden_error(who: str) -> ApiError:
    message = f"a server without an API key does not answer {who}. Start it with {KEY_VARIABLE}"
    return ApiError(message, code="forbidden", status=403)


class ServerMetrics:
    """The Prometheus metrics that /metrics reports. No label contains text from a client."""

    def __init__(self, get_queue_length: Callable[[], int]) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        own: dict[str, Any] = {"namespace": "edge_decode", "registry": self.registry}
        Gauge("queue_length", "Requests waiting or running.", **own).set_function(get_queue_length)
        self._requests = Counter("requests", "Finished requests.", ("route", "status"), **own)
        self._seconds = Histogram(
            "request_seconds", "Request latency.", ("route",), buckets=_BUCKETS, **own
        )
        self._tokens = Counter("tokens", "Tokens of finished requests.", ("kind",), **own)

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def count_tokens(self, usage: dict[str, Any]) -> None:
        """Adds the counts in the `usage` object of a response."""
        self._tokens.labels("prompt").inc(usage["prompt_tokens"])
        self._tokens.labels("cached").inc(usage["prompt_tokens_details"]["cached_tokens"])
        self._tokens.labels("completion").inc(usage["completion_tokens"])


@dataclass(frozen=True)
class ApiMiddleware:
    """Checks access, sends any exception as an error response, and records the outcome."""

    app: ASGIApp
    access: AccessPolicy
    metrics: ServerMetrics
    routes: Collection[str]
    """The paths that are recorded by name. Any other is a client's text, so it is "other"."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, response = perf_counter(), _TrackedResponse(scope, receive, send)
        try:
            if scope["path"] != HEALTH_PATH:
                self.access.check(Headers(scope=scope))
            await self.app(scope, receive, response.send)
        except ClientDisconnect:
            response.status = _CLIENT_CLOSED_REQUEST
        except asyncio.CancelledError:  # uvicorn cancels requests that outlast a graceful shutdown
            message = "the server stopped before it had answered. Try again"
            await response.send_error(ApiError(message, code="shutting_down", status=503))
        except ApiError as error:
            await response.send_error(error)
        except Exception as error:
            await response.send_error(report_internal_error(error))
        route = scope["path"] if scope["path"] in self.routes else "other"
        seconds = perf_counter() - start
        self.metrics.count_request(route, response.status, seconds)
        if scope["method"] == "POST" or response.status != 200:
            log.info("%s %d %.3f s", route, response.status, seconds)


class _TrackedResponse:
    """Wraps ASGI's `send` to remember the status. That is 0 until the response has started."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.status = 0
        self._scope, self._receive, self._send = scope, receive, send

    async def send(self, message: Message) -> None:
        self.status = message.get("status", self.status)
        await self._send(message)

    async def send_error(self, error: ApiError) -> None:
        """Sends the error as the response, or as the last event of a stream that has started."""
        has_started, self.status = bool(self.status), error.status
        if has_started:
            build_event = self._scope.get(ERROR_EVENT, attrgetter("body"))
            await self._send({**encode_event(build_event(error)), "more_body": False})
        else:
            response = JSONResponse(error.body, error.status, error.headers)
            await response(self._scope, self._receive, self._send)
