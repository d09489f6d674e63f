"""Makes a small language model on an edge device answer only in a given form."""

from edge_automata.errors import EdgeDecodeError
from edge_decode.engine import Engine
from edge_decode.errors import AnswerError, BundleError, DeviceError, LengthError, RequestError
from edge_decode.result import Result
from edge_decode.sampling import Sampling

__all__ = [
    "AnswerError",
    "BundleError",
    "DeviceError",
    "EdgeDecodeError",
    "Engine",
    "LengthError",
    "RequestError",
    "Result",
    "Sampling",
]
