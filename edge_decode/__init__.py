"""Makes a small language model on an edge device answer only in a given form.

An `engine` takes a `request` through `preparing` (with `prompting`), `decoding` (sped up by
`drafting` and `prefixes`) and `finishing` (with `readers` and `scoring`) to a `result`. Its model
is a `session` on one of the `graphs` of a `bundle`.
"""

TYPE_CHECKING = False

_HOMES = {
    "Agent": "edge_decode.agent",
    "AnswerError": "edge_decode.errors",
    "BundleError": "edge_decode.errors",
    "DeviceError": "edge_decode.errors",
    "EdgeDecodeError": "edge_automata.errors",
    "Engine": "edge_decode.engine",
    "GrammarError": "edge_automata.errors",
    "LengthError": "edge_decode.errors",
    "RequestError": "edge_decode.errors",
    "Result": "edge_decode.result",
    "Sampling": "edge_decode.sampling",
}

if TYPE_CHECKING:
    from edge_automata.errors import EdgeDecodeError as EdgeDecodeError
    from edge_automata.errors import GrammarError as GrammarError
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
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        """Imports on first use, so that the command line's help does not wait for Numba."""
        from importlib import import_module

        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)
