"""From a bundle to a running server, and its orderly end."""

import logging
import signal
import socket
import sys
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from starlette.applications import Starlette

from edge_automata import JsonSchema
from edge_decode.bundle import Bundle, load_whole
from edge_decode.engine import engine_on
from edge_decode.sampling import Sampling
from edge_decode.server.access import KEY_VARIABLE, Access, is_loopback, read_key
from edge_decode.server.app import make_app
from edge_decode.server.connections import guarded_protocol, most_connections
from edge_decode.server.errors import SetupError, log
from edge_decode.server.limits import Limits
from edge_decode.signals import exit_quietly

_SWITCH_SECONDS = 0.0005
"""During a compile the loop waits this long for the GIL at each system call. Python's is 5 ms."""


@dataclass(frozen=True)
class ServeOptions:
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
    """Until SIGTERM or SIGINT. The key and the address are checked before the model loads."""
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("edge_decode").setLevel(logging.INFO)
    # uvicorn takes these over while it runs, and raises them again once it has drained.
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, exit_quietly)
    sys.setswitchinterval(_SWITCH_SECONDS)
    access = Access(read_key(options.api_key_file), options.no_api_key)
    limits = Limits(
        options.max_queue, options.compile_seconds, options.max_tokens, options.answer_seconds
    )

    def load(bundle: Bundle) -> Starlette:
        engine = engine_on(bundle, options.device, options.threads)
        # So that no client waits for the kernels to load, or has that counted as its compile.
        engine.generate("Hi", JsonSchema({"type": "boolean"}), 16, Sampling(1.0), describe=False)
        return make_app(bundle, engine, access, limits)

    with _listener(options.host, options.port, access) as listener:
        app = load_whole(path, options.trusted_key, load)
        host, port = listener.getsockname()[:2]
        log.info("Serving on http://%s:%d/v1", f"[{host}]" if ":" in host else host, port)
        http_server(app, limits).run([listener])


def http_server(app: Starlette, limits: Limits) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        http=guarded_protocol(limits),
        # asyncio accepts so many at a time, a few times over, before we can drop the first.
        backlog=max(most_connections(limits) // 8, 1),
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=limits.idle_seconds,
        timeout_graceful_shutdown=limits.drain_seconds,
    )
    return _Server(config)


class _Server(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        """The kernel's queue costs no descriptors, and a short one would drop a burst."""
        await super().startup(sockets)
        for listener in sockets or ():
            listener.listen(socket.SOMAXCONN)


def _listener(host: str, port: int, access: Access) -> socket.socket:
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
    # Connections inherit this. Without it a body waits 40 ms for its head to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener
