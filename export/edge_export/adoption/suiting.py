"""Settles what was asked of an export against a graph that is built already."""

from dataclasses import replace

from edge_devices.profile import PRECISIONS, Profile
from edge_export.adoption import traits
from edge_export.adoption.folder import OnnxFolder
from edge_export.adoption.proto import FLOAT, Message
from edge_export.adoption.signature import Signature
from edge_export.errors import ExportError
from edge_export.options import ExportOptions

_LEAST_CONTEXT = 16
_CUDA_GRAPHS = "enable_cuda_graph"


def settle_precision(graph: Message, source: OnnxFolder, options: ExportOptions) -> str:
    """The profile's precision is a wish, and only one that was given is a demand."""
    precision = traits.precision(graph)
    if precision not in PRECISIONS:
        raise ExportError(
            f"{source.graph}: its weights are {precision}. Use a graph whose weights are one of "
            f"{', '.join(PRECISIONS)}."
        )
    if options.names_precision and options.precision != precision:
        raise ExportError(
            f"{source.graph}: its weights are {precision}, and export does not convert an ONNX "
            f"graph to {options.precision}. Leave out --precision, give the path of another .onnx "
            "file, or export the PyTorch model."
        )
    return precision


def settle_providers(
    graph: Message, signature: Signature, source: OnnxFolder, options: ExportOptions
) -> tuple[str, ...]:
    """A graph that was built for CUDA is listed for it, whatever the profile."""
    if "tensorrt" in options.providers:
        raise ExportError(
            f"{source.graph}: TensorRT needs a graph that export writes from the PyTorch model. "
            "Export that, or use --device cuda."
        )
    is_for_cpu = traits.is_fused(graph) and signature.caches[0].element == FLOAT
    if is_for_cpu and "cuda" in options.providers:
        raise ExportError(
            f"{source.graph}: its attention is float32, which ONNX Runtime would run on the CPU "
            "even on device cuda. Build it for CUDA (`-e cuda`), or use --device cpu."
        )
    built_for = ["cuda"] if source.settings.provider == "cuda" and not is_for_cpu else []
    return tuple(dict.fromkeys([*built_for, *options.providers]))


def settle_context(graph: Message, source: OnnxFolder, profile: Profile) -> int:
    settings = source.settings
    window = None if traits.applies_window(graph) else settings.window
    limits = (profile.context, settings.context, window, traits.rotary_length(graph))
    context = min(filter(None, limits))
    if context < _LEAST_CONTEXT:
        raise ExportError(
            f"{source.graph}: its context of {context} positions holds no prompt and answer. Check "
            f"the settings in {source.root}."
        )
    return context


def without_cuda_graphs(profile: Profile) -> Profile:
    options = {
        provider: {name: value for name, value in given.items() if name != _CUDA_GRAPHS}
        for provider, given in profile.options.items()
    }
    return replace(profile, options=options)
