"""The ASGI application: its routes, and the endpoint that answers completion requests."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial
from threading import Event
from time import time
from typing import NoReturn

from anyio import fail_after
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from edge_decode.bundle.reader import Bundle
from edge_decode.engine import Engine
from edge_decode.result import Delta
from edge_decode.server.completions import CompletionRunner, PreparedPrompt
from edge_decode.server.errors import ApiError
from edge_decode.server.events import ERROR_EVENT, EventStream
from edge_decode.server.fields import FieldReader, parse_json
from edge_decode.server.limits import ServerLimits
from edge_decode.server.middleware import HEALTH_PATH, AccessPolicy, ApiMiddleware, ServerMetrics
from edge_decode.server.model import ServedModel
from edge_decode.server.queue import RequestQueue
from edge_decode.server.requests import CompletionRequest, parse_chat_request, parse_text_request
from edge_decode.server.responses import (
    ChatResponseBuilder,
    ResponseBuilder,
    TextResponseBuilder,
)
from edge_decode.server.responses_api import ResponsesApiBuilder, parse_responses_request


def make_app(
    bundle: Bundle, engine: Engine, access: AccessPolicy, limits: ServerLimits
) -> Starlette:
    queue = RequestQueue(limits.queue, engine.max_batch)
    metrics = ServerMetrics(lambda: queue.length)
    served = ServedModel.read(bundle)
    endpoint = partial(_CompletionEndpoint, served, engine, queue, metrics, limits)
    model = {
        "id": served.name,
        "object": "model",
        "created": int(time()),
        "owned_by": "edge-decode",
    }
    model |= {"max_model_len": engine.context, "grammars": served.grammar_names}

    async def report_metrics(request: Request) -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    async def reject_unknown_route(request: Request, error: Exception) -> NoReturn:
        assert isinstance(error, HTTPException)
        message = f"no route takes this method and path. The routes are {', '.join(paths)}"
        raise ApiError(message, None, "unknown_route", error.status_code, error.headers or {})

    answering = {
        "/v1/chat/completions": endpoint(parse_chat_request, ChatResponseBuilder),
        "/v1/responses": endpoint(parse_responses_request, ResponsesApiBuilder),
        "/v1/completions": endpoint(parse_text_request, TextResponseBuilder),
    }
    routes = [
        *(Route(path, each, methods=["POST"]) for path, each in answering.items()),
        Route("/v1/models", JSONResponse({"object": "list", "data": [model]}), methods=["GET"]),
        Route("/v1/models/{name:path}", JSONResponse(model), methods=["GET"]),
        Route(HEALTH_PATH, JSONResponse({"status": "ok"}), methods=["GET"]),
        Route("/metrics", report_metrics),
    ]
    paths = [route.path_format for route in routes]
    return Starlette(
        routes=routes,
        middleware=[Middleware(ApiMiddleware, access=access, metrics=metrics, routes=paths)],
        exception_handlers={HTTPException: reject_unknown_route},
    )


@dataclass(frozen=True)
class _CompletionEndpoint:
    """Reads a request, queues it, and sends the answer. A client that disconnects cancels it."""

    model: ServedModel
    engine: Engine
    queue: RequestQueue
    metrics: ServerMetrics
    limits: ServerLimits
    parse_request: Callable[[FieldReader, ServedModel], CompletionRequest]
    builder_class: type[ResponseBuilder]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        body = await _read_body(Request(scope, receive), self.limits)

        async def respond(cancel: Event) -> None:
            runner, prompts = await self.queue.prepare(lambda: self._prepare(body, cancel))
            request, deltas = runner.request, runner.run(prompts)
            builder = self.builder_class(request, self.model.name, self.engine.vocabulary)
            if request.stream:
                scope[ERROR_EVENT] = builder.build_error_event
                await self._stream(deltas, builder, send)
            else:
                response = JSONResponse(builder.build_body(await self.queue.collect(deltas)))
                await response(scope, receive, send)
            self.metrics.count_tokens(builder.usage)

        with self.queue.admit() as cancel:
            await _run_while_connected(respond(cancel), receive)

    def _prepare(self, body: bytes, cancel: Event) -> tuple[CompletionRunner, list[PreparedPrompt]]:
        request = self.parse_request(FieldReader(parse_json(body)), self.model)
        runner = CompletionRunner(self.engine, self.limits, request, cancel)
        return runner, runner.prepare()

    async def _stream(
        self, deltas: Iterator[tuple[int, Delta]], builder: ResponseBuilder, send: Send
    ) -> None:
        events = EventStream(send, self.limits.client_seconds)
        await events.start()
        await events.send(builder.build_first_events())
        async with aclosing(self.queue.stream(deltas)) as ready:
            async for choice, delta in ready:
                await events.send(builder.build_events(choice, delta))
        await events.send(builder.build_last_events())
        await events.finish()


async def _read_body(request: Request, limits: ServerLimits) -> bytes:
    """Returns the body of a request, unless it is not JSON, too large or too slow to arrive."""
    # A web page can post a form or plain text to any address, but not JSON.
    media_type = request.headers.get("content-type", "").partition(";")[0]
    if media_type.strip().lower() != "application/json":
        message = "the body must be JSON. Send the header Content-Type: application/json"
        raise ApiError(message, code="unsupported_media_type", status=415)
    _check_body_size(int(request.headers.get("content-length", 0)), limits)
    body = bytearray()
    try:
        with fail_after(limits.client_seconds):
            async for chunk in request.stream():
                body += chunk
                _check_body_size(len(body), limits)
    except TimeoutError:
        message = f"the body took over {limits.client_seconds:g} s to arrive. Send it again"
        raise ApiError(message, None, "request_timeout", 408, {"Connection": "close"}) from None
    return bytes(body)


def _check_body_size(size: int, limits: ServerLimits) -> None:
    if size > limits.body_bytes:
        message = f"the body is over {limits.body_bytes:,} bytes. Send a shorter prompt or grammar"
        raise ApiError(message, code="request_too_large", status=413)


async def _run_while_connected(work: Coroutine[None, None, None], receive: Receive) -> None:
    """Awaits `work`, but cancels it and raises ClientDisconnect if the client disconnects first."""
    # The body has been read, so the only ASGI message left to receive is the disconnect.
    task, disconnect = asyncio.ensure_future(work), asyncio.ensure_future(receive())
    try:
        await asyncio.wait((task, disconnect), return_when=asyncio.FIRST_COMPLETED)
        if not task.done():
            raise ClientDisconnect
        task.result()
    finally:
        task.cancel()
        disconnect.cancel()
