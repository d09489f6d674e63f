"""How long from a request to a valid answer, beside onnxruntime-genai and llama.cpp?

The first run installs the one, compiles the other and converts the model for both, under build/.
The raw results go to build/bench/MODEL/time-to-answer.json. Run it on idle cores.

    python scripts/bench/time_to_answer.py --chart docs/time-to-answer.svg
"""

from pathlib import Path
from typing import Any

import click
from peers import genai, llama
from peers.models import OURS, Model
from timing.chart import draw
from timing.options import Options, parameters, run_race
from timing.results import Results
from timing.startup import measure_starts

from edge_decode import Engine
from edge_decode.bench.machine import processor
from edge_decode.bench.race import Contender, Ours
from edge_decode.bench.rates import measure_rates
from edge_decode.prompting.encoder import PromptEncoder
from edge_decode.session import Session


def measure(model: Model, options: Options) -> Results:
    tasks, threads = options.chosen_tasks(), options.threads
    bundle = model.bundle(options.bundle)
    session = Session(bundle, "cpu", threads)
    engine = Engine(bundle, session)
    prompts = PromptEncoder(bundle.path, engine.vocabulary)
    with genai.running(model, threads, prompts) as peer, llama.serving(model, threads) as port:
        contenders: dict[str, Contender] = {
            OURS: Ours(engine),
            genai.NAME: peer,
            llama.NAME: llama.Llama(port, prompts, engine.vocabulary),
        }
        samples = run_race(contenders, tasks)
    return Results(
        model=model.name,
        machine=f"8-bit weights, threads: {threads}, {processor()}",
        samples=samples,
        rates=measure_rates(bundle, session),
        starts=measure_starts(model, bundle.path, threads, prompts, samples[0].task),
    )


@click.command(help=__doc__, params=parameters(), context_settings={"show_default": True})
@click.option("--chart", type=click.Path(dir_okay=False, path_type=Path), help="Draw this SVG.")
@click.option("--report", is_flag=True, help="Run nothing; report the model's last results.")
def main(chart: Path | None, report: bool, **given: Any) -> None:
    options = Options(**given)
    model = Model(options.model)
    file = model.folder / "time-to-answer.json"
    if not report:
        measure(model, options).save(file)
    elif not file.exists():
        raise click.UsageError(f"There are no results in {file}. Run without --report")
    results = Results.load(file)
    click.echo(results)
    if chart:
        chart.write_text(draw(results), encoding="utf-8")


if __name__ == "__main__":
    main()
