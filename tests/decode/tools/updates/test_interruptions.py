"""An update that is killed, or runs out of room, leaves the old bundle or the new one, whole."""

import json
import subprocess
import sys

import pytest

from tests.decode.tools.updates.bundles import TINY, trials
from tests.namespaces import require_namespaces


@pytest.mark.parametrize("fault", ["kill", "full"])
def test_the_old_bundle_or_the_new(tmp_path, fault):
    prefix = require_namespaces() if fault == "full" else []
    program = [sys.executable, "-m", "tests.decode.tools.updates.interrupt"]
    command = [*prefix, *program, tmp_path, fault, str(trials(1, 50))]
    done = subprocess.run(command, cwd=TINY.parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    outcomes = json.loads(done.stdout.splitlines()[-1])
    assert all("old" in left and (fault == "kill" or "new" in left) for left in outcomes.values())
