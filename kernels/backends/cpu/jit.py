"""How a CPU kernel is compiled and kept on disk."""

import inspect
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, TypeAlias

import numba
from numba.core import types
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock

from ...dispatch.interrupts import uninterrupted

_LIBRARY = __name__.rsplit(".", 3)[0]

# Annotates a kernel's parameter: an array, or a tuple with arrays in it, that the kernel cannot write to.
Input: TypeAlias = Annotated[Any, "read-only"]


class _Cache(FunctionCache):
    """Numba's disk cache, except that a damaged file or a full disk causes a recompile and no error."""

    def load_overload(self, *key: Any) -> Any:
        try:
            return super().load_overload(*key)
        except Exception:  # whatever unpickling a damaged file raises
            with suppress(OSError):
                self.flush()  # an empty index, so that saving can start afresh
            return None

    def save_overload(self, *entry: Any) -> None:
        with suppress(Exception):  # a full disk, or a damaged index that could not be replaced
            super().save_overload(*entry)


def jit(function: Callable[..., Any]) -> Any:
    """Compile on first use and keep the machine code on disk.

    The only fast-math option is fused multiply-add, so NaN and infinity keep their meaning.
    """
    # A cache file is named after its function and records its module, which has two possible names.
    function.__qualname__ = f"{_LIBRARY}.{function.__qualname__}"
    options = {"nogil": True, "fastmath": {"contract"}, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled = numba.njit(**options)(function)
    with suppress(RuntimeError):  # a read-only install and no writable home: nowhere to cache
        compiled._cache = _Cache(function)
    inputs = [each.annotation is Input for each in inspect.signature(function).parameters.values()]
    if any(inputs):
        _share_code_between_inputs(compiled, inputs)
    # Numba imports much of itself only now, and LLVM's callbacks would swallow a KeyboardInterrupt.
    compiled._compile_for_args = uninterrupted()(compiled._compile_for_args)
    return compiled


def _share_code_between_inputs(compiled: Any, inputs: list[bool]) -> None:
    """Numba would compile again for each mix of writable and read-only inputs. One version serves all."""
    compile_exactly, served = compiled.compile, set()

    @global_compiler_lock
    def compile_for(given: tuple[Any, ...]) -> Any:
        wanted = tuple(_read_only(kind) if is_input else kind for kind, is_input in zip(given, inputs))
        machine_code = compile_exactly(wanted)
        if given != wanted and given not in served:
            served.add(given)
            compiled._insert([kind._code for kind in given], machine_code, False)
        return machine_code

    compiled.compile = compile_for


def _read_only(kind: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        return types.BaseTuple.from_types([_read_only(item) for item in kind])
    return kind.copy(readonly=True) if isinstance(kind, types.Array) else kind


if hasattr(os, "register_at_fork"):
    # A fork waits for a thread that is compiling, or the child could never compile.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )
