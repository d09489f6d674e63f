"""The official test suite and a sample of MaskBench, where ../shared/data holds them.

`python -m tests.automata.frontends.json_schema.test_public_sets` writes the suite's baseline anew.
"""

import gzip
import json
import random
from pathlib import Path

import pytest

from tests.automata.frontends.json_schema.harness import DATA, outcome
from tests.conftest import IS_FULL

BASELINE = Path(__file__).with_name("suite_baseline.txt")
SUITE = DATA / "schema_test_suite.jsonl"
MASKBENCH = DATA / "maskbench.jsonl.gz"


def suite_outcomes(step=1):
    groups = map(json.loads, SUITE.read_bytes().splitlines()[::step])
    return {group["id"]: outcome(group) for group in groups}


@pytest.mark.skipif(not SUITE.exists(), reason=f"the official suite is not at {SUITE}")
def test_the_official_suite_matches_its_baseline():
    outcomes = suite_outcomes(1 if IS_FULL else 7)
    assert "unsound" not in outcomes.values()
    baseline = dict(line.split() for line in BASELINE.read_text().splitlines())
    assert {name: outcomes[name] for name in baseline if name in outcomes} == {
        name: known for name, known in baseline.items() if name in outcomes
    }


@pytest.mark.skipif(not MASKBENCH.exists(), reason=f"MaskBench is not at {MASKBENCH}")
def test_a_sample_of_maskbench():
    rng = random.Random(0)
    with gzip.open(MASKBENCH) as lines:
        sample = (line for line in lines if rng.random() < 0.012 and len(line) < 30_000)
        outcomes = [outcome(json.loads(line)) for line in sample]
    assert "unsound" not in outcomes
    assert outcomes.count("pass") >= 0.93 * len(outcomes) > 0


if __name__ == "__main__":
    BASELINE.write_text("".join(f"{name} {known}\n" for name, known in suite_outcomes().items()))
