"""LFM2's convolution state, through everything that trims, copies or stores a KV cache."""

import shutil
from pathlib import Path

import pytest

from edge_automata import Choice, Regex
from edge_decode import Engine
from edge_decode.bundle.reader import Bundle
from edge_decode.model.loader import BundleSession
from edge_decode.tools.prefill import store_prefixes

LFM2 = Path(__file__).parents[2] / "fixtures" / "bundle-lfm2"
SYSTEM = "You answer questions about the towns of Europe, and about nothing else. " * 2


class RecomputingSession(BundleSession):
    """The oracle: it runs the whole sequence from its start in every forward pass."""

    def __init__(self):
        super().__init__(Bundle.open(LFM2), "cpu", 1)
        self.can_save, self.tokens = False, []

    def forward(self, tokens, positions):
        past = self.length
        self.tokens[past:] = tokens
        self.trim(0)
        return super().forward(self.tokens, [past + position for position in positions])


def answer(engine, prompt, grammar, **options):
    result = engine.generate(prompt, grammar, 40, system=SYSTEM, describe=False, **options)
    found = [(each.token_ids, each.score) for each in (result, *result.alternatives)]
    return found, result.stats.cached_tokens


@pytest.fixture(scope="module")
def oracle():
    return Engine(Bundle.open(LFM2), RecomputingSession())


@pytest.mark.parametrize(
    ("grammar", "options"),
    [
        (None, {}),
        (Regex("([a-c]{2} and ){4}[a-c]"), {}),
        (Choice(["Oslo", "Ostend", "Porto", "Pori", "Paris"]), {"beams": 4}),
    ],
)
def test_drafts_and_beams_change_nothing(oracle, grammar, options):
    engine = Engine.load(LFM2, "cpu", 1)
    for prompt in ("ab and ab and ca and ab", "Oslo or Porto?"):
        expected, _ = answer(oracle, prompt, grammar, **options)
        assert answer(engine, prompt, grammar, **options)[0] == expected


def test_a_stored_or_displaced_prefix_changes_nothing(oracle, tmp_path):
    folder = Path(shutil.copytree(LFM2, tmp_path / "bundle"))
    length = store_prefixes(folder, [], SYSTEM, False)["system"]
    engine, prompt = Engine.load(folder, "cpu", 1), "Which lies further north, Oslo or Porto?"
    expected, _ = answer(oracle, prompt, None)
    found, cached = answer(engine, prompt, None)
    assert (found, cached >= length) == (expected, True)
    engine.generate("Something else. " * 8, max_tokens=2)
    found, cached = answer(engine, prompt, None)
    assert (found, cached > length + 20) == (expected, True)
