"""`edge-decode install`."""

from pathlib import Path

import click


@click.command("install", short_help="Put a bundle in service, or roll back.")
@click.argument("paths", metavar="[BUNDLE] TARGET", nargs=-1, type=Path)
@click.option("--trusted-key", metavar="PEM", type=Path, help="Demand this public key's signature.")
@click.option("--rollback", is_flag=True, help="Return TARGET to the bundle that it was before.")
def command(paths: tuple[Path, ...], trusted_key: Path | None, rollback: bool) -> None:
    """Copy BUNDLE, check it, have it give one answer, and make it TARGET in one step.

    A running engine keeps the bundle that it loaded.
    """
    if len(paths) != (1 if rollback else 2):
        raise click.UsageError("Give either BUNDLE and TARGET, or --rollback and TARGET.")

    from edge_decode.updates.install import install, roll_back

    if rollback:
        roll_back(paths[0], trusted_key)
        click.echo(f"Rolled {paths[0]} back.")
    else:
        install(paths[0], paths[1], trusted_key)
        click.echo(f"Installed {paths[0]} as {paths[1]}.")
