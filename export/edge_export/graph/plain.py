"""The plain graph: optimum's export of a decoder, with only its linear layers quantized."""

from pathlib import Path

import numpy as np
import onnx_ir as ir
from onnx_ir.passes import common as passes

from edge_export.checkpoint.loader import Checkpoint
from edge_export.errors import ExportError, summarize_error
from edge_export.graph.blockwise import BITS, MatMulBuilder
from edge_export.graph.builder import CONTRIB_DOMAIN, GraphBuilder
from edge_export.quantization.blockwise import Floats

_INPUTS = ("input_ids", "attention_mask", "position_ids")


def trace_with_optimum(checkpoint: Checkpoint, scratch: Path) -> Path:
    """Writes optimum's float32 graph into the folder `scratch`, and returns its path."""
    from optimum.exporters.onnx import onnx_export_from_model

    try:
        onnx_export_from_model(
            checkpoint.model,
            scratch,
            task="text-generation-with-past",
            do_validation=False,
            no_post_process=True,
        )
    except OSError:
        raise
    except Exception as error:  # tracing runs the model's own code
        raise ExportError(
            f"{checkpoint.name}: optimum cannot export this {checkpoint.model.config.model_type} "
            f"model ({summarize_error(error)}). Choose a family with a tuned graph."
        ) from error
    return scratch / "model.onnx"


def build_plain_graph(checkpoint: Checkpoint, traced: Path, precision: str) -> ir.Model:
    """Loads the traced graph and converts it. The traced files must stay until it is saved."""
    model = ir.load(traced)
    _check_inputs(checkpoint, model.graph)
    if precision != "fp32":
        _convert_linear_layers(model, BITS[precision], checkpoint.model.config.vocab_size)
    passes.RemoveUnusedNodesPass()(model)
    passes.TopologicalSortPass()(model)
    passes.ClearMetadataAndDocStringPass()(model)
    return model


def _check_inputs(checkpoint: Checkpoint, graph: ir.Graph) -> None:
    """Raises if the runtime cannot feed one of the graph's inputs.

    The KV cache must be [batch, heads, positions, head size], or it could not be trimmed.
    """
    for value in graph.inputs:
        sized = [isinstance(size, int) for size in value.shape or ()]
        is_cache = str(value.name).startswith("past_key_values.")
        if value.name not in _INPUTS and not (is_cache and sized == [False, True, False, True]):
            raise ExportError(
                f"{checkpoint.name}: its graph has an input that edge-decode cannot feed "
                f"({value.name}, {value.shape}). Choose a family with a tuned graph."
            )


def _convert_linear_layers(model: ir.Model, bits: int, vocab_size: int) -> None:
    model.graph.opset_imports[CONTRIB_DOMAIN] = 1
    builder = GraphBuilder(model.graph)
    compute_type = np.float16 if bits == 16 else np.float32
    matmul = MatMulBuilder(builder, compute_type, "cpu")
    for index, node in enumerate(list(model.graph)):
        weight = _get_linear_weight(node)
        # The LM head stays float32: in GPT-2, a few outlier channels would ruin its 8-bit input.
        if weight is None or len(weight) == vocab_size:
            continue
        x, _, *bias = node.inputs
        assert x is not None
        matrix = matmul.store(f"product.{index}", weight, bits)
        y = matmul.multiply(builder.cast(x, np.float32, compute_type), matrix)
        y = builder.cast(y, compute_type, np.float32)
        if bias:
            y = builder.op("Add", y, *bias)
        ir.convenience.replace_nodes_and_values(model.graph, node, [node], [], node.outputs, [y])


def _get_linear_weight(node: ir.Node) -> Floats | None:
    """Returns the node's weight as [outputs, inputs], or None if it is not a linear layer."""
    if node.op_type not in ("MatMul", "Gemm"):
        return None
    attributes = node.attributes
    if (attributes.get_float("alpha", 1), attributes.get_float("beta", 1)) != (1, 1):
        return None
    operand = node.inputs[1]
    if attributes.get_int("transA", 0) or operand is None or operand.const_value is None:
        return None
    weight = operand.const_value.numpy()
    if weight.ndim != 2 or weight.dtype != np.float32:
        return None
    return weight if attributes.get_int("transB", 0) else weight.T
