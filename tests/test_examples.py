import runpy
from pathlib import Path

from edge_automata.sources import read_sources
from edge_decode import Engine

EXAMPLES = Path(__file__).parent.parent / "examples"


def test_the_example_grammars_compile_and_the_readme_shows_a_real_answer(bundle):
    engine = Engine.load(bundle)
    batch = read_sources([str(EXAMPLES / "grammars")])
    batch.check()
    grammars = {source.name: source.grammar(engine.vocabulary) for source in batch.sources}
    result = engine.generate("Set a timer for 12 minutes for the pasta", grammar=grammars["timer"])
    assert result.value == {"minutes": 12, "food": "pasta"}


def test_the_pydantic_example_prints_instances(bundle, capsys):
    runpy.run_path(str(EXAMPLES / "disk_alerts.py"))["main"](str(bundle))
    assert capsys.readouterr().out.count("DiskAlert(disk=") == 2


def test_the_contacts_example_follows_its_list(bundle, capsys):
    runpy.run_path(str(EXAMPLES / "contacts.py"))["main"](str(bundle))
    first, second = capsys.readouterr().out.splitlines()
    assert "Grace Hopper" in first
    assert "Grace Kelly" in second
