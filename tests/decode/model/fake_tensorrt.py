"""A fake TensorRT provider, which runs the graph on the CPU."""

from dataclasses import replace
from pathlib import Path

from edge_decode.model.loader import BundleSession
from edge_devices import ProviderError, Target, open_graph

FIXTURE = Path(__file__).parents[2] / "fixtures" / "bundle-appending"
TIMINGS = "TensorrtExecutionProvider_cache_sm87.timing"


def session_on_the_cpu(bundle):
    """Loads the bundle's first graph on the CPU, whichever provider it was exported for."""
    graphs = (replace(bundle.manifest.graphs[0], provider="cpu"),)
    return BundleSession(
        replace(bundle, manifest=replace(bundle.manifest, graphs=graphs)), "cpu", 1
    )


class FakeTensorRT:
    """An `open_graph` that keeps files as tensorrt_execution_provider.cc does.

    It loads the engine that it finds in the folder. Otherwise it builds one, and writes it there
    without a check, under a name that the weights have no part in.
    """

    def __init__(self):
        self.builds = 0
        self.parts = 1
        self.written = b"whole"
        self.after_build = lambda: None
        self.options = []

    def __call__(self, path, target, **settings):
        if target.provider == "tensorrt":
            self.options.append(target.options)
            folder = Path(target.options["trt_engine_cache_path"])
            if not (folder / "0.engine").exists():
                self._build(folder, Path(target.options["trt_timing_cache_path"]))
            elif (folder / "0.engine").read_bytes() != b"whole":
                raise ProviderError("could not deserialize engine from cache.")
        return open_graph(path, Target("cpu"), **settings)

    def _build(self, folder, timings):
        self.builds += 1
        for part in range(self.parts):
            (folder / f"{part}.profile").write_bytes(b"shapes")
            (folder / f"{part}.engine").write_bytes(self.written)
        with (timings / TIMINGS).open("ab") as file:
            file.write(b"+")
        self.after_build()
