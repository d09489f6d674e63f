"""The oldest ONNX Runtime that loads a graph, as far as the graph tells.

The tables come from each release's wheel, up to 1.32: from the graphs that it loads, and from the
schemas of its own operators. They leave out operators that need inputs which we cannot feed.
"""

from pathlib import Path

from edge_devices import ProviderError, runtime_version
from edge_export.adoption.graph import nodes
from edge_export.adoption.proto import Message
from edge_export.errors import ExportError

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


def required_release(model: Message, path: Path) -> str:
    """As "major.minor". The installed one must be no older, since it has to try the graph."""
    try:
        installed = runtime_version()
    except ProviderError as error:
        raise ExportError(str(error)) from error
    needed = _oldest(model, installed)
    wanted, found = ("{}.{}".format(*release) for release in (needed, installed))
    if installed < needed:
        raise ExportError(
            f"{path}: needs ONNX Runtime {wanted} or later, and this is {found}. Upgrade ONNX "
            "Runtime, or use a graph from an older exporter."
        )
    return wanted


def _oldest(model: Message, installed: tuple[int, int]) -> tuple[int, int]:
    """A format past the table needs a later release: at least the one that will now check it."""
    standard = (entry for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    opset = max((entry.version for entry in standard), default=0)
    major, minor = max(_FORMATS)
    by_format = min(
        (at for at, (ir, most) in _FORMATS.items() if model.ir_version <= ir and opset <= most),
        default=max(installed, (major, minor + 1)),
    )
    used = set()
    for node in nodes(model.graph):
        used |= {node.op_type, *(f"{node.op_type}.{each.name}" for each in node.attribute)}
    return max([by_format, *(at for at, added in _ADDITIONS.items() if added & used)])
