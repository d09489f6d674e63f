"""The graph for TensorRT, run on the CPU against the torch model, and read as TensorRT would."""

import random

import numpy as np
import onnx
import onnx_ir as ir
import pytest
from onnx.reference import ReferenceEvaluator

from edge_decode.bundle.reader import Bundle
from edge_export import ExportError, ExportOptions
from edge_export.checkpoint.loader import load_model, open_checkpoint
from edge_export.families import get_family
from edge_export.graph.tensorrt import TensorRTDecoder, check_tensorrt_support
from tests.decode.model.fake_tensorrt import session_on_the_cpu
from tests.export.graph.tensorrt_operators import OPSETS, SHAPE_INPUTS, TYPES
from tests.export.graph.test_decoders import TUNED
from tests.export.tiny import export_tiny, tiny_model, torch_logits

TOKENS = random.Random(0).choices(range(272), k=512)
CASES = {name: TUNED[name] for name in ("granite", "gemma3", "phi4-mini", "smollm3")}
CASES["padded-rows"] = ("llama", {**TUNED["odd-sizes"][1], "num_hidden_layers": 1})


def export(folder, kind, settings, precision=None):
    model = tiny_model(folder / "model", kind, **settings)
    export_tiny(str(folder / "model"), folder / "bundle", ExportOptions(precision, "tensorrt"))
    return model, Bundle.open(folder / "bundle")


@pytest.fixture(scope="module", params=CASES)
def exported(request, tmp_path_factory):
    return export(tmp_path_factory.mktemp(request.param), *CASES[request.param])


@pytest.fixture
def graph(exported):
    _, bundle = exported
    path = bundle.path / bundle.manifest.graphs[0].path
    onnx.checker.check_model(path, full_check=True)
    return ir.from_proto(onnx.shape_inference.infer_shapes(onnx.load(path), strict_mode=True)).graph


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=0.02 * expected.std(), equal_nan=False)


def test_prefill_drafts_and_steps_to_the_end_of_the_context(exported):
    model, bundle = exported
    expected, session = torch_logits(model, TOKENS), session_on_the_cpu(bundle)
    assert [graph.provider for graph in bundle.manifest.graphs] == ["tensorrt", "cpu"]
    for count, read in [(1, 1), (3, 0), (270, 1), (1, 1), (8, 8), (225, 2), (3, 3), (1, 1)]:
        start, stop = session.length, session.length + count
        rejected = [7, 8, 9][: session.context - stop]
        reads = range(count - read, count)
        logits = session.forward(TOKENS[start:stop] + rejected, reads)
        if read:
            assert_close(logits, expected[stop - read : stop])
        session.trim(stop)
    assert session.length == session.context
    session.trim(0)
    assert_close(session.score(TOKENS), expected)


def test_tensorrt_has_every_operator_in_its_types(graph):
    assert list(graph.opset_imports) == [""]
    assert graph.opset_imports[""] in OPSETS
    for node in graph:
        assert {value.dtype.numpy().name for value in node.inputs} <= TYPES[node.op_type], node


def test_no_shape_depends_on_the_values_of_an_input(graph):
    """TensorRT would want a range for those values, and could not write into a bound output."""
    from_values = set(graph.inputs)
    for node in graph:
        deciding = SHAPE_INPUTS.get(node.op_type, ())
        assert not from_values & {each for at, each in enumerate(node.inputs) if at in deciding}
        if node.op_type != "Shape" and from_values & set(node.inputs):
            from_values |= set(node.outputs)


def test_every_row_of_the_cache_starts_where_tensorrt_can_bind_it(graph):
    past = graph.inputs[-1]
    assert past.shape[1] * past.dtype.itemsize % 256 == 0


@pytest.mark.parametrize("kind", ["qwen2", "qwen3"])
def test_values_past_float16_do_no_harm(tmp_path, kind):
    """ONNX's reference rounds to each declared type, where the CPU provider may skip that."""
    model = tiny_model(tmp_path, kind, head_dim=16, attention_bias=True)
    first = model.model.layers[0]
    first.mlp.up_proj.weight *= 400
    first.mlp.down_proj.weight *= 100
    for projection in (first.self_attn.q_proj, first.self_attn.k_proj):
        projection.bias[7::16] = 1000  # as Qwen2.5 has, in the slowest of the rotated channels
    peaks = []
    first.mlp.register_forward_hook(lambda _, __, output: peaks.append(output.abs().max()))
    expected = torch_logits(model, TOKENS[:1] * 3)
    assert peaks[0] > np.finfo(np.float16).max

    model.save_pretrained(tmp_path)
    checkpoint = open_checkpoint(str(tmp_path), 512)
    with load_model(checkpoint) as loaded:
        decoder = get_family(kind).read_decoder(loaded, 512)
        TensorRTDecoder(decoder, tmp_path / "graph.onnx").write(lambda done: None)
    written = onnx.load(tmp_path / "graph.onnx")
    width = written.graph.input[-1].type.tensor_type.shape.dim[1].dim_value
    past = np.zeros((1, width), np.float16)
    feed = {"input_ids": np.array(TOKENS[:1] * 3), "logit_positions": np.arange(3), "past": past}
    assert_close(ReferenceEvaluator(written).run(["logits"], feed)[0], expected)


@pytest.mark.parametrize(
    ("kind", "precision", "words"),
    [
        ("gpt2", None, "no graph for TensorRT.*this is gpt2.*cuda"),
        ("lfm2", None, "no graph for TensorRT: it has convolution layers.*cuda"),
        ("llama", "int8", "fp16 weights, not int8"),
        ("llama", "fp32", "fp16 weights, not fp32"),
    ],
)
def test_refusals(tmp_path, kind, precision, words):
    with pytest.raises(ExportError, match=words):
        export(tmp_path, *TUNED.get(kind, (kind, {})), precision)


def test_a_cache_too_large_for_one_tensor_is_refused(tmp_path):
    """A row of this model's cache has 128 values, and a tensor has fewer than 2**31."""
    tiny_model(tmp_path, max_position_embeddings=2**24)
    check_tensorrt_support(open_checkpoint(str(tmp_path), 2**24 - 1), "fp16")
    with pytest.raises(ExportError, match=f"context of at most {2**24 - 1}"):
        check_tensorrt_support(open_checkpoint(str(tmp_path), 2**24), "fp16")
