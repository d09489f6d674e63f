"""Rescales the channels of a decoder so that it loses less to rounding, as in SmoothQuant.

Dividing an input channel by s and multiplying its weights by s leaves a linear layer's output
unchanged. The rounding error is proportional to |x / s| * |w * s|, which is least when s is the
square root of the ratio of their magnitudes. The division is folded into the layer that produces
the input, so it costs nothing at run time.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from importlib.resources import files
from typing import IO, Any

import torch
from torch import Tensor

from edge_export.checkpoint.lazy import LazyLinear
from edge_export.checkpoint.spill import SpilledArray, spill
from edge_export.families.decoder import Attention, Decoder, Layer, Linear, Norm, Table

_FLOOR = 0.01  # a share of the mean square: a channel that is idle in calibration may still matter


@dataclass(frozen=True)
class Activations:
    """The inputs, [tokens, channels], that a model's layers get on the calibration text."""

    linears: dict[object, SpilledArray]
    """By module."""
    head: SpilledArray


def read_calibration_text() -> str:
    """Returns a short text of mixed genres."""
    return files(__package__).joinpath("calibration_text.txt").read_text(encoding="utf-8")


def collect_activations(model: Any, tokens: list[int], file: IO[bytes]) -> Activations:
    """Runs the lazy transformers model, and writes each linear layer's input to `file`."""
    linears: dict[object, SpilledArray] = {}
    last: tuple[Tensor, SpilledArray] | None = None  # consecutive layers may share their input

    def record(layer: object, inputs: tuple[Tensor, ...]) -> None:
        nonlocal last
        if last is None or last[0] is not inputs[0]:
            last = inputs[0], spill(file, inputs[0][0].numpy())
        linears[layer] = last[1]

    layers = [layer for layer in model.modules() if isinstance(layer, LazyLinear)]
    hooks = [layer.register_forward_pre_hook(record) for layer in layers]
    hidden = model.model(torch.tensor([tokens]), use_cache=False).last_hidden_state
    for hook in hooks:
        hook.remove()
    return Activations(linears, spill(file, hidden[0].numpy()))


def smooth_decoder(decoder: Decoder, activations: Activations) -> Decoder:
    """Returns a decoder that computes the same, with its channels rescaled and its samples set."""

    def read_layer(index: int) -> Layer:
        layer = decoder.read_layer(index)
        _smooth_layer(layer, decoder, activations)
        return layer

    sample = torch.from_numpy(activations.head.read())
    factors = _compute_factors(sample, decoder.head.read_rows(), (-1, 1, 1)).flatten()
    head = Table(decoder.head.stored, factors, sample / factors)
    return replace(
        decoder,
        embedding=head if decoder.is_tied else decoder.embedding,
        head=head,
        norm=Norm(decoder.norm.gain / factors, decoder.norm.epsilon),
        read_layer=read_layer,
    )


def _smooth_layer(layer: Layer, decoder: Decoder, activations: Activations) -> None:
    def scale_inputs(*linears: Linear, heads: tuple[int, int] = (1, 1)) -> Tensor:
        """Scales the columns of layers that share an input, and returns the factors.

        For attention's output, `heads` is (query heads per KV head, head size): those query heads
        read the same value channels, and so must share their factors.
        """
        sample, shape = (
            torch.from_numpy(activations.linears[linears[0].source].read()),
            (-1, *heads),
        )
        factors = _compute_factors(sample, (linear.weight for linear in linears), shape)
        columns = factors.expand(shape).flatten()
        sample /= columns
        for linear in linears:
            linear.weight *= columns
            linear.sample = sample
        return factors.flatten()

    mixer, network = layer.mixer, layer.feed_forward
    if isinstance(mixer, Attention):
        heads = (decoder.heads // decoder.kv_heads, decoder.head_size)
        mixer.value.divide_outputs(scale_inputs(mixer.output, heads=heads))
        layer.mixer_norm.gain /= scale_inputs(mixer.query, mixer.key, mixer.value)
    else:
        mixer.output_gate.divide_outputs(scale_inputs(mixer.output))
        layer.mixer_norm.gain /= scale_inputs(mixer.input_gate, mixer.output_gate, mixer.value)
    network.up.divide_outputs(scale_inputs(network.down))
    layer.feed_forward_norm.gain /= scale_inputs(network.gate, network.up)


def _compute_factors(sample: Tensor, weights: Iterable[Tensor], shape: tuple[int, ...]) -> Tensor:
    activity = torch.nn.functional.normalize(sample, dim=1).square().mean(0)
    squares = sum(weight.square().sum(0) for weight in weights)
    return (_normalize_squares(activity, shape) / _normalize_squares(squares, shape)) ** 0.25


def _normalize_squares(squares: Any, shape: tuple[int, ...]) -> Tensor:
    """Sums over the heads that share channels, then divides by the mean and adds `_FLOOR`."""
    shared: Tensor = squares.view(shape).sum(1, keepdim=True)
    return shared / shared.mean().clamp(min=1e-30) + _FLOOR
