"""Runs `pip download` with the dependencies of the Python version that --python-version names.

pip picks wheels for that version, but evaluates markers such as `python_version < "3.11"` for the
running interpreter. An offline kit for an older Python would then lack wheels, which would show
only on the device. Markers read the `platform` module, so this script patches it.
"""

import argparse
import platform
import runpy
import sys
from unittest import mock


def parse_version(version: str) -> tuple[str, ...]:
    """Returns major, minor and micro from any of pip's spellings: 3, 310, 3.10 or 3.10.12."""
    parts = version.split(".") if "." in version else [version[:1], version[1:] or "0"]
    return (*parts, "0")[:3]


def main() -> None:
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--python-version", type=parse_version, default=platform.python_version())
    parts = parser.parse_known_args()[0].python_version
    sys.argv[:1] = ["pip", "download"]
    with mock.patch.multiple(
        platform, python_version=lambda: ".".join(parts), python_version_tuple=lambda: parts
    ):
        runpy.run_module("pip", run_name="__main__")


if __name__ == "__main__":
    main()
