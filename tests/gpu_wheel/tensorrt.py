"""A TensorRT that takes the whole graph, so that its real provider does all that it would.

Each object is a table of callbacks, numbered as in TensorRT 10's NvInferImpl.h and NvOnnxParser.h.
An engine holds the model that the provider handed over, its weights and its shapes, and so outlives
the folder that it was built in. It runs on the CPU.
"""

import ctypes
import json
from ctypes import CFUNCTYPE, addressof, c_int32, c_int64, c_size_t, c_void_p, string_at
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from edge_decode.bundle.onnx_model import parse_model
from edge_devices import import_onnxruntime
from tests.gpu_wheel.libraries import MOCK

STRONGLY_TYPED = 2
_INPUTS = {"input_ids": np.int64, "logit_positions": np.int64, "past": np.float16}
_NAMES = [*_INPUTS, "logits", "new"]
_SLOTS = 128
_ANY_DIRECTION = 4
_EXTERNAL_FOLDER = "session.model_external_initializers_file_folder_path"

_kept = []  # the provider may hold an address for as long as the process lives


class _Dims(ctypes.Structure):
    _fields_ = [("rank", c_int32), ("sizes", c_int64 * 8)]


def _address(value):
    _kept.append(value)
    return addressof(value)


def _text(content):
    return _address(ctypes.create_string_buffer(content))


def _get_dims(address):
    dims = _Dims.from_address(address)
    return dims.sizes[: dims.rank]


def _set_dims(address, shape):
    dims = _Dims.from_address(address)
    dims.rank, dims.sizes[: len(shape)] = len(shape), shape
    return address


def _name(address):
    return string_at(address).decode()


def _int32(register):
    return c_int32(register).value


def _object(methods, first=2):
    """A method gets four registers, `this` among them. Those not given return 0.

    The first two slots are destructors. A method that returns a shape gets its address first.
    """
    nothing = ctypes.cast(ctypes.CDLL(MOCK).mock_nothing, c_void_p)
    table = (c_void_p * _SLOTS)(*[nothing] * _SLOTS)
    for index, method in methods.items():
        _kept.append(CFUNCTYPE(*[c_size_t] * 5)(lambda *given, call=method: call(*given) or 0))
        table[first + index] = ctypes.cast(_kept[-1], c_void_p)
    instance = (c_void_p * 2)(_address(table))
    instance[1] = _address(instance)  # the implementation that its public class defers to
    return addressof(instance)


def _blob(content):
    data = _text(content)
    return _object({0: lambda *_: data, 1: lambda *_: len(content)})


class MockTensorRT:
    """Takes the place of `nvinfer.c`'s objects, for a graph of the appending interface."""

    def __init__(self, logits_width, row_width):
        self.builds = []
        """For each, the network's flags and the builder's."""
        self.loaded_timings = []
        self.addresses = []
        self.declined = 0
        """How many nodes, from the first, the parser leaves to others."""
        self._widths = {"logits": logits_width, "past": row_width}
        self._flags = {}
        self._engine = {}

    def objects(self):
        """By the name of the mock library's variable."""
        builder = {
            0: lambda *_: True,  # has fast float16
            5: self._create_config,
            6: self._create_network,
            7: self._create_profile,
            12: self._build,
        }
        parser = {0: self._parse, 17: self._parse, 21: self._parse, 23: lambda *_: True}
        parser |= {18: lambda *_: 1, 19: lambda *_: True, 20: self._supported_nodes}
        return {
            "mock_builder": _object(builder),
            "mock_parser": _object(parser, first=0),
            "mock_runtime": _object({1: self._deserialize}),
        }

    def _parse(self, _, data, size, path):
        self._model = string_at(data, size)
        files = Path(_name(path)).parent.glob("*.data")
        weights = {file.name: file.read_bytes().hex() for file in files}
        self._engine = {"model": self._model.hex(), "weights": weights}
        return True

    def _supported_nodes(self, _, __, length, ___):
        nodes = range(self.declined, len(parse_model(self._model).graph.node))
        c_int64.from_address(length).value = len(nodes)
        return _address((c_int64 * len(nodes))(*nodes))

    def _create_network(self, _, flags, *__):
        self._flags["network"] = _int32(flags)
        tensors = [self._tensor(name) for name in _NAMES]
        return _object(
            {
                12: lambda *_: len(_INPUTS),
                13: lambda _, at, *__: tensors[_int32(at)],
                14: lambda *_: len(_NAMES) - len(_INPUTS),
                15: lambda _, at, *__: tensors[len(_INPUTS) + _int32(at)],
            }
        )

    def _tensor(self, name):
        text, shape = _text(name.encode()), [-1, self._widths["past"]] if name == "past" else [-1]
        return _object({1: lambda *_: text, 3: lambda out, *_: _set_dims(out, shape)})

    def _create_config(self, *_):
        def set_flag(_, flag, *__):
            self._flags["builder"] = [*self._flags["builder"], _int32(flag)]

        def create_timings(_, data, size, __):
            self.loaded_timings.append(string_at(data, size) if size else b"")
            return timings

        self._flags["builder"] = []
        timings = _object({0: lambda *_: _blob(b"timings")})
        return _object({6: set_flag, 9: set_flag, 38: create_timings, 40: lambda *_: timings})

    def _create_profile(self, *_):
        def set_dimensions(_, name, which, dims):
            bound = ("least", "usual", "most")[_int32(which)]
            self._engine.setdefault(bound, {})[_name(name)] = _get_dims(dims)
            return True

        return _object({0: set_dimensions})

    def _build(self, *_):
        self.builds.append(dict(self._flags))
        return _blob(json.dumps(self._engine).encode())

    def _deserialize(self, _, data, size, __):
        try:
            engine = json.loads(string_at(data, size))
        except ValueError:
            return None
        texts = [_text(name.encode()) for name in _NAMES]
        return _object(
            {
                3: lambda *_: _Context(engine, self._widths, self.addresses).address,
                21: lambda _, name, *__: 1 if _name(name) in _INPUTS else 2,
                28: lambda *_: len(_NAMES),
                29: lambda _, at, *__: texts[_int32(at)],
            }
        )


class _Context:
    """Like TensorRT's, it refuses a shape outside the engine's."""

    def __init__(self, engine, widths, addresses):
        options = import_onnxruntime().SessionOptions()
        options.intra_op_num_threads = 1
        with TemporaryDirectory() as folder:  # a mapping stays valid after its file is deleted
            for name, content in engine["weights"].items():
                Path(folder, name).write_bytes(bytes.fromhex(content))
            options.add_session_config_entry(_EXTERNAL_FOLDER, folder)
            self._session = import_onnxruntime().InferenceSession(
                bytes.fromhex(engine["model"]), options, ["CPUExecutionProvider"]
            )
        self._engine, self._widths, self._log = engine, widths, addresses
        self._shapes, self._addresses = dict(engine["least"]), {}
        self._copy = ctypes.CDLL(MOCK).cudaMemcpy
        self._copy.argtypes = [c_void_p, c_void_p, c_size_t, c_int32]
        self.address = _object(
            {19: self._set_shape, 20: self._get_shape, 22: self._set_address, 35: self._enqueue}
        )

    def _set_shape(self, _, name, dims, __):
        shape = self._shapes[_name(name)] = _get_dims(dims)
        return self._engine["least"][_name(name)] <= shape <= self._engine["most"][_name(name)]

    def _get_shape(self, out, _, name, __):
        outputs = {
            "logits": [*self._shapes["logit_positions"], self._widths["logits"]],
            "new": [*self._shapes["input_ids"], self._widths["past"]],
        }
        return _set_dims(out, (self._shapes | outputs)[_name(name)])

    def _set_address(self, _, name, address, __):
        self._addresses[_name(name)] = address
        return True

    def _enqueue(self, *_):
        self._log.append(dict(self._addresses))
        feed = {name: np.empty(self._shapes[name], dtype) for name, dtype in _INPUTS.items()}
        for name, array in feed.items():
            self._copy(array.ctypes.data, self._addresses[name], array.nbytes, _ANY_DIRECTION)
        names = _NAMES[len(_INPUTS) :]
        for name, array in zip(names, self._session.run(names, feed), strict=True):
            self._copy(self._addresses[name], array.ctypes.data, array.nbytes, _ANY_DIRECTION)
        return True
