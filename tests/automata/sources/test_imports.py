from edge_automata.sources import import_reference


def test_what_a_module_prints_as_it_is_imported_goes_to_stderr(tmp_path, monkeypatch, capsys):
    (tmp_path / "talkative.py").write_text("print('loading'); answer = 42")
    monkeypatch.chdir(tmp_path)
    assert import_reference("talkative:answer") == 42
    assert capsys.readouterr() == ("", "loading\n")
