"""Numba's compiler, cut down to what kernels need, since a device runs it on its first start.

Kernels are loops over arrays, without closures, array expressions or reference counts. So most of
Numba's passes are left out. So is its SSA form: a variable has one type throughout its function.
"""

import operator
from collections.abc import Callable
from copy import copy
from functools import cache
from typing import Any

from numba import _dynfunc, types
from numba.core import ir, ir_utils, typed_passes, untyped_passes
from numba.core.compiler import CompilerBase, compile_result
from numba.core.compiler_machinery import FunctionPass, LoweringPass, PassManager, register_pass
from numba.core.funcdesc import PythonFunctionDescriptor
from numba.core.itanium_mangler import mangle
from numba.extending import intrinsic

from edge_automata.jit.library import KernelLibrary
from edge_automata.jit.lowering import KernelLower


class KernelCompiler(CompilerBase):  # type: ignore[misc]
    """Compiles `dispatcher`'s function. The other arguments are those of every Numba pipeline."""

    def __init__(self, dispatcher: Any, *args: Any) -> None:
        super().__init__(*args)
        self.state.dispatcher = dispatcher
        self.state.typingctx = _memoize_typing(self.state.typingctx)
        self.state.targetctx.typing_context = self.state.typingctx

    def define_pipelines(self) -> list[Any]:
        manager = PassManager("kernel")
        for step in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.IRProcessing,
            untyped_passes.GenericRewrites,
            _ReplaceGlobals,
            typed_passes.NopythonTypeInference,
            _LowerKernel,
        ):
            manager.add_pass(step)
        manager.finalize()
        return [manager]


@cache
def _memoize_typing(context: Any) -> Any:
    """Returns a typing context that remembers its answers. Inference asks for each many times."""
    memoized = copy(context)
    resolve = cache(lambda function, args: context.resolve_function_type(function, args, {}))
    memoized.resolve_function_type = lambda function, args, keywords: (
        context.resolve_function_type(function, args, keywords)
        if keywords or not all(isinstance(arg, types.Type) for arg in args)
        else resolve(function, tuple(args))
    )
    memoized.resolve_getattr = cache(context.resolve_getattr)
    memoized.resolve_setitem = cache(context.resolve_setitem)
    return memoized


def widen(kind: Any) -> Any:
    """Makes integers int64. Numba would compile a callee again for each width and each constant."""
    if isinstance(kind, types.Tuple | types.UniTuple):
        return types.BaseTuple.from_types(list(map(widen, kind)))
    return types.int64 if isinstance(kind, types.Integer) else kind


def make_result(
    context: Any, library: KernelLibrary, descriptor: Any, environment: Any, has_wrapper: bool
) -> Any:
    """Returns what Numba's dispatcher keeps of a compiled function."""
    if has_wrapper:
        entry_point = context.get_executable(library, descriptor, environment)
    else:  # it has no address, and only identifies the function
        module, name = descriptor.lookup_module(), descriptor.qualname
        entry_point = _dynfunc.make_function(module, name, "", 0, environment, ())
    return compile_result(
        typing_context=context.typing_context,
        target_context=context,
        entry_point=entry_point,
        library=library,
        signature=descriptor.restype(*descriptor.argtypes),
        objectmode=False,
        fndesc=descriptor,
        environment=environment,
    )


def _define_selection(is_better: Callable[[Any, Any], Any]) -> Any:
    """Returns `min` or `max` of two numbers. As in Python, the first wins unless it is beaten."""

    @intrinsic  # type: ignore[untyped-decorator]
    def select(typing_context: Any, first: Any, second: Any) -> Any:
        kind = typing_context.unify_types(types.unliteral(first), types.unliteral(second))
        if not isinstance(kind, types.Number | types.Boolean):
            return None

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            compare = context.get_function(is_better, types.boolean(kind, kind))
            return builder.select(compare(builder, values[::-1]), values[1], values[0])

        return kind(kind, kind), generate

    return select


@intrinsic  # type: ignore[untyped-decorator]
def _to_int(typing_context: Any, number: Any) -> Any:
    if not isinstance(number, types.Integer | types.Float | types.Boolean):
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.cast(builder, values[0], signature.args[0], signature.return_type)

    number = types.unliteral(number)
    return (number if isinstance(number, types.Integer) else types.int64)(number), generate


_BUILTINS = (
    (min, 2, _define_selection(operator.lt)),
    (max, 2, _define_selection(operator.gt)),
    (int, 1, _to_int),
)
"""(builtin, number of arguments, replacement). Numba would compile each for every mix of types."""


@register_pass(mutates_CFG=False, analysis_only=False)
class _ReplaceGlobals(FunctionPass):  # type: ignore[misc]
    """Turns global integers into constants, and `_BUILTINS` into their replacements."""

    _name = "replace_globals"

    def __init__(self) -> None:  # abstract in the base class
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            _drop_branch_conversion(block)
            for assignment in block.find_insts(ir.Assign):
                source = assignment.value
                # A global would fix its variable's type to that one value.
                if isinstance(source, ir.Global | ir.FreeVar) and type(source.value) in (bool, int):
                    assignment.value = ir.Const(source.value, source.loc)
            for call in block.find_exprs("call"):
                callee = ir_utils.guard(ir_utils.get_definition, state.func_ir, call.func)
                if isinstance(callee, ir.Global) and not call.kws and not call.vararg:
                    for builtin, count, replacement in _BUILTINS:
                        if callee.value is builtin and len(call.args) == count:
                            callee.value = replacement
        return True


def _drop_branch_conversion(block: Any) -> None:
    """Removes the call of `bool` that Numba puts before each branch, which converts by itself."""
    match block.body[-3:]:
        case [ir.Assign(value=ir.Global(value=callee)), ir.Assign() as call, ir.Branch() as branch]:
            if callee is bool and branch.cond.name == call.target.name:
                (branch.cond,) = call.value.args
                del block.body[-3:-1]


@register_pass(mutates_CFG=False, analysis_only=False)
class _LowerKernel(LoweringPass):  # type: ignore[misc]
    """Makes the function's library, and names its symbol after its cache key."""

    _name = "lower_kernel"

    def __init__(self) -> None:  # abstract in the base class
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        context, flags = state.targetctx, state.flags
        key = state.dispatcher.compute_key(state.args)
        descriptor = PythonFunctionDescriptor.from_specialized_function(
            state.func_ir,
            state.typemap,
            state.return_type,
            state.calltypes,
            mangler=lambda name, *_, **__: mangle(f"{name}_{key}", ()),
            inline=flags.forceinline,
            noalias=False,
            abi_tags=(),
        )
        library = KernelLibrary(context.codegen(), descriptor.mangled_name)
        with context.push_code_library(library):
            lower = KernelLower(context, library, descriptor, state.func_ir, state.metadata)
            lower.lower()
            if not flags.no_cpython_wrapper:
                lower.create_cpython_wrapper(flags.release_gil)
        descriptor.typemap = descriptor.calltypes = None  # large, and of no more use
        if flags.forceinline:
            library.prepare_inlining()
        else:
            library.compile()
        state.cr = make_result(
            context, library, descriptor, lower.env, not flags.no_cpython_wrapper
        )
        context.insert_user_function(state.cr.entry_point, descriptor, [library])
        return True
