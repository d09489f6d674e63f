"""`edge-decode cache-kernels`."""

import click

from edge_decode.cli.progress import progress_line


@click.command("cache-kernels", short_help="Compile the kernels ahead, for a read-only device.")
def command() -> None:
    """Compile every kernel for this processor, so that no later start has to.

    They are kept inside the installation, or in NUMBA_CACHE_DIR if that is set.
    """
    from edge_decode.rehearsal import cache_kernels

    with progress_line() as show:
        show("Compiling the kernels")
        entries = cache_kernels()
    folders = sorted({str(entry.parent) for entry in entries})
    click.echo(f"{len(entries)} kernels are cached in {' and '.join(folders)}.")
