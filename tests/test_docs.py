"""The docs are true: their snippets run and give what they show, and their links resolve.

In a Python block, the comment lines at the end show the value of the last expression, or else what
the block prints. In a console block, the lines under the command show what it prints.
"""

import ast
import re
import shlex
import shutil
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from edge_decode.cli import main

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
}
TUTORIAL = "docs/tutorial.md"
MANUAL = [page for page in PAGES if page == "README.md" or page.startswith("docs/")]


def find_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE)


def strip_blocks(text):
    return re.sub(r"```.*?```", "", text, flags=re.DOTALL)


def list_anchors(path):
    """Returns the anchors that GitHub gives to the headings of a page."""
    headings = re.findall(r"^#+ (.*)", strip_blocks(path.read_text("utf-8")), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def run_command(line):
    program, *arguments = shlex.split(line)
    assert program == "edge-decode"
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture
def checkout(bundle, tmp_path_factory):
    """A reader's working folder, after the README's export and compile."""
    folder = tmp_path_factory.mktemp("checkout")
    shutil.copytree(bundle, folder / "smol")
    (folder / "examples").symlink_to(ROOT / "examples")
    (tools,) = find_blocks(TUTORIAL, "json")
    (folder / "home.tools.json").write_text(tools, encoding="utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        run_command("edge-decode compile examples/grammars --bundle smol")
        yield folder
    shutil.rmtree(folder)


@pytest.mark.usefixtures("checkout")
@pytest.mark.parametrize("page", [page for page in MANUAL if find_blocks(page, "python")])
def test_the_snippets_of_a_page_give_what_they_show(page, capsys):
    if page.endswith("transformers.md"):
        pytest.importorskip("transformers", reason="needs the [export] extra")
    for block in find_blocks(page, "sh")[:1] if page == "docs/how-to/accuracy.md" else ():
        for line in block.splitlines():
            run_command(line)
    for block in find_blocks(page, "console"):
        command, _, shown = block.removeprefix("$ ").partition("\n")
        assert run_command(command) == shown
    names = {}
    for block in find_blocks(page, "python"):
        code, *shown = block.rstrip().split("\n# ")
        if not shown:
            exec(code, names)
            continue
        capsys.readouterr()
        *statements, last = map(ast.unparse, ast.parse(code).body)
        exec("\n".join(statements), names)
        value = eval(last, names)
        if last.startswith("print("):
            assert capsys.readouterr().out.splitlines() == shown
        else:
            assert value == ast.literal_eval("\n".join(shown))


@pytest.mark.parametrize("page", PAGES)
def test_every_relative_link_and_anchor_resolves(page):
    source = ROOT / page
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", strip_blocks(PAGES[page])):
        path, _, anchor = link.partition("#")
        target = source.parent / path if path else source
        if not target.exists() or (anchor and anchor not in list_anchors(target)):
            broken.append(link)
    assert broken == []


def test_every_page_that_the_code_names_exists():
    folders = ("automata", "devices", "edge_decode", "examples", "export", "scripts")
    files = [
        *ROOT.glob("scripts/*"),
        *(it for name in folders for it in ROOT.glob(f"{name}/**/*.py")),
    ]
    named = {
        page
        for file in filter(Path.is_file, files)
        for page in re.findall(r"\bdocs/[\w/-]+\.md", file.read_text(encoding="utf-8"))
    }
    assert named - set(PAGES) == set()


def test_the_reference_shows_every_command_and_option():
    text = PAGES["docs/reference/cli.md"] + PAGES["docs/reference/http.md"]
    shown = set(re.findall(r"[\w-]+", " ".join(re.findall(r"`([^`]+)`", text))))
    context = click.Context(main)
    for name in main.list_commands(context):
        parameters = main.get_command(context, name).params
        options = {flag for it in parameters if isinstance(it, click.Option) for flag in it.opts}
        assert {name, *options} <= shown
