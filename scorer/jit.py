"""Compile numeric kernels one way: cached on disk, and free of the GIL so that threads can share the work."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar, cast

import numba

P = ParamSpec("P")
R = TypeVar("R")


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    return cast(Callable[P, R], numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def summing_kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile like `kernel`, but let long sums be added in any order, so that they use vector instructions."""
    return cast(Callable[P, R], numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc"})(function))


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
