"""The plain graph: optimum's export of a decoder, with only its linear layers quantized."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir
from onnx_ir.passes import common as passes

from edge_export.checkpoint.loader import Checkpoint
from edge_export.errors import ExportError, summarize_error
from edge_export.graph.blockwise import BITS, MatMulBuilder, StoredMatrix
from edge_export.graph.builder import CONTRIB_DOMAIN, GraphBuilder
from edge_export.quantization.blockwise import Floats

_INPUTS = ("input_ids", "attention_mask", "position_ids")


def require_optimum(checkpoint: Checkpoint) -> None:
    if find_spec("optimum") is None:
        raise ExportError(
            f"{checkpoint.name}: has no tuned graph: {checkpoint.untuned_reason}. Its plain graph "
            "needs a library that is not installed (optimum). Install edge-decode[export]."
        )


def trace_with_optimum(checkpoint: Checkpoint, model: Any, scratch: Path) -> Path:
    """Writes optimum's float32 graph into the folder `scratch`, and returns its path."""
    try:
        from optimum.exporters.onnx import onnx_export_from_model

        onnx_export_from_model(
            model,
            scratch,
            task="text-generation-with-past",
            do_validation=False,
            no_post_process=True,
        )
    except OSError:
        raise
    except Exception as error:  # tracing runs the model's own code
        raise ExportError(
            f"{checkpoint.name}: optimum cannot export this {checkpoint.config.model_type} "
            f"model ({summarize_error(error)}). Choose a family with a tuned graph."
        ) from error
    return scratch / "model.onnx"


def write_plain_graph(checkpoint: Checkpoint, traced: Path, precision: str, path: Path) -> None:
    """Converts the traced graph, and saves the result at `path`."""
    model = ir.load(traced)
    _check_inputs(checkpoint, model.graph)
    builder = GraphBuilder(model.graph, path)
    if checkpoint.config.tie_word_embeddings:
        _share_tied_weights(builder, checkpoint.config.vocab_size)
    if precision != "fp32":
        _convert_linear_layers(builder, BITS[precision], checkpoint.config.vocab_size)
    passes.RemoveUnusedNodesPass()(model)
    passes.TopologicalSortPass()(model)
    passes.ClearMetadataAndDocStringPass()(model)
    builder.save(model)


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


def _share_tied_weights(builder: GraphBuilder, vocab_size: int) -> None:
    """Makes the embedding read the LM head's weight. Tracing stores a transposed copy for that."""
    graph, matmul = builder.graph, MatMulBuilder(builder, np.float32, "cpu")
    lookups = [node for node in graph if node.op_type == "Gather"]
    for head in [node for node in graph if node.op_type == "MatMul"]:
        weight, stored = _get_linear_weight(head), head.inputs[1]
        if weight is None or stored is None or len(weight) != vocab_size:
            continue
        for node in lookups:
            table, ids = node.inputs
            assert table is not None and ids is not None
            if table.const_value is not None and np.array_equal(table.const_value.numpy(), weight):
                rows = matmul.look_up(ids, StoredMatrix(vocab_size, weight.shape[1], 32, stored))
                ir.convenience.replace_all_uses_with(node.outputs, [rows])


def _convert_linear_layers(builder: GraphBuilder, bits: int, vocab_size: int) -> None:
    graph = builder.graph
    graph.opset_imports[CONTRIB_DOMAIN] = 1
    compute_type = np.float16 if bits == 16 else np.float32
    matmul = MatMulBuilder(builder, compute_type, "cpu")
    for index, node in enumerate(list(graph)):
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
        ir.convenience.replace_nodes_and_values(graph, node, [node], [], node.outputs, [y])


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
