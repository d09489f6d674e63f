import re
import subprocess
from pathlib import Path

import numpy as np

from edge_devices.installation import read_dependencies
from tests.devices.systems import compile_library


def test_needed_libraries_are_those_that_readelf_lists(tmp_path):
    ours = compile_library(tmp_path / "libours.so.1", "", "-Wl,--no-as-needed", "-lm")
    for library in [ours, *Path(np.__file__).parent.glob("*core/*.so")]:
        listing = subprocess.check_output(["readelf", "-d", library], text=True)
        assert read_dependencies(library) == re.findall(r"\(NEEDED\).*\[(.+)\]", listing)
    assert "libm.so.6" in read_dependencies(ours)


def test_what_is_no_library_needs_none(tmp_path):
    whole = compile_library(tmp_path / "libours.so.1").read_bytes()
    for content in (b"", b"text" * 99, whole[:200]):
        (tmp_path / "damaged").write_bytes(content)
        assert read_dependencies(tmp_path / "damaged") == []
    assert read_dependencies(tmp_path / "absent") == []
