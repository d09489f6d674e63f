"""`edge-decode prefill`."""

from pathlib import Path

import click


@click.command("prefill", short_help="Store a system prompt's KV cache in a bundle.")
@click.argument("bundle", type=Path)
@click.option(
    "--grammar",
    "grammars",
    metavar="NAME",
    multiple=True,
    help="A grammar in the bundle that the requests name. May be repeated.",
)
@click.option("--system", metavar="TEXT", help="The instructions that the requests give.")
@click.option("--no-describe", is_flag=True, help="The requests do not describe their grammar.")
def command(bundle: Path, grammars: tuple[str, ...], system: str | None, no_describe: bool) -> None:
    """Compute the start of a prompt ahead, so that the first request is as fast as the rest.

    BUNDLE keeps one prefix for each grammar, and one for requests without a grammar.
    """
    from edge_decode.prefixes.prefill import store_prefixes

    for name, length in store_prefixes(bundle, grammars, system, not no_describe).items():
        click.echo(f"Stored {name}: {length} tokens")
