"""Which board this is, and on a Jetson, which JetPack it runs."""

import re
from dataclasses import dataclass
from pathlib import Path

from edge_devices.probing.files import ROOT, text_of

_NVIDIA, _DISPLAY_CONTROLLER = "0x10de", "0x03"
_TEGRA_RELEASE = re.compile(r"# R(\d+) \(\w+\), REVISION: (\d+\.\d+)")
_JETPACKS = {
    "35.1.0": "5.0.2",
    "35.2.1": "5.1",
    "35.3.1": "5.1.1",
    "35.4.1": "5.1.2",
    "35.5.0": "5.1.3",
    "35.6.0": "5.1.4",
    "35.6.1": "5.1.5",
    "35.6.2": "5.1.5",
    "36.2.0": "6.0",
    "36.3.0": "6.0",
    "36.4.0": "6.1",
    "36.4.3": "6.2",
    "36.4.4": "6.2.1",
    "36.4.7": "6.2.1",
    "36.5.0": "6.2.2",
    "36.5.2": "6.2.3",
    "38.2.0": "7.0",
    "38.2.1": "7.0",
    "38.2.2": "7.0",
    "38.4.0": "7.1",
    "39.2.0": "7.2",
    "39.2.1": "7.2.1",
}
"""By L4T release. The package nvidia-jetpack is optional, and may be newer than the system."""
_SERIES = {"32": "4.x", "34": "5.x", "35": "5.x", "36": "6.x", "38": "7.x", "39": "7.x"}


@dataclass(frozen=True)
class Board:
    model: str | None
    """Containers hide the device tree, which names an Arm board."""
    l4t: str | None
    """The release of Jetson Linux, such as "36.4.3"."""
    jetpack: str | None
    """Such as "6.2", or "6.x" for a release that is not listed."""
    is_jetson: bool


def board(root: Path = ROOT) -> Board:
    model = _model(root)
    if release := _TEGRA_RELEASE.match(text_of(root / "etc/nv_tegra_release")):
        l4t = f"{release[1]}.{release[2]}"
        return Board(model, l4t, _JETPACKS.get(l4t, _SERIES.get(release[1])), is_jetson=True)
    kernel = text_of(root / "proc/sys/kernel/osrelease")  # all that a bare container shows
    return Board(model, None, None, is_jetson="Jetson" in (model or "") or "-tegra" in kernel)


def has_nvidia_card(root: Path = ROOT) -> bool:
    """On the PCI bus, where it shows without a driver."""
    return any(
        text_of(device / "vendor").startswith(_NVIDIA)
        and text_of(device / "class").startswith(_DISPLAY_CONTROLLER)
        for device in root.glob("sys/bus/pci/devices/*")
    )


def _model(root: Path) -> str | None:
    listed = re.search(r"^Model\s*: (.+)$", text_of(root / "proc/cpuinfo"), re.MULTILINE)
    return (
        text_of(root / "proc/device-tree/model").rstrip("\0")
        or (listed and listed[1])  # a Raspberry Pi's kernel repeats it where a container sees it
        or text_of(root / "sys/class/dmi/id/product_name").strip()
        or None
    )
