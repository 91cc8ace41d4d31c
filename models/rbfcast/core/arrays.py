"""Names for the array types used throughout, and the compiler for the loops that NumPy cannot batch."""

import hashlib
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module
from numbers import Number
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

_Scalar = TypeVar("_Scalar", np.int64, np.float64)
_Function = TypeVar("_Function", bound=Callable[..., object])


def compiled(function: _Function) -> _Function:
    """Compile with numba on first use, keep the result on disk, and run without the GIL."""
    return _compiled(function)


def inlined(function: _Function) -> _Function:
    """Do as `compiled` does, for a kernel so short that a call with arrays, some 30 ns, would be most of its time."""
    return _compiled(function, forceinline=True)


def _compiled(function: _Function, **options: Any) -> _Function:
    from numba import njit  # reading a file or showing a forecast should not pay for this import

    _name_after_sources(cast(FunctionType, function))
    options["no_cfunc_wrapper"] = True  # compiles faster
    kernel: Any = njit(nogil=True, fastmath={"contract"}, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # No folder can be read or written, so every process compiles for itself.
        kernel._cache = _forgiving_cache()(function)
    return cast(_Function, kernel)


def _name_after_sources(function: FunctionType) -> None:
    """Add to a kernel's qualified name a digest of all that is compiled into it.

    numba files a cached kernel under that name, and checks only the kernel's own file for changes. The digest also
    covers the compiler's options here, and the kernels and constants that the kernel's file has imported.
    """
    digest = hashlib.sha256()
    for file in (__file__, function.__code__.co_filename):
        with suppress(OSError):  # numba caches no function that has no file.
            digest.update(Path(file).read_bytes())
    digest.update(_describe_globals(function.__globals__))
    package = function.__module__.partition(".")[0]
    for value in function.__globals__.values():
        if isinstance(value, ModuleType) and value.__name__.partition(".")[0] == package:
            digest.update(_describe_globals(vars(value)))
    function.__qualname__ = f"{function.__code__.co_qualname}_{digest.hexdigest()[:12]}"


def _describe_globals(namespace: Mapping[str, object]) -> bytes:
    described = {name: _describe(value) for name, value in namespace.items() if not name.startswith("__")}
    return repr([(name, text) for name, text in described.items() if text]).encode()


def _describe(value: Any) -> str:
    """Return text that changes with a kernel or a constant, and no text for anything else."""
    if callable(value) and hasattr(value, "py_func"):  # where numba keeps the function of a kernel
        return str(value.py_func.__qualname__)
    if isinstance(value, tuple):
        return repr([_describe(item) for item in value])
    if isinstance(value, np.ndarray):
        return repr((value.dtype, value.tolist()))
    if isinstance(value, Number | str):
        return repr(value)
    return ""


@cache
def _forgiving_cache() -> Any:
    """Return the cache class of `njit(cache=True)`, changed to read a read-only folder and to bear a full disk."""
    # This uses numba's private cache classes. docs/deployment.md promises that a read-only image compiles nothing, and
    # docs/reliability.md that the service starts on a full disk. numba's own cache skips a folder that it cannot write
    # to, and raises when a write fails.
    from numba.core import caching

    class ReadOnlyFolder(caching.UserProvidedCacheLocator):
        def ensure_cache_path(self) -> None:
            if not os.access(self.get_cache_path(), os.R_OK):  # type: ignore[no-untyped-call]
                raise FileNotFoundError

    class Files(caching.CompileResultCacheImpl):
        _locator_classes = [ReadOnlyFolder, *caching.CompileResultCacheImpl._locator_classes]  # noqa: RUF012

    class Cache(caching.FunctionCache):
        _impl_class = Files

        def load_overload(self, sig: Any, target_context: Any) -> Any:
            if not _ready_to_load():
                return super().load_overload(sig, target_context)  # type: ignore[no-untyped-call]
            with suppress(OSError):
                return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]
            return None

        def _guard_against_spurious_io_errors(self) -> Any:
            return suppress(OSError)

    return Cache


@cache
def _ready_to_load() -> bool:
    """Give LLVM the addresses that cached kernels call, which is all that loading them needs.

    numba would first import all that it can compile, and compile its runtime, of which each kernel has a copy: 30 MB.
    It still does so before it compiles. A missing address would be a crash, so an untried release keeps its own way.
    """
    # This reads numba's private table of addresses. The target for idle memory in docs/performance.md has no room for
    # those 30 MB, and numba has no setting that spares them.
    import numba

    if numba.__version__.split(".")[:2] != ["0", "68"]:
        return False
    from llvmlite import binding

    for name, address in import_module("numba.core.runtime._nrt_python").c_helpers.items():
        binding.add_symbol(name if name.startswith("_") else f"NRT_{name}", address)
    return True


def spread_evenly(count: int, most: int) -> Integers:
    """Return at most `most` of the positions below `count`, in order, spread over the whole range.

    It takes golden-ratio steps rather than a fixed stride, which would see only one phase of a periodic series.
    """
    if count <= most:
        return np.arange(count)
    offsets = np.arange(most) * 0.6180339887498949 % 1
    edges = np.arange(most + 1) * count // max(most, 1)
    return np.asarray(edges[:-1] + (offsets * np.diff(edges)).astype(np.int64))


def distinct(values: NDArray[_Scalar]) -> NDArray[_Scalar]:
    """Return the sorted distinct values. `np.unique` hashes, which is thirty times slower on a million sorted times."""
    if (values[1:] > values[:-1]).all():
        return values.copy()
    ordered = np.sort(values)
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])
