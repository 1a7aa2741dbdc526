"""Dispatchers that optimise and generate code once for each kernel that Python calls.

numba makes machine code, and wrappers for Python and for C, of every function that it compiles. It
does so again for a helper inside each of its callers, and that is half of the compile time. Here a
function that a kernel calls is only lowered to LLVM IR, and is optimised as part of that kernel.
"""

from typing import Any

from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher
from numba.core.targetconfig import ConfigStack

from stream_iforest.kernel.cache import KernelCache
from stream_iforest.kernel.progress import PROGRESS


class _CalleeLibrary(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _EntryCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        with PROGRESS.compiling():
            return super().compile_extra(function)


class _CalleeCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        state = self.state
        state.library = _CalleeLibrary(state.targetctx.codegen(), function.__qualname__)
        state.flags.no_compile = state.flags.no_cpython_wrapper = True
        compiled = super().compile_extra(function)
        # A caller finds the code by its entry point, which nothing calls.
        state.targetctx.insert_user_function(compiled.fndesc, compiled.fndesc, [compiled.library])
        return compiled._replace(entry_point=compiled.fndesc)


class _Callee(CPUDispatcher):  # type: ignore[misc]
    def get_call_template(self, args: Any, keywords: Any) -> Any:
        """One version serves every constant argument, as LLVM folds them after inlining."""
        keywords = {name: types.unliteral(each) for name, each in dict(keywords).items()}
        return super().get_call_template(tuple(map(types.unliteral, args)), keywords)

    def add_overload(self, compiled: Any) -> None:
        self.overloads[tuple(compiled.signature.args)] = compiled


class Kernel(CPUDispatcher):  # type: ignore[misc]
    """What Python calls. Other kernels call a `_Callee` in its place."""

    def __init__(self, function: Any, **options: Any) -> None:
        options |= {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        super().__init__(function, {}, options, _EntryCompiler)
        self._cache = KernelCache(self)
        self._callees: dict[tuple[bool, bool], _Callee] = {}

    @property
    def _numba_type_(self) -> Any:
        """Options that are not set come from the caller. numba would take them from the first
        caller for good, and so the code would depend on which kernels were cached already."""
        caller = ConfigStack.top_or_none()
        if caller is None:
            return super()._numba_type_
        options = {"_nrt": caller.nrt, "forceinline": caller.forceinline} | self.targetoptions
        key = options["_nrt"], options["forceinline"]
        if key not in self._callees:
            self._callees[key] = _Callee(self.py_func, {}, options, _CalleeCompiler)
        return self._callees[key]._numba_type_
