"""The version of each engine, and a Python that has it."""

import subprocess
import sys
from pathlib import Path

from peers.install import ROOT, environment

OURS = "edge-decode"
PEERS = {
    # One pip call each. With PyTorch pinned first, pip takes a CPU build where it is offered one.
    "llguidance": (["numpy", "llguidance==1.9.1"],),
    "xgrammar": (["torch==2.13.0"], ["transformers==4.57.6", "xgrammar==0.2.8"]),
}


def version_of(engine: str) -> str:
    if engine != OURS:
        return PEERS[engine][-1][-1].partition("==")[2]
    command = ["git", "describe", "--always", "--dirty"]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.strip()


def python_with(engine: str) -> Path:
    return Path(sys.executable) if engine == OURS else environment(engine, *PEERS[engine])
