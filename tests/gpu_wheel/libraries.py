"""Builds the mock of NVIDIA's libraries: `python -m tests.gpu_wheel.libraries WHEEL FOLDER`.

It is one library under all their names. A function that nvidia/ lacks returns 0, for success.
"""

import re
import subprocess
import sys
from pathlib import Path

MOCK = "libmockcuda.so"
PROBED = {"cuDeviceGet", "cuDevicePrimaryCtxRetain", "cuCtxSetCurrent"}  # by `doctor`
OPENED_LATE = {"libcuda.so.1", "libcudnn.so.9", "libnvinfer_plugin.so.10"}


def build(wheel, folder):
    providers = [
        wheel / f"onnxruntime/capi/libonnxruntime_providers_{name}.so"
        for name in ("cuda", "tensorrt")
    ]
    dynamic = subprocess.check_output(["readelf", "-W", "-d", "--dyn-syms", *providers], text=True)
    names = set(re.findall(r"\[(lib(?:cu|nv)[\w.]+)\]", dynamic)) | OPENED_LATE
    functions = set(re.findall(r" UND ((?:__cuda|cu|create|get[A-Z])\w+)", dynamic)) | PROBED
    major = re.search(r"libcudart\.so\.(\d+)", dynamic)[1]

    folder.mkdir(parents=True, exist_ok=True)
    stubs = (f"__attribute__((weak)) long {name}() {{ return 0; }}\n" for name in sorted(functions))
    (folder / "stubs.c").write_text("".join(stubs))
    (folder / "versions").write_text("".join(f"{name} {{}};\n" for name in sorted(names)))
    sources = [*Path(__file__).resolve().with_name("nvidia").glob("*.c"), "stubs.c"]
    flags = ["-shared", "-fPIC", f"-DCUDA_MAJOR={major}", "-Wl,--version-script=versions"]
    subprocess.run(["gcc", *flags, *sources, "-o", MOCK], cwd=folder, check=True)
    for name in names:
        (folder / name).symlink_to(MOCK)


if __name__ == "__main__":
    build(*map(Path, sys.argv[1:]))
