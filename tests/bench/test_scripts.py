"""The benchmark scripts are run by hand, so nothing else notices when one no longer imports."""

from pathlib import Path

import pytest

from tests.decode.processes import succeeds

SCRIPTS = Path(__file__).parents[2] / "scripts" / "bench"

PRINT_EACH_HELP = """
import sys
from importlib import import_module
from pathlib import Path
from click.testing import CliRunner

sys.path.insert(0, sys.argv[1])
modules = [import_module(file.stem) for file in Path(sys.argv[1]).glob("*.py")]
commands = [module.main for module in modules if hasattr(module, "main")]
assert commands
for command in commands:
    assert CliRunner().invoke(command, ["--help"]).exit_code == 0
for worker in ("contenders.edge_worker", "schemas.coverage_worker", "schemas.timing_worker"):
    import_module(worker)
"""


def test_each_script_starts():
    pytest.importorskip("huggingface_hub", reason="the scripts need the [export] extra")
    succeeds(PRINT_EACH_HELP, SCRIPTS)
