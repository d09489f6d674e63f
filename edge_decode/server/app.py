"""The routes."""

from time import time
from typing import NoReturn

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from edge_decode.bundle import Bundle
from edge_decode.engine import Engine, parts_of
from edge_decode.server.access import Access
from edge_decode.server.answering import Answering, Service
from edge_decode.server.errors import ApiError
from edge_decode.server.exchanges import HEALTH, Exchanges
from edge_decode.server.limits import Limits
from edge_decode.server.metrics import Metrics
from edge_decode.server.orders import chat_order, completion_order
from edge_decode.server.preparer import Preparer
from edge_decode.server.queue import Queue
from edge_decode.server.writer import Writer


def make_app(bundle: Bundle, engine: Engine, access: Access, limits: Limits) -> Starlette:
    queue = Queue(limits.queue)
    metrics = Metrics(lambda: queue.length)
    name, grammars = bundle.manifest.model, bundle.grammar_names()
    jobs, runner = parts_of(engine)
    vocabulary, context = engine.vocabulary, runner.model.session.context
    preparer = Preparer(jobs, limits)
    writer = Writer(runner, limits)
    service = Service(name, grammars, vocabulary, preparer, writer, queue, metrics, limits)
    card = {"id": name, "object": "model", "created": int(time()), "owned_by": "edge-decode"}
    card |= {"max_model_len": context, "grammars": grammars}

    async def report(request: Request) -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    async def refuse(request: Request, error: Exception) -> NoReturn:
        assert isinstance(error, HTTPException)
        message = f"no route takes this method and path. The routes are {', '.join(paths)}"
        raise ApiError(message, None, "unknown_route", error.status_code, error.headers or {})

    routes = [
        Route("/v1/chat/completions", Answering(service, chat_order), methods=["POST"]),
        Route("/v1/completions", Answering(service, completion_order), methods=["POST"]),
        Route("/v1/models", JSONResponse({"object": "list", "data": [card]}), methods=["GET"]),
        Route("/v1/models/{name:path}", JSONResponse(card), methods=["GET"]),
        Route(HEALTH, JSONResponse({"status": "ok"}), methods=["GET"]),
        Route("/metrics", report),
    ]
    paths = [route.path_format for route in routes]
    return Starlette(
        routes=routes,
        middleware=[Middleware(Exchanges, access=access, metrics=metrics, routes=paths)],
        exception_handlers={HTTPException: refuse},
    )
