"""Has LLVM optimise each kernel once, together with all that it calls.

Left alone, Numba optimises every function and makes machine code of it, and then does both again inside
each caller. For steps nested ten deep that is most of the time that compiling takes.
"""

import gc
from typing import Any

from llvmlite.binding import Linkage, parse_assembly
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.typed_passes import NoPythonSupportedFeatureValidation

from spep.kernels.indexing import UnsignedIndexes


class _Library(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _StepLibrary(_Library):
    """Holds a function's own code, unoptimised, for the kernels that call it."""

    _linking_libraries: list[Any]

    def finalize(self) -> None:
        self._finalized = True
        self._shared_module = self._get_module_for_linking()
        # Numba now stores a pointer in the function's environment, so that variable alone is compiled.
        names = [each.name for each in self._shared_module.global_variables if "NumbaEnv" in each.name]
        self._final_module = parse_assembly(
            "".join(f'@"{name}" = common global ptr null\n' for name in names)
        )
        self._finalize_final_module()


class _KernelLibrary(_Library):
    def finalize(self) -> None:
        modules = [_kept_whole(each._get_module_for_linking()) for each in _callees(self, {})]
        # In pairs, because every link walks all of the module that it links into.
        while len(modules) > 1:
            for first, second in zip(modules[::2], modules[1::2], strict=False):
                first.link_in(second)
            modules = modules[::2]
        for module in modules:
            self._final_module.link_in(module)
        self._linking_libraries: list[Any] = []
        super().finalize()

    def _optimize_final_module(self) -> None:
        """Numba's has a pass before this one, for the reference counts that kernels do without."""
        for function in self._final_module.functions:
            # An array travels as seven arguments. LLVM drops the unused ones only from a private function.
            if function.linkage in (Linkage.linkonce_odr, Linkage.weak_odr):
                function.linkage = Linkage.internal
            # One event runs more code than the processor's first cache holds, so smaller code is faster.
            if not function.is_declaration:
                function.add_function_attribute("optsize")
        manager, builder = self._codegen._module_pass_manager()
        manager.run(self._final_module, builder)


def _callees(caller: Any, found: dict[Any, None]) -> dict[Any, None]:
    for library in caller._linking_libraries:
        if library not in found:
            if isinstance(library, _StepLibrary):
                _callees(library, found)
            found[library] = None
    return found


def _kept_whole(module: Any) -> Any:
    """A copy, of which the linker also keeps the functions that nothing has asked for yet."""
    copy = module.clone()
    for function in copy.functions:
        if function.linkage == Linkage.linkonce_odr:
            function.linkage = Linkage.weak_odr
    return copy


class KernelCompiler(Compiler):  # type: ignore[misc]
    library: type[_Library] = _KernelLibrary

    def compile_extra(self, function: Any) -> Any:
        """Collect only young garbage, once a function. Left alone, collecting takes a tenth of the time."""
        gc.collect(0)
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_enabled:
                gc.enable()

    def define_pipelines(self) -> Any:
        state = self.state
        state.library = self.library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        [pipeline] = super().define_pipelines()
        pipeline.add_pass_after(UnsignedIndexes, NoPythonSupportedFeatureValidation)
        pipeline.finalize()
        return [pipeline]


class StepCompiler(KernelCompiler):
    library = _StepLibrary
