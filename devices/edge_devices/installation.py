"""Inspects the installed ONNX Runtime wheels and their shared libraries, without importing them."""

import ctypes
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.machinery import PathFinder
from importlib.metadata import version
from pathlib import Path

from edge_devices.host import read_system_file
from edge_devices.nvidia import parse_version

_NUMPY_1_CORE, _NUMPY_2_CORE = b"numpy.core._multiarray_umath", b"numpy._core._multiarray_umath"


@dataclass(frozen=True)
class Wheel:
    name: str
    version: str
    folder: str

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


@dataclass(frozen=True)
class RuntimeInstallation:
    """What is installed under the package name `onnxruntime`."""

    wheels: tuple[Wheel, ...]
    """Every wheel that provides the package. Two or more conflict."""
    package: Path | None
    """The folder that `import onnxruntime` reads."""

    @property
    def has_lost_files(self) -> bool:
        """Whether its files are missing, as after uninstalling one of two wheels."""
        if self.package is None:
            return bool(self.wheels)
        return not (self.package / "__init__.py").exists()

    @property
    def needs_older_numpy(self) -> bool:
        """Whether ONNX Runtime was compiled against NumPy 1, while NumPy 2 is installed.

        NumPy prints that cause, but leaves it out of the exception. So this searches the extension
        module: anything compiled against NumPy 2 contains the new name of NumPy's core.
        """
        if self.package is None or parse_version(version("numpy")) < (2,):
            return False
        modules = self.package.glob("capi/onnxruntime_pybind11_state*.so")
        return any(
            _NUMPY_1_CORE in code and _NUMPY_2_CORE not in code
            for code in map(Path.read_bytes, modules)
        )

    @property
    def cuda(self) -> int | None:
        """The major CUDA version that ONNX Runtime was built for."""
        names = (name for name in self.list_libraries("cuda") if name.startswith("libcudart.so."))
        return next((int(name.split(".")[2]) for name in names), None)

    def list_libraries(self, provider: str) -> list[str]:
        """Returns the shared libraries that the provider "cuda" or "tensorrt" links against."""
        if self.package is None:
            return []
        return read_dependencies(self.package / "capi" / f"libonnxruntime_providers_{provider}.so")


def find_installation(search_path: Sequence[str] | None = None) -> RuntimeInstallation:
    """Looks for ONNX Runtime in the folders of `search_path`, which defaults to `sys.path`."""
    search_path = sys.path if search_path is None else search_path
    folders = dict.fromkeys(Path(each).resolve() for each in search_path)  # lib64 may link to lib
    wheels = tuple(wheel for folder in folders for wheel in _find_wheels(folder))
    spec = PathFinder.find_spec("onnxruntime", search_path)
    locations = list(spec.submodule_search_locations or ()) if spec else []
    return RuntimeInstallation(wheels, Path(locations[0]) if locations else None)


def _find_wheels(folder: Path) -> Iterator[Wheel]:
    """Yields the wheels that provide `onnxruntime` itself, and so not onnxruntime-genai."""
    for metadata in sorted(folder.glob("onnxruntime*.dist-info")):
        record = read_system_file(metadata / "RECORD")
        if re.search(r"^onnxruntime/__init__\.py,", record, re.MULTILINE):
            name, _, release = metadata.stem.partition("-")
            yield Wheel(name.replace("_", "-"), release, str(folder))


def read_dependencies(library: Path) -> list[str]:
    """Returns an ELF file's DT_NEEDED names, such as "libcudnn.so.9", or [] if it is unreadable."""
    # Imported late, because a start on the CPU or on CUDA never gets here.
    from elftools.common.exceptions import ELFError
    from elftools.elf.dynamic import DynamicSection
    from elftools.elf.elffile import ELFFile

    try:
        with library.open("rb") as file:
            return [
                tag.needed  # type: ignore[attr-defined]
                for section in ELFFile(file).iter_sections()
                if isinstance(section, DynamicSection)
                for tag in section.iter_tags("DT_NEEDED")
            ]
    except (OSError, ValueError, ELFError):
        return []


def try_load_library(name: str) -> bool:
    """Loads a shared library into this process, and returns whether that worked."""
    try:
        ctypes.CDLL(name)
    except OSError:
        return False
    return True


def is_built_for_cuda() -> bool:
    """Whether ONNX Runtime has its CUDA provider. An import would tell too, but takes memory."""
    spec = PathFinder.find_spec("onnxruntime")
    folders = map(Path, (spec and spec.submodule_search_locations) or ())
    return any(any(folder.glob("capi/*onnxruntime_providers_cuda.*")) for folder in folders)
