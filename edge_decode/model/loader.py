"""Loads a bundle's model: the first of its graphs that starts on the device, as a `Session`."""

import ctypes
import hashlib
import platform
from functools import partial
from pathlib import Path
from typing import Any

import edge_devices
from edge_automata import Vocabulary
from edge_automata.runtime import delaying_forks, get_token_index, repair_after_forks
from edge_decode.bundle.background import run_in_background
from edge_decode.bundle.manifest import GraphEntry, Manifest
from edge_decode.bundle.onnx_model import narrow_windows
from edge_decode.bundle.reader import Bundle, StrPath
from edge_decode.errors import BundleError, DeviceError
from edge_decode.model.backends import INTERFACES, Backend, KVCacheConfig
from edge_decode.model.backends.cuda_graphs import CaptureError, CudaGraphBackend
from edge_decode.model.cpu.backend import KernelBackend
from edge_decode.model.cpu.graph import PackedDecoder, UnsupportedGraph
from edge_decode.model.selection import DeviceChoice, LoadPlan, explain_choice, list_load_plans
from edge_decode.model.session import Session
from edge_decode.model.tensorrt import open_engine
from edge_devices import GraphError, ProviderError, Target
from edge_devices.errors import extract_cause, suggest_memory_remedy

# The graph optimizer skips these: they are fused already, or are left for TensorRT to fuse.
_UNOPTIMIZED_INTERFACES = ("preoptimized", "shortlist", "appending")
_FUSED_INTERFACES = ("tuned", "preoptimized")
_EXACT_WINDOW_RELEASE = (1, 24)  # before it, a sliding window takes in one position too many
_CANNOT_CAPTURE = "cannot use the graph capture feature"  # ONNX Runtime's words


class BundleSession(Session):
    """A session on a bundle's model. In a forked child it loads the model again if it must."""

    @delaying_forks()
    def __init__(
        self, bundle: Bundle, device: StrPath = "auto", threads: int | None = None
    ) -> None:
        self.choice, backend = _load_first_backend(bundle, device, threads)
        plan, width = self.choice.plan, bundle.manifest.logits_width
        super().__init__(backend, plan.context, width, plan.graph.provider, str(bundle.path))
        self.device_reason = str(self.choice)
        self.cache_key = _compute_cache_key(bundle.manifest, plan.graph)
        self._bundle = bundle
        self._needs_reload = False
        repair_after_forks(self)

    def after_fork(self) -> None:
        """Marks the backend as unusable, because a child has neither its threads nor its GPU.

        One on the CPU stays if it has one thread or can start new ones, as the kernels' backend
        does. The two processes then share its weights.
        """
        if self.choice.plan.kernels is None and (
            self.device != "cpu" or self.choice.plan.target.threads > 1
        ):
            # It must never be freed, even at exit: its destructor would wait for those threads.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self.backend))
            self._needs_reload, self.length = True, 0

    def _get_backend(self) -> Backend:
        if self._needs_reload:
            self._reload()
        return self.backend

    @delaying_forks()
    def _reload(self) -> None:
        if self.device != "cpu":
            raise DeviceError(
                f"{self._bundle.path}: a forked process cannot use its parent's GPU. Load the "
                "engine after the fork, or start the process with the method 'spawn'."
            )
        try:
            self.backend = load_backend(self._bundle, self.choice.plan)
        except ProviderError as error:
            raise DeviceError(str(error)) from error
        self._needs_reload = False
        if self.halted:  # another thread halted the old backend during the load
            self.backend.halted = True


def open_reference_session(bundle: Bundle, threads: int | None = None) -> Session:
    """Returns a session in which ONNX Runtime, and never the kernels, runs the CPU's graph."""
    plan = list_load_plans(bundle, "cpu", threads)[0].without_kernels("it is the reference")
    try:
        backend = load_backend(bundle, plan)
    except ProviderError as error:
        raise DeviceError(str(error)) from error
    return Session(backend, plan.context, bundle.manifest.logits_width, name=str(bundle.path))


def _compute_cache_key(manifest: Manifest, graph: GraphEntry) -> str:
    hashes = [file.sha256 for file in manifest.get_graph_files(graph)]
    return f"{graph.provider}-{hashlib.sha256(''.join(hashes).encode()).hexdigest()[:32]}"


# The backend


def _load_first_backend(
    bundle: Bundle, device: StrPath, threads: int | None
) -> tuple[DeviceChoice, Backend]:
    """Tries each load plan until one starts. One whose CUDA graphs fail is retried without them."""
    pending = list_load_plans(bundle, device, threads)
    failures: list[str] = []  # messages, because an exception's traceback would keep a model alive
    while True:
        plan = pending.pop(0)
        try:
            backend = load_backend(bundle, plan)
        except UnsupportedGraph as error:
            pending.insert(0, plan.without_kernels(str(error)))
        except ProviderError as error:
            if isinstance(error, CaptureError):
                pending.insert(0, plan.without_cuda_graphs())
            if not pending:
                raise DeviceError(str(error)) from error
            failures.append(str(error))
        else:
            return explain_choice(bundle, device, plan, failures), backend


def load_backend(bundle: Bundle, plan: LoadPlan) -> Backend:
    """Opens the plan's graph and allocates its KV cache. Raises ProviderError.

    Raises UnsupportedGraph if the plan is for the kernels, and they cannot run the graph.
    """
    if plan.kernels:
        return _load_kernel_backend(bundle, plan)
    try:
        ort_session = open_ort_session(bundle, plan)
    except ProviderError as error:
        if _CANNOT_CAPTURE in str(error):
            raise CaptureError("some of the graph's nodes run on the CPU") from error
        raise
    make_backend = CudaGraphBackend if plan.uses_cuda_graphs else INTERFACES[plan.graph.interface]
    try:
        return make_backend(ort_session, KVCacheConfig(plan.target.memory, plan.context))
    except (MemoryError, OSError, RuntimeError) as error:
        raise _make_memory_error(bundle, plan, error) from error


def _load_kernel_backend(bundle: Bundle, plan: LoadPlan) -> Backend:
    try:
        with bundle.open_weights(plan.graph) as files:
            decoder = PackedDecoder(bundle.read_graph(plan.graph), files, plan.context)
    except (MemoryError, OSError) as error:
        raise ProviderError(
            f"{bundle.path}: the weights of {plan.graph.path} could not be read into memory "
            f"({error!r:.200}). Free memory, or check the disk."
        ) from error
    if decoder.vocabulary_size != bundle.manifest.logits_width:
        raise UnsupportedGraph("its logits are not as wide as the manifest says")
    try:
        return KernelBackend(decoder, plan.context, plan.target.threads, plan.kv_cache)
    except (MemoryError, OSError) as error:
        raise _make_memory_error(bundle, plan, error) from error


def _make_memory_error(bundle: Bundle, plan: LoadPlan, error: Exception) -> ProviderError:
    remedy = suggest_memory_remedy(str(error)) or "Free memory"
    return ProviderError(
        f"{bundle.path}: device {plan.target.provider} could not set up a KV cache of "
        f"{plan.context} positions ({extract_cause(str(error))}). {remedy}, or use a profile "
        "with a shorter context."
    )


def open_ort_session(bundle: Bundle, plan: LoadPlan) -> Any:
    """Returns an `InferenceSession` for the plan's graph. Raises ProviderError."""
    _check_compatible(bundle, plan.graph)
    open_file = partial(_open_file, bundle, plan.graph)
    if plan.target.provider == "tensorrt":
        with bundle.verify_graph(plan.graph):
            return open_engine(bundle, plan, open_file)
    with bundle.open_graph(plan.graph) as path:
        return open_file(path, plan.target)


def _open_file(bundle: Bundle, entry: GraphEntry, path: Path, target: Target) -> Any:
    optimize = entry.interface not in _UNOPTIMIZED_INTERFACES
    is_old = edge_devices.get_runtime_version() < _EXACT_WINDOW_RELEASE
    graph = narrow_windows(path) if is_old and entry.interface in _FUSED_INTERFACES else path
    try:
        return edge_devices.open_graph(graph, target, optimize=optimize)
    except GraphError as error:
        # A damaged file fails its checksum instead. This graph is probably of a later release.
        raise BundleError(
            f"{bundle.path}: ONNX Runtime cannot load {entry.path} ({error}). Upgrade ONNX "
            "Runtime, or export the model again."
        ) from error


def _check_compatible(bundle: Bundle, graph: GraphEntry) -> None:
    """Raises ProviderError if edge-decode or ONNX Runtime is too old for the graph."""
    if graph.interface not in INTERFACES:
        raise ProviderError(
            f"{bundle.path}: {graph.path} has the interface {graph.interface!r}, which this "
            "edge-decode does not know. Upgrade edge-decode."
        )
    installed = edge_devices.get_runtime_version()
    if installed < tuple(map(int, graph.min_onnxruntime.split("."))):
        raise ProviderError(
            f"{bundle.path}: {graph.path} needs ONNX Runtime {graph.min_onnxruntime} or later, "
            f"and this is {installed[0]}.{installed[1]}. Upgrade ONNX Runtime."
        )


# The model together with its vocabulary


def load_model_and_vocabulary(
    bundle: Bundle, device: StrPath, threads: int | None
) -> tuple[BundleSession, Vocabulary]:
    """Loads both at once. ONNX Runtime releases the GIL while it loads a graph."""
    try:
        with delaying_forks():
            # The import holds the GIL, so on the other thread it would wait for the vocabulary.
            if not list_load_plans(bundle, device, threads)[0].kernels:
                edge_devices.import_onnxruntime()
    except ProviderError as error:
        raise DeviceError(str(error)) from error
    with run_in_background(lambda: BundleSession(bundle, device, threads)) as session:
        vocabulary = _load_vocabulary(bundle)
    _release_free_memory()
    return session.result(), vocabulary


def has_logits_for_all_text(vocabulary: Vocabulary, width: int) -> bool:
    """Whether every text token has an id below `width`.

    Control tokens may lie beyond the model's logits, as Gemma 3's image token does.
    """
    beyond = set(range(width, len(vocabulary))) - vocabulary.control_tokens
    return not any(vocabulary.token_bytes[token] for token in beyond)


@delaying_forks()
def _load_vocabulary(bundle: Bundle) -> Vocabulary:
    """Loads the vocabulary, and builds the tokenizer and token trie that a request will need."""
    vocabulary = Vocabulary.load(bundle.path)
    vocabulary.encode("")
    _release_free_memory()  # parsing a tokenizer leaves some 500 bytes of garbage a token
    get_token_index(vocabulary)
    return vocabulary


def _release_free_memory() -> None:
    """Returns freed heap memory to the system, which glibc would otherwise keep."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
