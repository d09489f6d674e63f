"""Mounts and a network of a test's own, which end with the process that has them."""

import shutil
import subprocess

import pytest

UNSHARE = ["unshare", "--map-root-user", "--mount", "--net"]


def require_namespaces():
    """The start of a command that runs in them."""
    probe = [*UNSHARE, "mount", "-t", "tmpfs", "tmpfs", "/tmp"]
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs unshare, and a system that allows user namespaces")
    return UNSHARE
