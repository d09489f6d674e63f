"""Runs a test's program in a process of its own, where a crash or a hang fails only that test."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def run(program, *arguments):
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", program, *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)


def succeeds(program, *arguments):
    done = run(program, *arguments)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
