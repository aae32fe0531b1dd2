"""Share a stream of work among cores, in order and in bounded memory."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import TypeVar

from caloarena.scorer.ahead import map_ahead, submit_ahead
from caloarena.scorer.collector import collect_rarely

Item = TypeVar("Item")
Result = TypeVar("Result")

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_SECONDS_ALONE = 0.3  # work that is done by then is not worth starting a process for
_ITEMS_PER_HELPER = 3


def map_in_threads(function: Callable[[Item], Result], items: Iterable[Item], workers: int) -> Iterator[Result]:
    return map_ahead(function, items, 2 * workers, threads=workers)


def map_in_processes(function: Callable[[Item], Result], items: Iterable[Item], workers: int) -> Iterator[Result]:
    """Work in this process, and in `workers - 1` helpers once they have loaded the function's libraries.

    Unlike `multiprocessing`, loky needs no `__main__` guard and can run a class that a notebook defines. A function
    that it cannot pickle runs here alone.
    """
    remaining, start = iter(items), time.monotonic()
    for item in remaining:
        yield function(item)
        if workers > 1 and time.monotonic() - start >= _SECONDS_ALONE:
            yield from _map_with_helpers(function, remaining, workers - 1)


def _map_with_helpers(function: Callable[[Item], Result], items: Iterator[Item], helpers: int) -> Iterator[Result]:
    from joblib.externals.loky import get_reusable_executor  # it loads NumPy, which the client does without

    pool = get_reusable_executor(helpers, timeout=30, initializer=collect_rarely, env=_ONE_THREAD)
    loading = [pool.submit(callable, function) for _ in range(helpers)]  # unpickling it imports its libraries
    while not all(future.running() or future.done() for future in loading):
        time.sleep(0.001)  # loky's own thread fails if the pool is killed before it has taken these up
    handed_out: list[Future[Result]] = []

    def submit(item: Item) -> Future[Result]:
        handed_out[:] = [future for future in handed_out if not future.done()]
        are_ready = all(future.done() and not future.exception() for future in loading)
        if are_ready and len(handed_out) < _ITEMS_PER_HELPER * helpers:
            handed_out.append(pool.submit(function, item))
            return handed_out[-1]
        done_here: Future[Result] = Future()
        done_here.set_result(function(item))
        return done_here

    try:
        yield from submit_ahead(submit, items, _ITEMS_PER_HELPER * (helpers + 2))
    finally:
        if not all(future.done() for future in loading):  # or Python would wait for them at its exit
            pool.shutdown(kill_workers=True)
