"""`edge-decode serve`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from edge_decode.cli.devices import DEVICE, THREADS
from edge_decode.server.limits import Limits

_EXTRA = ("prometheus_client", "starlette", "uvicorn")


@click.command("serve", short_help="Answer OpenAI's API over HTTP.")
@click.argument("bundle", type=Path)
@click.option("--host", default="127.0.0.1", help="Any but loopback needs an API key.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, help="0 takes a free one.")
@click.option(
    "--api-key-file",
    metavar="FILE",
    type=Path,
    help="Holds the key that clients must send. Otherwise EDGE_DECODE_API_KEY does.",
)
@click.option("--no-api-key", is_flag=True, help="Without a key, serve other machines anyway.")
@click.option(
    "--max-queue", type=click.IntRange(min=1), default=Limits.queue, help="Requests held at once."
)
@click.option(
    "--compile-seconds",
    type=click.FloatRange(min=0, min_open=True),
    default=Limits.compile_seconds,
    help="The time that a grammar may take to compile, or add to an answer.",
)
@click.option(
    "--max-tokens",
    type=click.IntRange(min=1),
    default=Limits.max_tokens,
    help="The default length of an answer, and the most that a request gets.",
)
@click.option(
    "--answer-seconds",
    type=click.FloatRange(min=0, min_open=True),
    default=Limits.answer_seconds,
    help="The time for which one request may hold the model.",
)
@DEVICE
@THREADS
@click.option("--trusted-key", metavar="PEM", type=Path, help="Demand this public key's signature.")
def command(bundle: Path, **options: Any) -> None:
    """Serve the model in BUNDLE to OpenAI's clients, until SIGTERM or Ctrl-C."""
    if not all(map(find_spec, _EXTRA)):
        raise click.ClickException("serve needs an extra. Run: pip install 'edge-decode[server]'")

    from edge_decode.server.serving import ServeOptions, serve

    serve(bundle, ServeOptions(**options))
