"""Our CPU graphs on emulated Arm cores, from scripts/test-arm: their instructions and logits.

QEMU logs each block of code just before it first runs it. So an instruction is in the log of a
bundle's passes only if they ran it.
"""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.emulated_arm.passes import open_session, run_passes
from tests.gpu_wheel.bundles import MODELS

ROOT = os.environ.get("EDGE_DECODE_TEST_ARM_ROOT")
IS_OLDEST = ROOT and any(Path(ROOT).glob("usr/local/lib/*/*/onnxruntime-1.23.*"))
PROJECT = Path(__file__).parents[2]
pytestmark = pytest.mark.skipif(not ROOT, reason="needs an emulated Arm CPU: run scripts/test-arm")

CORES = {
    "neon": "cortex-a72",  # a Raspberry Pi 4
    "dotprod": "cortex-a76",  # a Raspberry Pi 5. An Orin's Cortex-A78AE has no i8mm either
    "i8mm": "max,sme=off,pauth=off",
}
# The mask and value of each encoding, since QEMU's disassembler may not know these instructions.
# A dot product takes a vector or one element of it, and a matrix product is NEON's or SVE's.
ENCODINGS = {
    "sdot": [(0xBFE0FC00, 0x0E809400), (0xBFC0F400, 0x0F80E000)],
    "udot": [(0xBFE0FC00, 0x2E809400), (0xBFC0F400, 0x2F80E000)],
    "usdot": [(0xBFE0FC00, 0x0E809C00), (0xBFC0F400, 0x0F80F000)],
    "smmla": [(0xFFE0FC00, 0x4E80A400), (0xFFE0FC00, 0x45009800)],
    "ummla": [(0xFFE0FC00, 0x6E80A400), (0xFFE0FC00, 0x45C09800)],
}
# The int4 graph has 8-bit weights in its LM head, which take the unsigned instructions. For 4-bit
# weights, the wheel of 1.23 has no kernel that uses i8mm.
INSTRUCTIONS = {
    "neon": {"kernels": set(), "int8": set(), "int4": set()},
    "dotprod": {"kernels": {"sdot"}, "int8": {"udot"}, "int4": {"sdot", "udot"}},
    "i8mm": {
        "kernels": {"sdot"},
        "int8": {"ummla"},
        "int4": {"sdot" if IS_OLDEST else "smmla", "usdot"},
    },
}
TOLERANCES = {"fp32": 1e-5, "int8": 0.02, "kernels": 0.02, "int4": 0.1}
"""The most error against the host's logits, as a share of their standard deviation. At int4, each
CPU quantizes activations in its own way, and the weights' own error is about 0.35."""


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    from edge_export import ExportOptions
    from tests.export.tiny import export_tiny, tiny_model

    folder = tmp_path_factory.mktemp("bundles")
    tiny_model(folder / "model", **MODELS["llama"])
    for precision in TOLERANCES:
        options = ExportOptions(
            precision=precision.replace("kernels", "int8"), device="raspberry-pi-5"
        )
        export_tiny(str(folder / "model"), folder / precision, options)
    return {precision: folder / precision for precision in TOLERANCES}


@pytest.fixture(scope="module", params=CORES)
def core(request):
    return request.param


@pytest.fixture(scope="module")
def results(core, bundles, tmp_path_factory):
    """The folder that `passes.py` fills on the emulated core."""
    folder = tmp_path_factory.mktemp(core)
    settings = {
        "QEMU_CPU": CORES[core],
        "QEMU_LD_PREFIX": ROOT,
        "QEMU_LOG": "in_asm",
        "QEMU_LOG_FILENAME": str(folder / "qemu.log"),
        "PYTHONPATH": f"{PROJECT}:{PROJECT}/automata:{PROJECT}/devices",
    }
    python = ["qemu-aarch64", f"{ROOT}/usr/bin/python3", "-m", "tests.emulated_arm.passes"]
    subprocess.run([*python, folder, *bundles.values()], env=os.environ | settings, check=True)
    (folder / "qemu.log").unlink()
    return folder


def find_instructions(log):
    words = {int(word, 16) for word in re.findall(r"^0x\w+: +([0-9a-f]{8}) ", log, re.MULTILINE)}
    assert words, "QEMU logged no code in a form that this test reads"
    return {
        name
        for name, encodings in ENCODINGS.items()
        if any(word & mask == value for mask, value in encodings for word in words)
    }


@pytest.mark.parametrize("precision", ["int8", "int4", "kernels"])
def test_a_quantized_graph_uses_the_best_instructions_of_the_core(core, results, precision):
    log = (results / f"{precision}.log").read_text()
    found = find_instructions(log)
    assert found >= INSTRUCTIONS[core][precision]
    assert bool(found) == (core != "neon")


@pytest.mark.parametrize("precision", TOLERANCES)
def test_the_logits_agree_with_the_hosts(results, bundles, precision):
    expected = run_passes(open_session(bundles[precision]))
    errors = (np.load(results / f"{precision}.npy") - expected).std(axis=1) / expected.std()
    assert errors.max() <= TOLERANCES[precision]
