"""The options of an export: the device profile, the precision and the sentence encoder."""

from dataclasses import dataclass, replace
from functools import cached_property

from edge_devices import ProviderError
from edge_devices.profile import PRECISIONS, Profile, load_profile
from edge_export.errors import ExportError


@dataclass(frozen=True)
class ExportOptions:
    precision: str | None = None
    """The type of the weights: "int8", "int4", "fp16" or "fp32". Defaults to the profile's."""
    device: str = "cpu"
    """The name of a device profile, or the path of its .toml file."""
    encoder: str | None = "default"
    """The sentence encoder: a name on the Hugging Face Hub, a folder, or "none" (or None).

    "default" is Xenova/all-MiniLM-L6-v2 if that can be had. Any other is required.
    """

    def __post_init__(self) -> None:
        if self.has_explicit_precision and self.precision not in PRECISIONS:
            raise ExportError(
                f"unknown precision {self.precision!r}. Use int8, int4, fp16 or fp32."
            )
        object.__setattr__(self, "precision", self.profile.precision)
        object.__setattr__(self, "encoder", "none" if self.encoder is None else str(self.encoder))

    @cached_property
    def has_explicit_precision(self) -> bool:
        """Whether the caller gave a precision. Cached before `__post_init__` sets the default."""
        return self.precision is not None

    @cached_property
    def profile(self) -> Profile:
        """The device profile, with the caller's precision if one was given."""
        try:
            profile = load_profile(self.device)
        except ProviderError as error:
            raise ExportError(str(error)) from error
        return replace(profile, precision=self.precision or profile.precision)

    @property
    def providers(self) -> tuple[str, ...]:
        """The execution providers to write a graph for. The CPU is always among them."""
        return tuple(dict.fromkeys((*self.profile.providers, "cpu")))

    def without_encoder(self) -> "ExportOptions":
        precision = self.precision if self.has_explicit_precision else None
        return ExportOptions(precision, self.device, "none")

    def resolve_precisions(self) -> dict[str, str]:
        """Returns the precision of each provider's graph.

        A CPU only emulates float16, so the CPU graph of an fp16 bundle is int8.
        """
        precisions = dict.fromkeys(self.providers, self.profile.precision)
        if self.profile.precision != "fp16":
            return precisions
        if self.providers == ("cpu",):
            raise ExportError(
                f"fp16 is for a GPU, and device {self.profile.name} has none. Use int8, int4 or "
                "fp32, or another --device."
            )
        return precisions | {"cpu": "int8"}
