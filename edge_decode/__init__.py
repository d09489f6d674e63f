"""Makes a small language model on an edge device answer only in a given form.

Start at `engine`. For each answer it runs `inputs` (request to token ids, guided by `examples`),
`decoding` (the loop) on a `model` with a `review` of each value, then `outputs` and `validation`.
`bundle` reads and writes the stored model, `tools` builds and checks it, and `cli` and `server` are
the two front ends.
"""

TYPE_CHECKING = False  # importing `typing` would delay the command line's handler of Ctrl-C

_MODULES = {
    "Agent": "edge_decode.agent",
    "AnswerError": "edge_decode.errors",
    "BundleError": "edge_decode.errors",
    "DeviceError": "edge_decode.errors",
    "EdgeDecodeError": "edge_automata",
    "Engine": "edge_decode.engine",
    "GrammarError": "edge_automata",
    "LengthError": "edge_decode.errors",
    "RequestError": "edge_decode.errors",
    "Result": "edge_decode.result",
    "Sampling": "edge_decode.sampling",
}

if TYPE_CHECKING:
    from edge_automata import EdgeDecodeError as EdgeDecodeError
    from edge_automata import GrammarError as GrammarError
    from edge_decode.agent import Agent as Agent
    from edge_decode.engine import Engine as Engine
    from edge_decode.errors import AnswerError as AnswerError
    from edge_decode.errors import BundleError as BundleError
    from edge_decode.errors import DeviceError as DeviceError
    from edge_decode.errors import LengthError as LengthError
    from edge_decode.errors import RequestError as RequestError
    from edge_decode.result import Result as Result
    from edge_decode.sampling import Sampling as Sampling
else:
    __all__ = list(_MODULES)

    def __getattr__(name: str) -> object:
        """Imports on first use, so that the command line's help does not wait for Numba."""
        from importlib import import_module

        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)
