"""How often is an answer right, under each way of asking for it?

Answers held-out tool calls and voice intents, stores each answer, and prints tables of all that are
stored. With no bundle it only prints. Needs edge-decode[cpu], json-repair, jsonschema and scipy.

    python scripts/bench/accuracy.py DATA build/demo --count 100
"""

from pathlib import Path
from typing import get_args

import click
from quality.cases import Case, Kind, read_cases
from quality.recipes import RECIPES, Kit
from quality.report import report
from quality.store import Store
from tqdm import tqdm

from edge_decode import Engine

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def answer(kit: Kit, model: str, jobs: list[tuple[Case, str]], store: Store) -> None:
    stored = {recipe: store.read(model, recipe) for recipe in RECIPES}
    missing = [(case, recipe) for case, recipe in jobs if case.id not in stored[recipe]]
    for case, recipe in tqdm(missing, desc=model, disable=None):
        store.add(model, recipe, RECIPES[recipe](kit, case))


@click.command(help=__doc__)
@click.argument("data", type=FOLDER)
@click.argument("bundles", type=FOLDER, nargs=-1)
@click.option("--count", type=click.IntRange(1), help="Tasks of each kind. Default: all.")
@click.option("--kind", "kinds", type=click.Choice(get_args(Kind)), multiple=True)
@click.option("--recipe", "recipes", type=click.Choice(list(RECIPES)), multiple=True)
@click.option("--tuning", is_flag=True, help="Take the tuning part, not the held-out one.")
@click.option("--threads", type=click.IntRange(1))
@click.option(
    "--results",
    type=click.Path(file_okay=False, path_type=Path),
    default="build/accuracy",
    help="Holds BUNDLE/RECIPE.jsonl. Delete a file to have it answered afresh.",
)
def main(
    data: Path,
    bundles: tuple[Path, ...],
    count: int | None,
    kinds: tuple[Kind, ...],
    recipes: tuple[str, ...],
    tuning: bool,
    threads: int | None,
    results: Path,
) -> None:
    cases = read_cases(data)
    part = [case for case in cases if case.is_held_out != tuning]
    examples = [case for case in cases if case.shown and not case.is_held_out]
    jobs = [
        (case, recipe)
        for kind in kinds or get_args(Kind)
        for case in [case for case in part if case.kind == kind][:count]
        for recipe in recipes or RECIPES
    ]
    store = Store(results)
    for bundle in bundles:
        kit = Kit(Engine.load(bundle, threads=threads), examples)
        answer(kit, bundle.resolve().name, jobs, store)
    print(report(store, part))


if __name__ == "__main__":
    main()
