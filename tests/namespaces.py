"""Linux namespaces that give a test its own mounts and network."""

import shutil
import subprocess

import pytest

UNSHARE = ["unshare", "--map-root-user", "--mount", "--net"]


def require_namespaces():
    """Returns the prefix that runs a command in new namespaces, or skips the test."""
    probe = [*UNSHARE, "mount", "-t", "tmpfs", "tmpfs", "/tmp"]
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs unshare, and a system that allows user namespaces")
    return UNSHARE
