"""`edge-decode serve`, which starts the HTTP server."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from edge_decode.cli.options import (
    UNCHECKED_PATH,
    device_option,
    threads_option,
    trusted_key_option,
)
from edge_decode.server.limits import ServerLimits

_SERVER_PACKAGES = ("prometheus_client", "starlette", "uvicorn")


@click.command("serve", short_help="Serve an OpenAI-compatible API over HTTP.")
@click.argument("bundle", type=UNCHECKED_PATH)
@click.option(
    "--host",
    default="127.0.0.1",
    help="The address to listen on. Any other than loopback needs an API key.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    help="The port to listen on. 0 picks a free one.",
)
@click.option(
    "--api-key-file",
    metavar="FILE",
    type=UNCHECKED_PATH,
    help="Read the API key from this file, in place of EDGE_DECODE_API_KEY.",
)
@click.option("--no-api-key", is_flag=True, help="Serve other machines even without an API key.")
@click.option(
    "--max-queue",
    type=click.IntRange(min=1),
    default=ServerLimits.queue,
    help="The most requests that may be waiting or running at once.",
)
@click.option(
    "--compile-seconds",
    type=click.FloatRange(min=0, min_open=True),
    default=ServerLimits.compile_seconds,
    help="How long a request's grammars may take to compile.",
)
@click.option(
    "--max-tokens",
    type=click.IntRange(min=1),
    default=ServerLimits.max_tokens,
    help="The default and the maximum length of an answer.",
)
@click.option(
    "--answer-seconds",
    type=click.FloatRange(min=0, min_open=True),
    default=ServerLimits.answer_seconds,
    help="How long one request may use the model.",
)
@device_option
@threads_option
@trusted_key_option
def serve_command(bundle: Path, **options: Any) -> None:
    """Serve the model in BUNDLE to clients of OpenAI's API, until SIGTERM or Ctrl-C."""
    if not all(map(find_spec, _SERVER_PACKAGES)):
        raise click.ClickException("serve needs an extra. Run: pip install 'edge-decode[server]'")

    from edge_decode.server.launcher import ServeOptions, serve

    serve(bundle, ServeOptions(**options))
