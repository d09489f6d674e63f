"""Starts the server: reads the API key, opens the socket, loads the bundle and runs uvicorn."""

import asyncio
import logging
import os
import re
import resource
import signal
import socket
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette
from uvicorn.protocols.http.h11_impl import H11Protocol

from edge_automata import JsonSchema
from edge_decode.bundle.reader import Bundle, load_with_retry
from edge_decode.engine import Engine
from edge_decode.sampling import Sampling
from edge_decode.server.app import make_app
from edge_decode.server.errors import SetupError, log
from edge_decode.server.limits import ServerLimits
from edge_decode.server.middleware import KEY_VARIABLE, AccessPolicy, is_loopback
from edge_decode.signals import exit_quietly

_API_KEY = re.compile(r"[!-~]+")
_GIL_SWITCH_SECONDS = 0.0005
"""During a compile, the event loop waits this long after each system call. Python's is 5 ms."""


@dataclass(frozen=True)
class ServeOptions:
    """The options of `edge-decode serve`."""

    host: str
    port: int
    api_key_file: Path | None
    no_api_key: bool
    max_queue: int
    compile_seconds: float
    max_tokens: int
    answer_seconds: float
    device: str
    threads: int | None
    trusted_key: Path | None


def serve(path: Path, options: ServeOptions) -> None:
    """Serves a bundle until SIGTERM or SIGINT. A bad key or address fails before the load."""
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("edge_decode").setLevel(logging.INFO)
    # uvicorn takes these over while it runs, and raises them again once it has shut down.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, exit_quietly)
    sys.setswitchinterval(_GIL_SWITCH_SECONDS)
    access = AccessPolicy(read_api_key(options.api_key_file), options.no_api_key)
    limits = ServerLimits(
        options.max_queue, options.compile_seconds, options.max_tokens, options.answer_seconds
    )

    def load_app(bundle: Bundle) -> Starlette:
        engine = Engine.from_bundle(bundle, options.device, options.threads)
        # A warmup, so that loading the kernels does not count against the first client's limits.
        engine.generate("Hi", JsonSchema({"type": "boolean"}), 16, Sampling(1.0), describe=False)
        return make_app(bundle, engine, access, limits)

    with open_listener(options.host, options.port, access) as listener:
        app = load_with_retry(path, options.trusted_key, load_app)
        host, port = listener.getsockname()[:2]
        log.info("Serving on http://%s:%d/v1", f"[{host}]" if ":" in host else host, port)
        make_http_server(app, limits).run([listener])


def read_api_key(file: Path | None) -> str | None:
    """Returns the key in `file`, or else in the environment. An empty key is an error, not None."""
    text = file.read_text("utf-8-sig", "replace") if file else os.environ.get(KEY_VARIABLE)
    if text is None:
        return None
    if not _API_KEY.fullmatch(text.strip()):
        raise SetupError(
            f"{file or KEY_VARIABLE}: holds no API key. Give one line of ASCII without spaces, "
            "such as `openssl rand -hex 32` prints"
        )
    return text.strip()


def open_listener(host: str, port: int, access: AccessPolicy) -> socket.socket:
    """Returns a listening socket. An address other than loopback needs a key or --no-api-key."""
    if not (is_loopback(host) or access.key or access.any_host):
        raise SetupError(
            f"--host {host} would let other machines use the model. Set {KEY_VARIABLE} or "
            "--api-key-file, or give --no-api-key"
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), port), family=family)
    except OSError as error:
        raise SetupError(
            f"cannot listen on {host}, port {port}: {error.strerror}. Change --host or --port"
        ) from None
    # Connections inherit this. Without it, a body waits 40 ms for the ACK of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def make_http_server(app: Starlette, limits: ServerLimits) -> uvicorn.Server:
    """Returns a uvicorn server for `app` that enforces the limits on connections."""
    max_files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    is_unlimited = max_files == resource.RLIM_INFINITY
    connections = limits.connections if is_unlimited else min(limits.connections, max_files // 2)
    config = uvicorn.Config(
        app,
        http=_make_protocol(limits, connections),
        # asyncio accepts several batches of this size before the protocol can drop a connection.
        backlog=max(connections // 8, 1),
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=limits.idle_seconds,
        timeout_graceful_shutdown=limits.drain_seconds,
    )
    return _LongBacklogServer(config)


class _LongBacklogServer(uvicorn.Server):
    """Restores the kernel's listen backlog, which asyncio sets to its own batch size.

    That backlog uses no file descriptors, and a short one would drop a burst of clients.
    """

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for listener in sockets or ():
            listener.listen(socket.SOMAXCONN)


def _make_protocol(limits: ServerLimits, max_connections: int) -> type[H11Protocol]:
    """Returns an HTTP/1.1 protocol under which silent clients cannot use up file descriptors.

    uvicorn's own waits forever for a request's headers. This one has a timeout, and beyond
    `max_connections` it drops the connection that has waited longest for its client. Refusing the
    new connection instead would lock out the health check.
    """
    timers: dict[Any, asyncio.TimerHandle] = {}  # by connection, the longest waiting first

    class BoundedProtocol(H11Protocol):
        def connection_made(self, transport: Any) -> None:
            super().connection_made(transport)
            self._start_timer(limits.head_seconds)
            if len(timers) > max_connections:
                next(each for each in timers if each._is_idle or each.cycle.more_body)._drop()

        def on_response_complete(self) -> None:
            if self in timers:
                self._stop_timer()
                self._start_timer(limits.idle_seconds)
            super().on_response_complete()

        def connection_lost(self, exc: Exception | None) -> None:
            self._stop_timer()
            super().connection_lost(exc)

        @property
        def _is_idle(self) -> bool:
            return self.cycle is None or self.cycle.response_complete

        def _start_timer(self, seconds: float) -> None:
            timers[self] = self.loop.call_later(seconds, self._drop_if_idle)

        def _stop_timer(self) -> None:
            if timer := timers.pop(self, None):
                timer.cancel()

        def _drop_if_idle(self) -> None:
            if self._is_idle:
                self._drop()

        def _drop(self) -> None:
            self._stop_timer()
            self.transport.abort()

    return BoundedProtocol
