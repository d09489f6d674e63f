"""Settles what was asked of an export against a graph that is built already."""

from dataclasses import replace

from edge_decode.storage.onnx_model import FLOAT, Message
from edge_devices.profile import PRECISIONS, Profile
from edge_export.adoption import traits
from edge_export.adoption.folder import OnnxFolder
from edge_export.adoption.releases import CUDA_OPSET, opset
from edge_export.adoption.signature import Signature
from edge_export.bundling.tokenizer import LEAST_TOKENS
from edge_export.errors import ExportError
from edge_export.options import ExportOptions

_CUDA_GRAPHS = "enable_cuda_graph"


def precision(graph: Message, source: OnnxFolder, options: ExportOptions) -> str:
    """The profile's precision is a wish, and only one that was given is a demand."""
    found = traits.precision(graph)
    if found not in PRECISIONS:
        raise ExportError(
            f"{source.graph}: its weights are {found}. Use a graph whose weights are one of "
            f"{', '.join(PRECISIONS)}."
        )
    if options.names_precision and options.precision != found:
        raise ExportError(
            f"{source.graph}: its weights are {found}, and export does not convert an ONNX "
            f"graph to {options.precision}. Leave out --precision, give the path of another .onnx "
            "file, or export the PyTorch model."
        )
    return found


def providers(
    graph: Message, signature: Signature, source: OnnxFolder, options: ExportOptions
) -> tuple[str, ...]:
    """A graph that was built for CUDA is listed for it, whatever the profile."""
    if "tensorrt" in options.providers:
        raise ExportError(
            f"{source.graph}: TensorRT needs a graph that export writes from the PyTorch model. "
            "Export that, or use --device cuda."
        )
    # The CPU reads such weights without a complaint, and its nonsense would pass the trial.
    if packed := traits.packed_for_cuda(graph, source.settings.provider == "cuda"):
        raise ExportError(
            f"{source.graph}: the weights of its {packed} nodes are packed for CUDA alone, and a "
            "bundle must also run on the CPU. Build it again with `--extra_options "
            f"{packed.lower()}_weights_prepacked=0`, or with `-e cpu`."
        )
    is_for_cpu = traits.is_fused(graph) and signature.caches[0].element == FLOAT
    if is_for_cpu and "cuda" in options.providers:
        raise ExportError(
            f"{source.graph}: its attention is float32, which ONNX Runtime would run on the CPU "
            "even on device cuda. Build it for CUDA (`-e cuda`), or use --device cpu."
        )
    built_for = ["cuda"] if source.settings.provider == "cuda" and not is_for_cpu else []
    return tuple(dict.fromkeys([*built_for, *options.providers]))


def context(graph: Message, source: OnnxFolder, asked: Profile) -> int:
    settings = source.settings
    # A traced graph may have lost its window, or may cut its cache down to it.
    window = None if traits.fused_window(graph) else settings.window
    limits = (asked.context, settings.context, window, traits.rotary_length(graph))
    least = min(filter(None, limits))
    if least < LEAST_TOKENS:
        raise ExportError(
            f"{source.graph}: its context of {least} positions holds no prompt and answer. Check "
            f"the settings in {source.root}."
        )
    return least


def profile(model: Message, asked: Profile) -> Profile:
    """Without CUDA graphs, if the provider would refuse to start with them."""
    if traits.is_recordable(model.graph) and opset(model) <= CUDA_OPSET:
        return asked
    options = {
        provider: {name: value for name, value in given.items() if name != _CUDA_GRAPHS}
        for provider, given in asked.options.items()
    }
    return replace(asked, options=options)
