"""The two routes that the model answers."""

import asyncio
from collections.abc import Callable, Collection, Coroutine
from contextlib import aclosing
from dataclasses import dataclass
from threading import Event

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from edge_automata.vocabulary import Vocabulary
from edge_decode.server.body import parsed, read_body
from edge_decode.server.events import Events
from edge_decode.server.fields import Fields
from edge_decode.server.limits import Limits
from edge_decode.server.metrics import Metrics
from edge_decode.server.orders import Order
from edge_decode.server.preparer import Preparer, Work
from edge_decode.server.queue import Queue
from edge_decode.server.replies import ChatReply, Reply, TextReply
from edge_decode.server.writer import Writer


@dataclass(frozen=True)
class Service:
    """What all requests share."""

    model: str
    grammar_names: Collection[str]
    vocabulary: Vocabulary
    preparer: Preparer
    writer: Writer
    queue: Queue
    metrics: Metrics
    limits: Limits


@dataclass(frozen=True)
class Answering:
    service: Service
    read_order: Callable[[Fields, Collection[str]], Order]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        service = self.service
        body = await read_body(Request(scope, receive), service.limits)

        async def answer(cancel: Event) -> None:
            work = await service.queue.prepare(lambda: self._prepare(body, cancel))
            shape = ChatReply if work.order.is_chat else TextReply
            reply = shape(work.order, service.model, service.vocabulary)
            if work.order.stream:
                await self._stream(work, reply, Events(send, service.limits.client_seconds))
            else:
                deltas = await service.queue.write(service.writer.write(work))
                await JSONResponse(reply.whole(deltas))(scope, receive, send)
            service.metrics.count_tokens(reply.usage())

        with service.queue.place() as cancel:
            await _while_connected(answer(cancel), receive)

    def _prepare(self, body: bytes, cancel: Event) -> Work:
        order = self.read_order(Fields(parsed(body)), self.service.grammar_names)
        return self.service.preparer.prepare(order, cancel)

    async def _stream(self, work: Work, reply: Reply, events: Events) -> None:
        await events.start()
        async with aclosing(self.service.queue.stream(self.service.writer.write(work))) as deltas:
            async for delta in deltas:
                for chunk in reply.chunks(delta):
                    await events.add(chunk)
        if work.order.streams_usage:
            await events.add(reply.usage_chunk())
        await events.finish()


async def _while_connected(work: Coroutine[None, None, None], receive: Receive) -> None:
    """Once the body has been read, the next message says that the exchange is over."""
    working, leaving = asyncio.ensure_future(work), asyncio.ensure_future(receive())
    try:
        await asyncio.wait((working, leaving), return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        working.result()
    finally:
        working.cancel()
        leaving.cancel()
