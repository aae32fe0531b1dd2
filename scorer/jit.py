"""Compile numeric kernels one way: cached on disk, and free of the GIL so that threads can share the work."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, ParamSpec, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys

P = ParamSpec("P")
R = TypeVar("R")


class _QuickCache(FunctionCache):
    """Load machine code without waking numba's compiler.

    Numba would first import all its implementations and every installed extension, such as those of awkward and
    vector. That takes up to 1.4 s, longer than scoring a full-size submission; compiling still does it.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with suppress(OSError):
            return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]


def _compiled(function: Callable[P, R], **options: Any) -> Callable[P, R]:
    dispatcher: Any = numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function)
    if hasattr(dispatcher, "_cache") and hasattr(FunctionCache, "_load_overload"):
        dispatcher._cache = _QuickCache(function)  # type: ignore[no-untyped-call]
        dispatcher._compilation_chain_init_hook = lambda: None
    return cast(Callable[P, R], dispatcher)


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    return _compiled(function)


def summing_kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile like `kernel`, but let long sums be added in any order, so that they use vector instructions."""
    return _compiled(function, fastmath={"reassoc"})


def core_count() -> int:
    """Count the cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel(work: Callable[[int, int], R], count: int) -> list[R]:
    """Call `work(start, stop)` on consecutive slices of `range(count)`, on all cores.

    Threads stand in for numba's `parallel=True`, which compiles slowly and is unsafe across forks and threads.
    """
    slices = max(1, min(count, 4 * core_count()))
    edges = [count * index // slices for index in range(slices + 1)]
    with ThreadPoolExecutor(core_count()) as pool:
        return list(pool.map(work, edges[:-1], edges[1:]))
