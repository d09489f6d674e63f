import subprocess
import sys

PROGRAM = """
import importlib, pkgutil, sys
import edge_automata, edge_decode
from edge_automata import Choice, Gbnf, JsonSchema, Regex, compile_grammar
from edge_automata.jit.cache import KernelCache
from edge_decode import Engine, Sampling
from edge_decode.cli import main

assert not main(["cache-kernels"], standalone_mode=False)
assert "onnxruntime" not in sys.modules
kernels = set()
for package in (edge_automata, edge_decode):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        with open(module.module_finder.find_spec(module.name).origin) as source:
            if "@kernel" in source.read():
                found = vars(importlib.import_module(module.name)).values()
                kernels |= {k for k in found if isinstance(getattr(k, "_cache", 0), KernelCache)}
kernels = {kernel for kernel in kernels if "no_cpython_wrapper" not in kernel.targetoptions}
cached = {kernel: len(kernel.signatures) for kernel in kernels}
assert len(cached) > 10
assert all(cached.values()), [kernel for kernel in kernels if not cached[kernel]]

engine = Engine.load(sys.argv[1], "cpu", 1)
listed = JsonSchema({"type": "array", "items": {"type": "string", "x-edge-list": "names"}})
recursive = compile_grammar(Gbnf('root ::= "x" | "(" root ")"'), engine.vocabulary)
for sampling in (Sampling(), Sampling(1, 1, min_p=0.1, logit_bias={5: 1}, stop=["a"])):
    for grammar in (None, Choice(["yes", "no"]), Regex("a{3,90}"), {"type": "object"}, recursive):
        engine.generate("Hi", grammar, 9, sampling, describe=False, on_length="steer")
    "".join(engine.stream("Hi", listed, 9, sampling, describe=False, lists={"names": ["Ada"]}))
late = [kernel for kernel in kernels if len(kernel.signatures) > cached[kernel]]
assert not late, late
"""


def test_cache_kernels_leaves_out_no_kernel_and_no_signature(tiny_bundle):
    """In a process of its own, where no other test has called a kernel."""
    done = subprocess.run([sys.executable, "-c", PROGRAM, tiny_bundle], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert b"kernels are cached in" in done.stdout
