"""Keeps clients that connect and send nothing from using up the server's file descriptors."""

import asyncio
import resource
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol

from edge_decode.server.limits import Limits


def most_connections(limits: Limits) -> int:
    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    is_unlimited = files == resource.RLIM_INFINITY
    return limits.connections if is_unlimited else min(limits.connections, files // 2)


def guarded_protocol(limits: Limits) -> type[H11Protocol]:
    """uvicorn's HTTP/1.1, which by itself waits for a request's head without end.

    Past the bound, the connection that has waited longest for its client is dropped. Refusing the
    new one instead would lock out the health check.
    """
    most = most_connections(limits)
    timers: dict[Any, asyncio.TimerHandle] = {}  # by connection, the longest unanswered first

    class GuardedProtocol(H11Protocol):
        def connection_made(self, transport: Any) -> None:
            super().connection_made(transport)
            self._await_head(limits.head_seconds)
            if len(timers) > most:
                next(each for each in timers if each._is_idle or each.cycle.more_body)._drop()

        def on_response_complete(self) -> None:
            if self in timers:
                self._forget()
                self._await_head(limits.idle_seconds)
            super().on_response_complete()

        def connection_lost(self, exc: Exception | None) -> None:
            self._forget()
            super().connection_lost(exc)

        @property
        def _is_idle(self) -> bool:
            return self.cycle is None or self.cycle.response_complete

        def _await_head(self, seconds: float) -> None:
            timers[self] = self.loop.call_later(seconds, self._drop_if_idle)

        def _drop_if_idle(self) -> None:
            if self._is_idle:
                self._drop()

        def _drop(self) -> None:
            self._forget()
            self.transport.abort()

        def _forget(self) -> None:
            if timer := timers.pop(self, None):
                timer.cancel()

    return GuardedProtocol
