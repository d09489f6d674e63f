"""`edge-decode cache-engine`."""

from pathlib import Path

import click


@click.command("cache-engine", short_help="Build a bundle's TensorRT engine ahead.")
@click.argument("bundle", type=Path)
@click.option("--device", default="tensorrt", help="The profile that the bundle will run with.")
def command(bundle: Path, device: str) -> None:
    """Build BUNDLE's TensorRT engine for this GPU, so that no later start has to.

    It is kept in ~/.cache/edge-decode/engines, or in EDGE_DECODE_ENGINE_DIR if that is set.
    """
    from edge_decode.bundle import Bundle
    from edge_decode.tensorrt.ahead import cache_engine

    click.echo(f"The engine is cached in {cache_engine(Bundle.open(bundle), device)}.")
