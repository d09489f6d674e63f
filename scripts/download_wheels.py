"""`pip download`, with the dependencies of the Python that --python-version names.

pip picks wheels for that version, but judges markers such as `python_version < "3.11"` by the
interpreter that runs it. A kit for an older Python would lack wheels, and only the device would
tell. Markers are defined by the `platform` module, so that is made to answer for the device.
"""

import argparse
import platform
import runpy
import sys
from unittest import mock


def version_parts(version: str) -> tuple[str, ...]:
    """Major, minor and micro, from any of pip's spellings: 3, 310, 3.10 or 3.10.12."""
    parts = version.split(".") if "." in version else [version[:1], version[1:] or "0"]
    return (*parts, "0")[:3]


def main() -> None:
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--python-version", type=version_parts, default=platform.python_version())
    parts = parser.parse_known_args()[0].python_version
    sys.argv[:1] = ["pip", "download"]
    with mock.patch.multiple(
        platform, python_version=lambda: ".".join(parts), python_version_tuple=lambda: parts
    ):
        runpy.run_module("pip", run_name="__main__")


if __name__ == "__main__":
    main()
