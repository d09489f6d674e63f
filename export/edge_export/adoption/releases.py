"""What a graph asks of ONNX Runtime's release, as far as the graph tells.

The tables come from each release's wheel, up to 1.32: from the graphs that it loads, and from the
schemas of its own operators. They leave out operators that need inputs which we cannot feed.
"""

from pathlib import Path

from edge_decode.storage.onnx_model import BFLOAT16, INT4, UINT4, Message
from edge_devices import ProviderError, runtime_version
from edge_export.adoption.graph import constants, graphs, nodes
from edge_export.adoption.traits import fused_window
from edge_export.errors import ExportError

CUDA_OPSET = 20
"""The highest at which the CUDA provider of release 1.23 has a kernel for Cast."""

_LOWERABLE = (21, 22)  # these opsets gave operators new types, and changed only the following
_CHANGED = ("DequantizeLinear", "GroupNormalization", "QLinearMatMul", "QuantizeLinear")
_NEW_TYPES = (BFLOAT16, INT4, UINT4)
_STANDARD = ("", "ai.onnx")

_EXACT_WINDOW = (1, 24)  # before it, a sliding window on the CPU takes in one position too many
_FORMATS = {  # the highest IR version and opset
    (1, 23): (11, 23),
    (1, 24): (13, 25),
    (1, 25): (13, 26),
    (1, 32): (14, 28),
}
_ADDITIONS = {  # operators, and attributes as OPERATOR.ATTRIBUTE
    (1, 24): {"QMoE.block_size"},
    (1, 25): {
        "GroupQueryAttention.k_quant_type",
        "GroupQueryAttention.kv_cache_bit_width",
        "GroupQueryAttention.v_quant_type",
    },
    (1, 27): {"MatMulNBitsMlp", "MatMulNBitsQkv", "QMoE.quant_type"},
    (1, 28): {
        "GroupQueryAttention.qk_norm_epsilon",
        "MatMulNBits.weight_prepacked",
        "QMoE.weights_prepacked",
    },
    (1, 29): {
        "GatedAdd",
        "GatedRMSNorm",
        "MatMulBlockQuantizedFp4Weight",
        "MatMulBlockQuantizedFp8Weight",
        "MRotaryEmbedding",
    },
    (1, 30): {"GroupQueryAttention.causal"},
    (1, 31): {"BranchwiseRMSNorm", "GatedRMSNorm.activation", "QMoE.accuracy_level", "ScaledSiLU"},
    (1, 32): {
        "GatherPacked",
        "GroupQueryAttention.k_norm_epsilon",
        "GroupQueryAttention.q_norm_epsilon",
        "MatMulNBitsQLoRA",
        "MatMulPacked",
        "MoEGroupRouter",
        "MoEPacked",
        "RMSNormRotary",
        "RouterGateUpProj",
        "SwiGLU",
    },
}


def opset(model: Message) -> int:
    standard = (entry.version for entry in model.opset_import if entry.domain in _STANDARD)
    return int(max(standard, default=0))


def lower_opset(model: Message) -> None:
    """To `CUDA_OPSET`, where the graph means the same there, as onnxruntime-genai's do."""
    stored = constants(graphs(model.graph))
    newly_typed = {name for name, tensor in stored if tensor.data_type in _NEW_TYPES}
    needs_its_own = any(
        node.op_type in _CHANGED or not newly_typed.isdisjoint(node.input)
        for node in nodes(model.graph)
        if node.domain in _STANDARD
    )
    for entry in model.opset_import:
        if entry.domain in _STANDARD and entry.version in _LOWERABLE and not needs_its_own:
            entry.version = CUDA_OPSET


def required_release(model: Message, path: Path, context: int) -> str:
    """As "major.minor". The installed one must be no older, since it has to try the graph."""
    try:
        installed = runtime_version()
    except ProviderError as error:
        raise ExportError(str(error)) from error
    needed, remedy = _oldest(model, installed), "a graph from an older exporter"
    if needed < _EXACT_WINDOW and (window := fused_window(model.graph) or context) < context:
        needed, remedy = _EXACT_WINDOW, f"a profile with context = {window}, its sliding window"
    wanted, found = ("{}.{}".format(*release) for release in (needed, installed))
    if installed < needed:
        raise ExportError(
            f"{path}: needs ONNX Runtime {wanted} or later, and this is {found}. Upgrade ONNX "
            f"Runtime, or use {remedy}."
        )
    return wanted


def _oldest(model: Message, installed: tuple[int, int]) -> tuple[int, int]:
    """A format past the table needs a later release: at least the one that will now check it."""
    ir_version, version = model.ir_version, opset(model)
    major, minor = max(_FORMATS)
    by_format = min(
        (at for at, (ir, most) in _FORMATS.items() if ir_version <= ir and version <= most),
        default=max(installed, (major, minor + 1)),
    )
    used = set()
    for node in nodes(model.graph):
        used |= {node.op_type, *(f"{node.op_type}.{each.name}" for each in node.attribute)}
    return max([by_format, *(at for at, added in _ADDITIONS.items() if added & used)])
