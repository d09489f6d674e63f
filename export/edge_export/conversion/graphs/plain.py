"""optimum's graph of any other decoder, with only its products narrowed to the precision."""

from pathlib import Path

import numpy as np
import onnx_ir as ir
from onnx_ir.passes import common as passes

from edge_export.conversion.graphs.products import BITS, Products
from edge_export.conversion.graphs.tape import CONTRIB, Tape
from edge_export.conversion.source import Source
from edge_export.conversion.weights.quantize import Floats
from edge_export.errors import ExportError, gist

_INPUTS = ("input_ids", "attention_mask", "position_ids")


def trace(source: Source, scratch: Path) -> Path:
    """Writes optimum's graph, in float32, into the folder `scratch`."""
    from optimum.exporters.onnx import onnx_export_from_model

    try:
        onnx_export_from_model(
            source.model,
            scratch,
            task="text-generation-with-past",
            do_validation=False,
            no_post_process=True,
        )
    except OSError:
        raise
    except Exception as error:  # tracing runs the model's own code
        raise ExportError(
            f"{source.name}: optimum cannot export this {source.model.config.model_type} model "
            f"({gist(error)}). Choose a Llama, Qwen2 or Qwen3 model."
        ) from error
    return scratch / "model.onnx"


def plain_graph(source: Source, traced: Path, precision: str) -> ir.Model:
    """The result may read its weights from beside `traced` until it is saved."""
    model = ir.load(traced)
    _require_known_inputs(source, model.graph)
    if precision != "fp32":
        _narrow(model, BITS[precision], source.model.config.vocab_size)
    passes.RemoveUnusedNodesPass()(model)
    passes.TopologicalSortPass()(model)
    passes.ClearMetadataAndDocStringPass()(model)
    return model


def _require_known_inputs(source: Source, graph: ir.Graph) -> None:
    """The cache must be [batch, heads, positions, head size], or it could not be trimmed."""
    for value in graph.inputs:
        sized = [isinstance(size, int) for size in value.shape or ()]
        is_cache = str(value.name).startswith("past_key_values.")
        if value.name not in _INPUTS and not (is_cache and sized == [False, True, False, True]):
            raise ExportError(
                f"{source.name}: its graph has an input that edge-decode cannot feed "
                f"({value.name}, {value.shape}). Choose a Llama, Qwen2 or Qwen3 model."
            )


def _narrow(model: ir.Model, bits: int, width: int) -> None:
    model.graph.opset_imports[CONTRIB] = 1
    tape = Tape(model.graph)
    work_type = np.float16 if bits == 16 else np.float32
    products = Products(tape, work_type, "cpu")
    for index, node in enumerate(list(model.graph)):
        weight = _stored_weight(node)
        # The head stays exact: in GPT-2 a few huge channels drown the rest of its 8-bit input.
        if weight is None or len(weight) == width:
            continue
        x, _, *bias = node.inputs
        assert x is not None
        matrix = products.store(f"product.{index}", weight, bits)
        y = products.multiply(tape.cast(x, np.float32, work_type), matrix)
        y = tape.cast(y, work_type, np.float32)
        if bias:
            y = tape.op("Add", y, *bias)
        ir.convenience.replace_nodes_and_values(model.graph, node, [node], [], node.outputs, [y])


def _stored_weight(node: ir.Node) -> Floats | None:
    """The weight as [outputs, inputs], if the node is a linear layer."""
    if node.op_type not in ("MatMul", "Gemm"):
        return None
    setting = node.attributes
    if (setting.get_float("alpha", 1), setting.get_float("beta", 1)) != (1, 1):
        return None
    operand = node.inputs[1]
    if setting.get_int("transA", 0) or operand is None or operand.const_value is None:
        return None
    weight = operand.const_value.numpy()
    if weight.ndim != 2 or weight.dtype != np.float32:
        return None
    return weight if setting.get_int("transB", 0) else weight.T
