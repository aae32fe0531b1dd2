"""Work on a stream's next items while its consumer uses the last, in order and in bounded memory."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_ahead(
    function: Callable[[Item], Result], items: Iterable[Item], ahead: int = 3, *, threads: int | None = None
) -> Generator[Result, None, None]:
    """Do as `map` does, by default with a thread for each item that is taken ahead."""
    with ThreadPoolExecutor(threads or ahead) as pool:
        yield from submit_ahead(lambda item: pool.submit(function, item), items, ahead)


def submit_ahead(
    submit: Callable[[Item], Future[Result]], items: Iterable[Item], ahead: int
) -> Generator[Result, None, None]:
    """`Executor.map` would read all of `items` at once."""
    running: deque[Future[Result]] = deque()
    try:
        for item in items:
            running.append(submit(item))
            if len(running) > ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()
