"""What an export found."""

from dataclasses import dataclass, field

from edge_export.bundling.fitting import Fit


@dataclass(frozen=True)
class ExportReport:
    """The figures are the worst of the graphs that have the precision."""

    model: str
    precision: str
    devices: tuple[str, ...]
    top1_agreement: float
    """The share of positions at which the graph and the torch model prefer the same token."""
    kl_divergence: float
    """Of the graph's next-token distribution from the torch model's: the mean, in nats."""
    positions: int
    untuned_reason: str | None
    """Why the bundle holds optimum's plain graph, if it does."""
    memory: tuple[Fit, ...] = field(default=(), compare=False)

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
        return "\n".join([*lines, *map(str, self.memory)])
