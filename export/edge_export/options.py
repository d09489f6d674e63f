"""What to export."""

from dataclasses import dataclass

from edge_export.errors import ExportError

PRECISIONS = ("int8", "fp32", "int4")
DEVICES = ("cpu", "cuda")


@dataclass(frozen=True)
class ExportOptions:
    precision: str = "int8"
    """Of the weights: "int8", "fp32" or "int4"."""
    device: str = "cpu"
    """"cpu", or "cuda" for a bundle that runs on both."""

    def __post_init__(self) -> None:
        if self.precision not in PRECISIONS:
            raise ExportError(f"unknown precision {self.precision!r}. Use int8, fp32 or int4.")
        if self.device not in DEVICES:
            raise ExportError(f"cannot export for device {self.device!r}. Use cpu or cuda.")
