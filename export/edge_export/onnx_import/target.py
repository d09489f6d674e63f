"""Reconciles the export options with what an existing graph can do."""

from dataclasses import replace

from edge_decode.bundle.onnx_model import FLOAT, Message
from edge_devices import ProviderError, get_runtime_version
from edge_devices.machine import MIN_ONNXRUNTIME
from edge_devices.profile import PRECISIONS, Profile
from edge_export.bundle.files import MIN_CHECK_TOKENS
from edge_export.errors import ExportError
from edge_export.onnx_import.analysis import (
    detect_precision,
    find_cuda_packed_op,
    find_fused_window,
    find_rotary_length,
    has_fused_attention,
    supports_cuda_graphs,
)
from edge_export.onnx_import.folder import OnnxFolder
from edge_export.onnx_import.signature import DecoderSignature
from edge_export.options import ExportOptions

_EXACT_WINDOW_RELEASE = (1, 24)
_CUDA_GRAPHS = "enable_cuda_graph"


def resolve_precision(graph: Message, source: OnnxFolder, options: ExportOptions) -> str:
    """Returns the graph's precision. Raises if the caller, not the profile, asked for another."""
    found = detect_precision(graph)
    if found not in PRECISIONS:
        raise ExportError(
            f"{source.graph}: its weights are {found}. Use a graph whose weights are one of "
            f"{', '.join(PRECISIONS)}."
        )
    if options.has_explicit_precision and options.precision != found:
        raise ExportError(
            f"{source.graph}: its weights are {found}, and export does not convert an ONNX "
            f"graph to {options.precision}. Leave out --precision, give the path of another .onnx "
            "file, or export the PyTorch model."
        )
    return found


def resolve_providers(
    graph: Message, signature: DecoderSignature, source: OnnxFolder, options: ExportOptions
) -> tuple[str, ...]:
    """Returns the providers to list: the profile's, and CUDA if the graph was built for it."""
    if "tensorrt" in options.providers:
        raise ExportError(
            f"{source.graph}: TensorRT needs a graph that export writes from the PyTorch model. "
            "Export that, or use --device cuda."
        )
    # The CPU would misread such weights without an error, and the trial run would not notice.
    if packed := find_cuda_packed_op(graph, source.settings.provider == "cuda"):
        raise ExportError(
            f"{source.graph}: the weights of its {packed} nodes are packed for CUDA alone, and a "
            "bundle must also run on the CPU. Build it again with `--extra_options "
            f"{packed.lower()}_weights_prepacked=0`, or with `-e cpu`."
        )
    is_for_cpu = has_fused_attention(graph) and signature.caches[0].element_type == FLOAT
    if is_for_cpu and "cuda" in options.providers:
        raise ExportError(
            f"{source.graph}: its attention is float32, which ONNX Runtime would run on the CPU "
            "even on device cuda. Build it for CUDA (`-e cuda`), or use --device cpu."
        )
    built_for = ["cuda"] if source.settings.provider == "cuda" and not is_for_cpu else []
    return tuple(dict.fromkeys([*built_for, *options.providers]))


def resolve_context(graph: Message, source: OnnxFolder, profile: Profile) -> int:
    """Returns the longest context that the profile, the settings and the graph all allow."""
    settings = source.settings
    # A traced graph may have lost its window, or may cut its cache down to it.
    window = None if find_fused_window(graph) else settings.window
    limits = (profile.context, settings.context, window, find_rotary_length(graph))
    context = min(filter(None, limits))
    if context < MIN_CHECK_TOKENS:
        raise ExportError(
            f"{source.graph}: its context of {context} positions is too short to be used. Check "
            f"the settings in {source.root}."
        )
    return context


def resolve_profile(model: Message, profile: Profile) -> Profile:
    """Returns the profile, with CUDA graphs turned off if this graph cannot be captured."""
    if supports_cuda_graphs(model):
        return profile
    options = {
        provider: {name: value for name, value in given.items() if name != _CUDA_GRAPHS}
        for provider, given in profile.options.items()
    }
    return replace(profile, options=options)


def resolve_min_onnxruntime(graph: Message, source: OnnxFolder, context: int) -> str:
    """Returns the oldest ONNX Runtime to allow, as "major.minor".

    A release that lacks one of the graph's operators refuses to load it, so needs no check here.
    But before 1.24, a sliding window on the CPU silently takes in one position too many.
    """
    try:
        installed = get_runtime_version()
    except ProviderError as error:
        raise ExportError(str(error)) from error
    window = find_fused_window(graph)
    if window is None or window >= context:
        return MIN_ONNXRUNTIME
    needed, found = ("{}.{}".format(*release) for release in (_EXACT_WINDOW_RELEASE, installed))
    if installed < _EXACT_WINDOW_RELEASE:
        raise ExportError(
            f"{source.graph}: needs ONNX Runtime {needed} or later, and this is {found}. Upgrade "
            f"ONNX Runtime, or use a profile with context = {window}, its sliding window."
        )
    return needed
