"""What do masks and compiles cost, beside llguidance and xgrammar?

Times a sample of MaskBench on each engine, schema by schema, and then how edge-decode's costs grow
with the output, the nesting and the catalog. Each peer is installed under build/peers on first use.

    python scripts/bench/mask_speed.py DATA
"""

import sys
from pathlib import Path

import click
from peers.install import ROOT
from scoring.cases import load_cases
from scoring.race import print_race, race
from scoring.scaling import print_catalogs, print_growth

PARTS = ("peers", "growth", "catalogs")


def tokenizer_folder(family: str) -> str:
    sys.path.append(str(ROOT))
    from tests.families import family_folder

    return str(family_folder(family))


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--vocabulary",
    type=click.Choice(["smollm2", "qwen"]),
    default="smollm2",
    show_default=True,
    help="Of 49,152 or 151,665 tokens.",
)
@click.option("--sample", type=click.IntRange(1), default=100, show_default=True)
@click.option("--timeout", default=5.0, show_default=True, help="Seconds for one schema.")
@click.option("--only", type=click.Choice(PARTS), multiple=True, help="Run just this part.")
def main(data: Path, vocabulary: str, sample: int, timeout: float, only: tuple[str, ...]) -> None:
    folder, parts = tokenizer_folder(vocabulary), only or PARTS
    if "peers" in parts:
        print_race(race(load_cases(data, "maskbench", sample), folder, timeout))
    if "growth" in parts:
        print_growth(folder)
    if "catalogs" in parts:
        print_catalogs(folder)


if __name__ == "__main__":
    main()
