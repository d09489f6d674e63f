"""Turns one function's LLVM IR into an object file, and links object files into the process.

Numba copies every callee into its caller, and optimizes and compiles it there again. Here each
function is compiled once, and callers refer to it by its symbol. A symbol holds the function's
cache key, so two object files with the same symbol are interchangeable.
"""

from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.runtime import rtsys

ObjectFiles = dict[str, bytes]
"""The machine code of a function and of all that it calls, by symbol. Callees come first."""

_linked: set[str] = set()


class KernelLibrary(JITCodeLibrary):  # type: ignore[misc]
    """The code of one function. Numba's lowering fills it, and names the callees' libraries."""

    def __init__(self, codegen: Any, symbol: str) -> None:
        super().__init__(codegen, symbol)
        self.object_files: ObjectFiles = {}
        self._inlined: dict[Any, None] = {}  # an ordered set of libraries

    def add_llvm_module(self, module: Any) -> None:
        self._final_module.link_in(module)  # unoptimized: `compile` does that once

    def add_linking_library(self, library: Any) -> None:
        if isinstance(library, KernelLibrary):
            self.object_files |= library.object_files
        # Numba's own helpers are inlined too. It also offers its runtime, which kernels never call.
        if library.name not in self.object_files and library is not rtsys.library:
            self._inlined[library] = None

    def prepare_inlining(self) -> None:
        """Ends the library of a function that has no machine code of its own."""
        self._link_inlined()
        self._finalized = True

    def compile(self) -> None:
        """Optimizes the function, and adds its machine code to `object_files`."""
        module, machine = self._final_module, self.codegen._tm
        self._link_inlined()
        for function in module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = llvm.Linkage.internal
        tuning = llvm.create_pipeline_tuning_options(min(numba.config.OPT, 2))
        tuning.loop_vectorization = bool(numba.config.LOOP_VECTORIZE)
        tuning.loop_unrolling = False  # it makes much code to compile, and no kernel faster
        builder = llvm.create_pass_builder(machine, tuning)
        builder.getModulePassManager().run(module, builder)
        self._finalize_dynamic_globals()
        if self._dynamic_globals:
            raise TypeError(f"{self.name} holds an address, so it cannot be cached")
        self.load(self.object_files | {self.name: machine.emit_object(module)})

    def load(self, object_files: ObjectFiles) -> None:
        """Links the object files that the process lacks, which makes the function callable."""
        self.object_files, self._finalized = object_files, True
        engine = self.codegen._engine._ee
        for symbol, code in object_files.items():
            if symbol not in _linked:
                engine.add_object_file(llvm.ObjectFileRef.from_data(code))
                _linked.add(symbol)
        engine.finalize_object()

    def get_pointer_to_function(self, name: str) -> int:
        return int(self.codegen._engine.get_function_address(name))

    def _link_inlined(self) -> None:
        for library in self._inlined:
            self._final_module.link_in(library._get_module_for_linking(), preserve=True)
