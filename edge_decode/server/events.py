"""Server-sent events, as ASGI messages."""

import json
from typing import Any

from anyio import fail_after
from starlette.requests import ClientDisconnect
from starlette.types import Message, Send

ERROR_EVENT = "edge_decode.error_event"
"""The key in the ASGI scope of the function that makes an error the last event of its stream."""

_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-store"),
    (b"x-accel-buffering", b"no"),  # or nginx would buffer the events
]


class EventStream:
    """Sends server-sent events. Raises ClientDisconnect if a send blocks for `timeout` seconds."""

    def __init__(self, send: Send, timeout: float) -> None:
        self._asgi_send = send
        self._timeout = timeout

    async def start(self) -> None:
        await self._send({"type": "http.response.start", "status": 200, "headers": _HEADERS})

    async def send(self, events: list[dict[str, Any]]) -> None:
        for event in events:
            await self._send(encode_event(event))

    async def finish(self) -> None:
        await self._send({"type": "http.response.body", "body": b"data: [DONE]\n\n"})

    async def _send(self, message: Message) -> None:
        try:
            with fail_after(self._timeout):
                await self._asgi_send(message)
        except TimeoutError:
            raise ClientDisconnect from None


def encode_event(data: dict[str, Any]) -> Message:
    """Returns an event's ASGI message. It is ASCII, as some clients split lines at U+2028 too."""
    name = f"event: {data['type']}\n" if "type" in data else ""
    body = f"{name}data: {json.dumps(data, separators=(',', ':'))}\n\n".encode()
    return {"type": "http.response.body", "body": body, "more_body": True}
