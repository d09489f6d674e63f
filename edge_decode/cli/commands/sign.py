"""`edge-decode sign`."""

from pathlib import Path

import click


@click.command("sign", short_help="Sign a bundle, or make a key to sign with.")
@click.argument("bundle", type=Path, required=False)
@click.option("--key", metavar="PEM", type=Path, help="The Ed25519 private key.")
@click.option("--new-key", metavar="PEM", type=Path, help="Write a private key here, and PEM.pub.")
def command(bundle: Path | None, key: Path | None, new_key: Path | None) -> None:
    """Check BUNDLE and sign all its files with --key."""
    if new_key is not None and bundle is None and key is None:
        from edge_decode.storage.keys import make_key

        click.echo(f"Keep {new_key} secret, and give {make_key(new_key)} to the devices.")
    elif new_key is None and bundle is not None and key is not None:
        from edge_decode.updates.sign import sign

        sign(bundle, key)
        click.echo(f"Signed {bundle}.")
    else:
        raise click.UsageError("Give either BUNDLE and --key, or --new-key alone.")
