"""What to export."""

from dataclasses import dataclass, field, replace

from edge_devices import ProviderError
from edge_devices.profile import PRECISIONS, Profile, load_profile
from edge_export.errors import ExportError


@dataclass(frozen=True)
class ExportOptions:
    precision: str | None = None
    """Of the weights: "int8", "int4", "fp16" or "fp32". The default is the profile's."""
    device: str = "cpu"
    """The name of a device profile, or the path of its .toml file."""
    profile: Profile = field(init=False, repr=False, compare=False)
    """The device's, with the precision that was settled on."""
    names_precision: bool = field(init=False, repr=False, compare=False)
    """Whether the precision was given, and not taken from the profile."""

    def __post_init__(self) -> None:
        try:
            profile = load_profile(self.device)
        except ProviderError as error:
            raise ExportError(str(error)) from error
        precision = profile.precision if self.precision is None else self.precision
        if precision not in PRECISIONS:
            raise ExportError(f"unknown precision {precision!r}. Use int8, int4, fp16 or fp32.")
        object.__setattr__(self, "names_precision", self.precision is not None)
        object.__setattr__(self, "precision", precision)
        object.__setattr__(self, "profile", replace(profile, precision=precision))

    @property
    def providers(self) -> tuple[str, ...]:
        """Those to write a graph for. Every bundle also runs on a CPU."""
        return tuple(dict.fromkeys((*self.profile.providers, "cpu")))

    def precisions(self) -> dict[str, str]:
        """By provider. A CPU only emulates float16, so beside such a graph its own is int8."""
        precisions = dict.fromkeys(self.providers, self.profile.precision)
        if self.profile.precision != "fp16":
            return precisions
        if self.providers == ("cpu",):
            raise ExportError(
                f"fp16 is for a GPU, and device {self.profile.name} has none. Use int8, int4 or "
                "fp32, or another --device."
            )
        return precisions | {"cpu": "int8"}
