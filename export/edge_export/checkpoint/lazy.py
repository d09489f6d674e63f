"""Makes a transformers model compute in float32 while its matrices stay as they are stored.

Each matrix is converted when it is used, and dropped again. The model's own code still does the
rest, so its logits are a reference that shares nothing with the graph but the weights.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from edge_export.families.decoder import Table


class LazyLinear(torch.nn.Module):
    def __init__(self, get_linear: Callable[[], Any]) -> None:
        """`get_linear` returns the `torch.nn.Linear`, in any type. It may compute it each time."""
        super().__init__()
        self._get_linear = get_linear

    def read(self) -> tuple[Tensor, Tensor | None]:
        """Returns float32 copies of the weight and the bias."""
        linear = self._get_linear()
        bias = None if linear.bias is None else _copy_as_float32(linear.bias)
        return _copy_as_float32(linear.weight), bias

    def forward(self, x: Tensor) -> Tensor:
        return torch.nn.functional.linear(x, *self.read())


class LazyHead(torch.nn.Module):
    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.weight = weight

    def forward(self, x: Tensor) -> Tensor:
        logits, start = x.new_empty(*x.shape[:-1], len(self.weight)), 0
        for rows in Table(self.weight).read_rows():
            logits[..., start : start + len(rows)] = x @ rows.T
            start += len(rows)
        return logits


class _LazyEmbedding(torch.nn.Module):
    """Runs the model's own embedding, which may scale its rows, on a table of only those rows."""

    def __init__(self, embedding: Any) -> None:
        super().__init__()
        self.weight, self._embedding = embedding.weight, embedding
        embedding.padding_idx = None

    def forward(self, ids: Tensor) -> Any:
        self._embedding.weight = torch.nn.Parameter(self.weight[ids.flatten()].float(), False)
        return self._embedding(torch.arange(ids.numel()).view_as(ids))


def make_lazy(model: Any) -> None:
    """Replaces the model's linear layers and embedding, and converts its other weights."""
    head, embedding = model.get_output_embeddings(), model.get_input_embeddings()
    for name, module in list(model.named_modules()):
        if module is head:
            model.set_submodule(name, LazyHead(head.weight))
        elif module is embedding:
            model.set_submodule(name, _LazyEmbedding(embedding))
        elif isinstance(module, torch.nn.Linear):
            model.set_submodule(name, _wrap_linear(module))
        else:
            for weight in module.parameters(recurse=False):
                weight.data = _copy_as_float32(weight)


def make_float32(model: Any) -> None:
    """Converts all weights at once, into memory that does not depend on the model's files."""
    for weight in model.parameters():
        weight.data = _copy_as_float32(weight)
    model.float()  # the buffers


def _wrap_linear(linear: torch.nn.Linear) -> LazyLinear:
    return LazyLinear(lambda: linear)


def _copy_as_float32(tensor: Tensor) -> Tensor:
    return tensor.detach().to(torch.float32, copy=True)
