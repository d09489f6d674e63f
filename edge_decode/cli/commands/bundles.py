"""The commands that build and ship a bundle: export, prefill, sign, verify and install."""

import json
from dataclasses import asdict
from pathlib import Path

import click

from edge_decode.cli.options import (
    UNCHECKED_PATH,
    export_options,
    json_option,
    repeatable_option,
    trusted_key_option,
)
from edge_decode.cli.reports import show_progress


@click.command("export", short_help="Turn a Hugging Face model into a bundle.")
@click.argument("model")
@export_options
def export_command(
    model: str, output: Path, device: str, precision: str | None, encoder: str, grammars: str | None
) -> None:
    """Turn MODEL, a name on the Hugging Face Hub or a folder, into a bundle.

    If MODEL is a LoRA adapter, it is merged into its base model.

    This needs the [export] extra, unless MODEL is ONNX already: an .onnx file, or a folder written
    by optimum or onnxruntime-genai. If the export fails, an existing BUNDLE is left unchanged.
    """
    from edge_automata import Vocabulary
    from edge_automata.sources import read_sources
    from edge_decode.bundle.reader import GRAMMARS
    from edge_export import ExportOptions, export_bundle

    options = ExportOptions(precision=precision, device=device, encoder=encoder)
    batch = read_sources([] if grammars is None else [grammars])
    batch.check()
    with show_progress() as show:

        def add_grammars(staged: Path) -> None:
            batch.compile(Vocabulary.load(staged), staged / GRAMMARS, show)

        report = export_bundle(model, output, options, progress=show, finish=add_grammars)
    click.echo(str(report))


@click.command("prefill", short_help="Store a system prompt's KV cache in a bundle.")
@click.argument("bundle", type=UNCHECKED_PATH)
@repeatable_option(
    "--grammar", "grammars", metavar="NAME", help="A grammar in the bundle that requests will use."
)
@click.option("--system", metavar="TEXT", help="The system prompt that requests will use.")
@click.option("--no-describe", is_flag=True, help="Requests will not describe their grammar.")
def prefill_command(
    bundle: Path, grammars: tuple[str, ...], system: str | None, no_describe: bool
) -> None:
    """Prefill the prefix that prompts share, so that the first request is as fast as later ones.

    BUNDLE keeps one prefix for each grammar, and one for requests without a grammar.
    """
    from edge_decode.tools.prefill import store_prefixes

    for name, length in store_prefixes(bundle, grammars, system, not no_describe).items():
        click.echo(f"Stored {name}: {length} tokens")


@click.command("sign", short_help="Sign a bundle, or make a key to sign with.")
@click.argument("bundle", type=UNCHECKED_PATH, required=False)
@click.option(
    "--key", metavar="PEM", type=UNCHECKED_PATH, help="The Ed25519 private key to sign with."
)
@click.option(
    "--new-key",
    metavar="PEM",
    type=UNCHECKED_PATH,
    help="Write a new private key to PEM, and its public key to PEM.pub.",
)
def sign_command(bundle: Path | None, key: Path | None, new_key: Path | None) -> None:
    """Verify BUNDLE and sign all its files with --key."""
    if new_key is not None and bundle is None and key is None:
        from edge_decode.bundle.signatures import generate_key

        click.echo(f"Keep {new_key} secret, and give {generate_key(new_key)} to the devices.")
    elif new_key is None and bundle is not None and key is not None:
        from edge_decode.tools.sign import sign

        sign(bundle, key)
        click.echo(f"Signed {bundle}.")
    else:
        raise click.UsageError("Give either BUNDLE and --key, or --new-key alone.")


@click.command("verify", short_help="Check that a bundle is complete and undamaged.")
@click.argument("bundle", type=UNCHECKED_PATH)
@trusted_key_option
@json_option
def verify_command(bundle: Path, trusted_key: Path | None, as_json: bool) -> None:
    """Check BUNDLE's files against its manifest, and load each of its grammars."""
    from edge_automata import EdgeDecodeError
    from edge_decode.tools.verify import verify

    try:
        report = verify(bundle, trusted_key)
    except EdgeDecodeError as error:
        if as_json:
            click.echo(json.dumps({"ok": False, "error": str(error)}))
        raise
    click.echo(json.dumps({"ok": True, **asdict(report)}) if as_json else str(report))


@click.command("install", short_help="Install a bundle atomically, or roll back.")
@click.argument("paths", metavar="[BUNDLE] TARGET", nargs=-1, type=UNCHECKED_PATH)
@trusted_key_option
@click.option("--rollback", is_flag=True, help="Restore the previous bundle at TARGET.")
def install_command(paths: tuple[Path, ...], trusted_key: Path | None, rollback: bool) -> None:
    """Copy BUNDLE, verify it, test it on one prompt, and atomically replace TARGET with it.

    A running engine keeps the bundle that it loaded.
    """
    if len(paths) != (1 if rollback else 2):
        raise click.UsageError("Give either BUNDLE and TARGET, or --rollback and TARGET.")

    from edge_decode.tools.install import install, roll_back

    if rollback:
        roll_back(paths[0], trusted_key)
        click.echo(f"Rolled {paths[0]} back.")
    else:
        install(paths[0], paths[1], trusted_key)
        click.echo(f"Installed {paths[0]} as {paths[1]}.")
