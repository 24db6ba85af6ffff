"""The ways spep compiles a function with Numba. None uses fastmath: results must not vary by CPU.

Numba has no public way to give one function its own cache class, to turn reference counting off, or to stop
compiling a function again for each constant. Those, `linking.py` and `indexing.py` rely on its internals, so
pyproject.toml caps it.
"""

import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
from numba.core import event
from numba.core.caching import (
    CompileResultCacheImpl,
    FunctionCache,
    InTreeCacheLocator,
    UserProvidedCacheLocator,
    UserWideCacheLocator,
)
from numba.extending import register_jitable

from spep.kernels.linking import KernelCompiler, StepCompiler

_SOURCE_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^from (spep\.[\w.]+) import", re.MULTILINE)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls, and cache it on disk.

    It cannot allocate arrays: the caller passes them in. That frees it from reference counting, which
    otherwise costs more than the work when named tuples of arrays travel between small functions.
    """
    # Left unsaid, `forceinline` would be inherited from a step that calls this kernel.
    compiled = _compiled(function, KernelCompiler, nogil=True, forceinline=False)
    if not numba.config.DISABLE_JIT:
        compiled._cache = _Cache(function)
    return cast(F, compiled)


def step[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only kernels and other steps call. It is inlined into them."""
    return cast(F, _compiled(function, StepCompiler, no_cpython_wrapper=True, forceinline=True))


def subroutine[F: Callable[..., Any]](function: F) -> F:
    """A step that is too large, or too seldom run, to be inlined wherever it is called."""
    return cast(F, _compiled(function, StepCompiler, no_cpython_wrapper=True, forceinline=False))


def view[F: Callable[..., Any]](function: F) -> F:
    """Compile a step that returns a slice, which Numba allows only by pasting it into its caller."""
    return cast(F, numba.njit(_nrt=False, inline="always")(function))


def formula[F: Callable[..., Any]](function: F) -> F:
    """A step that Python calls too, uncompiled."""
    return cast(F, register_jitable(_nrt=False, error_model="numpy", inline="always")(function))


def direct[F: Callable[..., Any]](compiled: F) -> F:
    """Call a kernel without Numba's look at every argument's type, which takes 15 µs for a model's state.

    Only for a kernel whose arguments always have the same types. The run with bounds checks, which goes
    through the look, tests that.
    """
    if numba.config.DISABLE_JIT or numba.config.BOUNDSCHECK:
        return compiled
    entry_point: Any = None

    def call(*arguments: Any) -> Any:
        nonlocal entry_point
        if entry_point is None:
            entry_point = cast(Any, compiled).compile(tuple(map(numba.typeof, arguments)))
        return entry_point(*arguments)

    return cast(F, call)


def _compiled(function: Callable[..., Any], compiler: type, **options: bool) -> Any:
    compiled = numba.njit(
        _nrt=False, error_model="numpy", no_cfunc_wrapper=True, pipeline_class=compiler, **options
    )(function)
    if not numba.config.DISABLE_JIT:
        # Numba would compile it again for each constant that a caller passes.
        typed = compiled.get_call_template
        compiled.get_call_template = lambda args, named: typed([*map(numba.types.unliteral, args)], named)
    return compiled


@contextmanager
def announcing_compilation(say: Callable[[str], None]) -> Iterator[None]:
    """Say so, once, if a kernel has to be compiled within this block."""

    class Announcer(event.Listener):  # type: ignore[misc]
        said = False

        def on_start(self, _: object) -> None:
            if not self.said:
                say("Compiling kernels for this machine. It takes about half a minute, and they are kept.")
                self.said = True

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield


class _ReadOnlyLocator(InTreeCacheLocator):  # type: ignore[misc]
    """Numba refuses a cache that it cannot write to, such as the one inside a container image."""

    def ensure_cache_path(self) -> None:
        pass


class _StampWithImports:
    """Numba looks only at a kernel's own file, so it would keep stale code when an imported step changes."""

    _py_file: str

    def get_source_stamp(self) -> bytes:
        return _digest_with_imports(Path(self._py_file))


class _Storage(CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = tuple(
        type(locator.__name__, (_StampWithImports, locator), {})
        for locator in (UserProvidedCacheLocator, InTreeCacheLocator, UserWideCacheLocator, _ReadOnlyLocator)
    )


class _Cache(FunctionCache):  # type: ignore[misc]
    """Never the cause of a failure: whatever cannot be loaded is compiled again."""

    _impl_class = _Storage

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):  # read-only, full or damaged: the kernel works all the same
            super().save_overload(signature, compiled)


@cache
def _digest_with_imports(path: Path) -> bytes:
    source = path.read_bytes()
    digest = hashlib.sha256(source)
    for module in _IMPORT.findall(source):
        imported = _SOURCE_ROOT.joinpath(*module.decode().split(".")).with_suffix(".py")
        if imported.exists() and imported != path:
            digest.update(_digest_with_imports(imported))
    return digest.digest()
