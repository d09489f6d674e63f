"""Checks that every answer is valid at any temperature and budget, and times the constraint.

Answers each single-tool task of a tool-call set, with the tool's parameters as the schema, and has
jsonschema judge the text. Needs edge-decode[cpu] and jsonschema. Exits with 1 on an invalid answer.

    python scripts/bench/validity.py BUNDLE DATA/tool_calls.jsonl
"""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
from public_tasks import is_right_call, is_valid, read_single_tool_records, sample_evenly
from tqdm import tqdm

from edge_automata import Grammar, GrammarError, JsonSchema, compile_grammar
from edge_decode import Engine, Result, Sampling
from edge_decode.tools.bench.harness import format_table

GREEDY = "greedy"
HEADINGS = (
    "Run",
    "Valid and in budget",
    "Cut",
    "Pass, ms",
    "Between passes, ms",
    "Share of a step",
)


@dataclass
class Tally:
    answers: int = 0
    valid: int = 0
    cut: int = 0
    constraint_seconds: float = 0.0
    decode_seconds: float = 0.0
    passes: int = 0
    prompts: int = 0

    def add(self, result: Result, is_valid: bool) -> None:
        self.answers += 1
        self.valid += is_valid
        self.cut += result.finish_reason == "length"
        self.constraint_seconds += result.stats.constraint_seconds
        self.decode_seconds += result.stats.model_seconds - result.stats.prefill_seconds
        self.passes += result.stats.forward_passes
        self.prompts += result.stats.forward_passes > 0

    def format_cells(self) -> list[str]:
        """Formats the totals. A step is a decode pass, and the work up to the next pass."""
        model = 1000 * self.decode_seconds / max(self.passes - self.prompts, 1)
        rest = 1000 * self.constraint_seconds / max(self.passes, 1)
        share = rest / max(model + rest, 1e-9)
        counts = [f"{self.valid} of {self.answers}", str(self.cut)]
        return [*counts, f"{model:.1f}", f"{rest:.3f}", f"{share:.1%}"]


def run_budgets(
    engine: Engine, task: dict[str, Any], grammar: Grammar, seed: int
) -> Iterator[tuple[str, int, Result]]:
    """Answers a task at five budgets and temperatures. Yields each name, budget and result."""
    tool = task["tools"][0]["function"]
    system = f"Give the arguments for {tool['name']}: {tool['description']}"

    def run(name: str, budget: int, temperature: float = 0.0) -> tuple[str, int, Result]:
        sampling = Sampling(temperature=temperature, seed=seed)
        result = engine.generate(
            task["prompt"],
            grammar=grammar,
            system=system,
            max_tokens=budget,
            sampling=sampling,
            on_length="steer",
            decline=False,
        )
        return name, budget, result

    least = grammar.min_tokens
    greedy = run(GREEDY, 256)
    yield greedy
    yield run("temperature 2, min_tokens + 48", least + 48, temperature=2.0)
    yield run("greedy, halfway to min_tokens", (least + max(least, len(greedy[2].token_ids))) // 2)
    yield run("temperature 2, min_tokens + 2", least + 2, temperature=2.0)
    yield run("greedy, min_tokens", least)


@click.command(help=__doc__)
@click.argument("bundle", type=click.Path(exists=True, path_type=Path))
@click.argument("tasks_file", type=click.Path(exists=True, path_type=Path))
@click.option("--limit", type=click.IntRange(min=1), help="Only this many tasks, evenly spread.")
@click.option("--threads", type=int)
def main(bundle: Path, tasks_file: Path, limit: int | None, threads: int | None) -> None:
    tasks = sample_evenly(read_single_tool_records(tasks_file), limit)
    engine = Engine.load(bundle, threads=threads)
    # Loads the kernels, so that this is not timed as a step.
    engine.generate(
        "Hello", grammar=JsonSchema({"type": "string"}), max_tokens=8, on_length="steer"
    )

    tallies: dict[str, Tally] = defaultdict(Tally)
    right = refused = 0
    for seed, task in enumerate(tqdm(tasks, disable=None, leave=False)):
        tool = task["tools"][0]["function"]
        schema = tool["parameters"]
        try:
            grammar = compile_grammar(JsonSchema(schema), engine.vocabulary)
        except GrammarError as error:
            refused += 1
            tqdm.write(f"refused {task['id']}: {error}")
            continue
        for name, budget, result in run_budgets(engine, task, grammar, seed):
            valid = is_valid(result.text, schema) and len(result.token_ids) <= budget
            tallies[name].add(result, valid)
            if not valid:
                tqdm.write(f"INVALID {task['id']} ({name}): {result.text!r}")
            elif name == GREEDY:
                right += is_right_call(tool["name"], json.loads(result.text), task)

    rows = [[name, *tally.format_cells()] for name, tally in tallies.items()]
    print(format_table([HEADINGS, *rows]))
    print(f"\nSchemas refused: {refused} of {len(tasks)}")
    print(f"Exactly right, greedy: {right} of {len(tasks)} ({right / len(tasks):.1%})")
    sys.exit(any(tally.valid < tally.answers for tally in tallies.values()))


if __name__ == "__main__":
    main()
