"""`NUMBA_BOUNDSCHECK=1` checks every kind of kernel, even if an unchecked one is cached."""

import os
import subprocess
import sys

# Each array is a view of a larger one, so that an unchecked read past its end is harmless.
PROGRAM = """
import numpy as np
from edge_automata.jit.arrays import record
from edge_automata.jit.dispatch import call_kernel, inlined, inner, kernel

@inner
def read_field(records, index):
    return records[index].value

@inlined
def read_cell(workspace, index):
    return workspace[0, index]

@kernel
def read(way, numbers, records, workspace, index):
    if way == 0:
        return numbers[index]
    return read_field(records, index) if way == 1 else read_cell(workspace, index)

arrays = np.full(9, 7)[:2], np.full(9, 7, record("value"))[:2], np.full(9, 7)[:2].reshape(1, 2)
for way in range(3):
    assert call_kernel(read, way, *arrays, 1) == 7
    try:
        print(call_kernel(read, way, *arrays, 2))
    except IndexError:
        print("IndexError")
print("compiled" if read.stats.cache_misses else "cached")
"""


def test_an_out_of_bounds_read_raises_only_when_checks_are_on(tmp_path):
    def run(**settings):
        env = {key: value for key, value in os.environ.items() if key != "NUMBA_BOUNDSCHECK"}
        env |= {"NUMBA_CACHE_DIR": str(tmp_path), **settings}
        return subprocess.check_output([sys.executable, "-c", PROGRAM], env=env, text=True).split()

    unchecked, checked = ["7"] * 3, ["IndexError"] * 3
    assert run() == [*unchecked, "compiled"]
    assert run(NUMBA_BOUNDSCHECK="1") == [*checked, "compiled"]
    assert run(NUMBA_BOUNDSCHECK="1") == [*checked, "cached"]
    assert run() == [*unchecked, "cached"]
