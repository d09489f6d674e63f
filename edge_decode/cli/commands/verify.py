"""`edge-decode verify`."""

import json
from dataclasses import asdict
from pathlib import Path

import click


@click.command("verify", short_help="Check every byte of a bundle.")
@click.argument("bundle", type=Path)
@click.option("--trusted-key", metavar="PEM", type=Path, help="Demand this public key's signature.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def command(bundle: Path, trusted_key: Path | None, as_json: bool) -> None:
    """Check BUNDLE's files against its manifest, and load each of its grammars."""
    from edge_automata.errors import EdgeDecodeError
    from edge_decode.updates.verify import verify

    try:
        report = verify(bundle, trusted_key)
    except EdgeDecodeError as error:
        if as_json:
            click.echo(json.dumps({"ok": False, "error": str(error)}))
        raise
    click.echo(json.dumps({"ok": True, **asdict(report)}) if as_json else str(report))
