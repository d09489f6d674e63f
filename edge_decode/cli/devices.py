"""The options that say where a model runs."""

import click

DEVICE = click.option(
    "--device", default="auto", help="auto, cpu, cuda, tensorrt, or a profile's name or file."
)
THREADS = click.option("--threads", type=click.IntRange(min=1), help="CPU threads for the model.")
