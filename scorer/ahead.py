"""Work on a stream's next items while its consumer uses the last."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_ITEMS_AHEAD = 3


def map_ahead(work: Callable[[T], R], items: Iterable[T]) -> Generator[R, None, None]:
    """Do as `map` does, on threads. Unlike an executor's `map`, it takes only a few items ahead."""
    with ThreadPoolExecutor(_ITEMS_AHEAD) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > _ITEMS_AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
