"""What is installed under the name `onnxruntime`, found without importing it."""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.machinery import PathFinder
from importlib.metadata import version
from pathlib import Path

from edge_devices.probing.files import text_of
from edge_devices.probing.libraries import numbers
from edge_devices.probing.linking import needed

_NUMPY_1, _NUMPY_2 = b"numpy.core._multiarray_umath", b"numpy._core._multiarray_umath"


@dataclass(frozen=True)
class Wheel:
    name: str
    version: str
    folder: str

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


@dataclass(frozen=True)
class Installation:
    wheels: tuple[Wheel, ...]
    """Each that claims the package. More than one is a clash."""
    package: Path | None
    """The folder that `import onnxruntime` reads."""

    @property
    def is_gutted(self) -> bool:
        """Uninstalling one of two wheels deletes the files that they shared."""
        if self.package is None:
            return bool(self.wheels)
        return not (self.package / "__init__.py").exists()

    @property
    def needs_older_numpy(self) -> bool:
        """Whether it was compiled against NumPy 1, whose successor is installed.

        NumPy prints as much, but raises an error that says nothing. The headers of NumPy 2 leave
        the new name of its core in whatever is compiled against them.
        """
        if self.package is None or numbers(version("numpy")) < (2,):
            return False
        modules = self.package.glob("capi/onnxruntime_pybind11_state*.so")
        return any(
            _NUMPY_1 in code and _NUMPY_2 not in code for code in map(Path.read_bytes, modules)
        )

    def libraries_of(self, provider: str) -> list[str]:
        """The shared libraries that "cuda" or "tensorrt" is linked with."""
        if self.package is None:
            return []
        return needed(self.package / "capi" / f"libonnxruntime_providers_{provider}.so")

    @property
    def cuda(self) -> int | None:
        """The major release that it was built for."""
        linked = (name for name in self.libraries_of("cuda") if name.startswith("libcudart.so."))
        return next((int(name.split(".")[2]) for name in linked), None)


def installation(path: Sequence[str] | None = None) -> Installation:
    """`path` stands in for `sys.path`."""
    path = sys.path if path is None else path
    folders = dict.fromkeys(Path(folder).resolve() for folder in path)  # lib64 may link to lib
    wheels = tuple(wheel for folder in folders for wheel in _wheels_in(folder))
    spec = PathFinder.find_spec("onnxruntime", path)
    locations = list(spec.submodule_search_locations or ()) if spec else []
    return Installation(wheels, Path(locations[0]) if locations else None)


def _wheels_in(folder: Path) -> Iterator[Wheel]:
    """Those such as onnxruntime-genai have packages of their own, and are left out."""
    for metadata in sorted(folder.glob("onnxruntime*.dist-info")):
        if re.search(r"^onnxruntime/__init__\.py,", text_of(metadata / "RECORD"), re.MULTILINE):
            name, _, release = metadata.stem.partition("-")
            yield Wheel(name.replace("_", "-"), release, str(folder))
