"""The report of an export: the graph's accuracy, and its memory against the device's budget."""

from dataclasses import dataclass, field

from edge_decode.bundle.reader import Bundle
from edge_decode.model.memory import MemoryEstimate, estimate_memory
from edge_devices.profile import Profile

_MIN_CONTEXT = 256  # a shorter context is not worth suggesting


@dataclass(frozen=True)
class MemoryFit:
    """The memory that one graph is estimated to need, compared with a profile's budget."""

    provider: str
    context: int
    estimate: MemoryEstimate
    profile: Profile

    @property
    def fits(self) -> bool | None:
        """Whether the estimate is within the budget. None if the profile has no budget."""
        budget = self.profile.memory_mb
        return None if budget is None else self.estimate.total <= budget * 1_000_000

    def __str__(self) -> str:
        line = f"Memory on {self.provider} with a context of {self.context:,}: {self.estimate}"
        if self.profile.memory_mb is None:
            return line
        budget = f"the {self.profile.memory_mb:,} MB of {self.profile.name}"
        if self.fits:
            return f"{line}, which fits {budget}"
        room = self.profile.memory_mb * 1_000_000 - self.estimate.weights - self.estimate.rest
        context = room * self.context // max(self.estimate.cache, 1)
        shorter = f"a profile with context = {context}, " if context >= _MIN_CONTEXT else ""
        return (
            f"{line}, which does NOT fit {budget}. Use {shorter}a lower precision or a smaller "
            "model."
        )


def check_memory_fit(bundle: Bundle, profile: Profile) -> tuple[MemoryFit, ...]:
    """Estimates the memory of each graph whose provider the profile lists.

    The device's CPU may not suit the kernels, so their smaller KV cache counts only if asked for.
    """
    context, fits = bundle.manifest.context, []
    for graph in bundle.manifest.graphs:
        if graph.provider in profile.providers:
            kv_cache = profile.kv_cache if graph.interface == "preoptimized" else None
            estimate = estimate_memory(bundle, graph, context, kv_cache)
            fits.append(MemoryFit(graph.provider, context, estimate, profile))
    return tuple(fits)


@dataclass(frozen=True)
class ExportReport:
    """What `export_bundle` wrote, and how closely it matches the original model.

    If several graphs have the requested precision, each figure is the worst among them.
    """

    model: str
    precision: str
    devices: tuple[str, ...]
    top1_agreement: float
    """The share of positions at which the graph and the PyTorch model prefer the same token."""
    kl_divergence: float
    """The mean KL divergence between their next-token distributions, in nats."""
    positions: int
    """The number of tokens that were compared."""
    untuned_reason: str | None
    """Why the bundle holds optimum's plain graph, if it does."""
    memory: tuple[MemoryFit, ...] = field(default=(), compare=False)
    encoder: str | None = None
    """The name of the sentence encoder that this export wrote, if it wrote one."""
    encoder_error: str | None = None
    """Why the default encoder could not be had, if it could not."""
    kept_encoder: bool = False
    """Whether the bundle then kept the encoder of the one that it replaced."""

    @property
    def fits(self) -> bool | None:
        """Whether weights and cache fit the profile's memory budget. None if it has none."""
        verdicts = [fit.fits for fit in self.memory if fit.fits is not None]
        return all(verdicts) if verdicts else None

    @property
    def tuned(self) -> bool:
        return self.untuned_reason is None

    def __str__(self) -> str:
        graph = "tuned graph" if self.tuned else "optimum's plain graph"
        lines = [f"{self.model}: {graph}, {self.precision}, for {' and '.join(self.devices)}"]
        if not self.tuned:
            lines.append(f"Not tuned, and so slower: {self.untuned_reason}.")
        lines.append(
            f"Against PyTorch on {self.positions} tokens: top-1 agreement "
            f"{self.top1_agreement:.1%}, KL divergence {self.kl_divergence:.2g}"
        )
        if self.devices != ("cpu",):
            lines.append("It was checked on the CPU. On the device, run `edge-decode qualify`.")
        return "\n".join([*lines, *map(str, self.memory), *self.describe_encoder()])

    def describe_encoder(self) -> list[str]:
        """Returns the report's lines about the sentence encoder."""
        if self.encoder_error is None:
            return [f"Sentence encoder: {self.encoder or 'none'}"]
        if self.kept_encoder:
            return ["Sentence encoder: kept from the old bundle.", self.encoder_error]
        return [
            "Sentence encoder: none, because the default could not be had. Without one, tools are "
            "chosen less well, off-topic input is seldom declined, and `teach` learns less.",
            self.encoder_error,
        ]
