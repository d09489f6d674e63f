"""A response as server-sent events."""

import json
from typing import Any

from anyio import fail_after
from starlette.requests import ClientDisconnect
from starlette.types import Message, Send

_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-store"),
    (b"x-accel-buffering", b"no"),  # or nginx would hold the events back
]


def event(data: Any) -> Message:
    """In ASCII, since some clients also split lines at Unicode's separators."""
    body = f"data: {json.dumps(data, separators=(',', ':'))}\n\n".encode()
    return {"type": "http.response.body", "body": body, "more_body": True}


class Events:
    """A client that takes nothing for `patience` seconds counts as gone."""

    def __init__(self, send: Send, patience: float) -> None:
        self._send = send
        self._patience = patience

    async def start(self) -> None:
        await self._deliver({"type": "http.response.start", "status": 200, "headers": _HEADERS})

    async def add(self, data: Any) -> None:
        await self._deliver(event(data))

    async def finish(self) -> None:
        await self._deliver({"type": "http.response.body", "body": b"data: [DONE]\n\n"})

    async def _deliver(self, message: Message) -> None:
        try:
            with fail_after(self._patience):
                await self._send(message)
        except TimeoutError:
            raise ClientDisconnect from None
