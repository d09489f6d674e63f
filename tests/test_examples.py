import runpy
from pathlib import Path

import pytest

from edge_automata.sources import read_sources
from edge_decode import Engine

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture(scope="module")
def engine(bundle):
    return Engine.load(bundle)


@pytest.fixture
def printed(engine, bundle, monkeypatch, capsys):
    """The lines that an example prints. All share one engine."""
    monkeypatch.setattr(Engine, "load", lambda _: engine)

    def run(name):
        runpy.run_path(str(EXAMPLES / f"{name}.py"))["main"](str(bundle))
        return capsys.readouterr().out.splitlines()

    return run


def test_the_example_grammars_compile_and_the_readme_shows_a_real_answer(engine):
    batch = read_sources([str(EXAMPLES / "grammars")])
    batch.check()
    grammars = {source.name: source.compile(engine.vocabulary) for source in batch.sources}
    result = engine.generate("Set a timer for 12 minutes for the pasta", grammar=grammars["timer"])
    assert result.value == {"minutes": 12, "food": "pasta"}


def test_the_pydantic_example_prints_instances(printed):
    assert sum("DiskAlert(disk=" in line for line in printed("disk_alerts")) == 2


def test_the_contacts_example_follows_its_list(printed):
    first, second = printed("contacts")
    assert "Grace Hopper" in first
    assert "Grace Kelly" in second


def test_the_banned_words_example_loses_its_words(printed):
    free, bound = printed("banned_words")
    assert [word in free for word in ("vast", "water")] == [True, True]
    assert [word in bound for word in ("vast", "water", "salt")] == [False, False, True]


def test_the_sampling_example_stops_and_follows_its_bias(printed):
    greedy, sampled, biased = printed("sampling")
    assert "." not in greedy + sampled + biased
    assert ("vast" in greedy, "vast" in biased) == (True, False)


def test_the_stream_example_shows_part_of_the_value_first(printed):
    first, *_, last = printed("stream")
    assert ("'name'" in first, "34" in first) == (True, False)
    assert last == "{'name': 'Maria Lopez', 'age': 34}"


def test_the_batch_example_goes_on_after_an_error(printed):
    capital, error, year = printed("batch")
    assert (capital, error[:6], year) == ("Paris", "Error:", "1945")


def test_the_validation_example_asks_again(printed):
    assert printed("validation")[:2] == ["Refused: Monday", "Friday (stop, 2 attempts)"]


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("agent", "It is 31 degrees in the attic."),
        ("beams", "'nights': 3"),
        ("classify", " weather"),
        ("confidence", "Did you mean Carol?"),
        ("reasoning", "'servers': 7}"),
        ("voice_tools", "The timer rings in 12 minutes."),
    ],
)
def test_an_example_gets_its_answer_from_the_real_model(printed, name, shown):
    assert shown in "\n".join(printed(name))
