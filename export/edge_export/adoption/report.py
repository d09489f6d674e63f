"""What was, and what could not be, found out about an adopted graph."""

from dataclasses import dataclass

from edge_export.report import ExportReport


@dataclass(frozen=True, kw_only=True)
class AdoptionReport(ExportReport):
    """`top1_agreement` and `kl_divergence` compare several passes with one, not with PyTorch."""

    graph: str
    context: int
    loss: float
    """On a plain text, in nats a token."""
    chance: float
    """The loss of a model that knows nothing."""
    warnings: tuple[str, ...]

    def __str__(self) -> str:
        lines = [
            f"{self.model}: its own {self.graph}, {self.precision}, with a context of "
            f"{self.context:,}, for {' and '.join(self.devices)}"
        ]
        if not self.tuned:
            lines.append(f"Not tuned, and so slower: {self.untuned_reason}.")
        lines += [
            f"Checked on the CPU, on {self.positions} tokens: it runs, and its logits are finite.",
            f"Several passes against one: top-1 agreement {self.top1_agreement:.1%}, KL divergence "
            f"{self.kl_divergence:.2g}",
            f"Loss on a plain text: {self.loss:.1f} nats a token; by chance, {self.chance:.1f}",
            "Not checked: that it agrees with the PyTorch model that it was made from.",
        ]
        if self.devices != ("cpu",):
            lines.append("Nor that it runs on a GPU. On the device, run `edge-decode qualify`.")
        warnings = (f"Warning: {warning}" for warning in self.warnings)
        return "\n".join([*lines, *map(str, self.memory), *warnings])
