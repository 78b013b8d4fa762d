"""Work that runs in threads, ahead of the code that needs its results."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_ahead(function: Callable[[Item], Result], items: Iterable[Item], at_once: int = 2) -> Iterator[Result]:
    """`map`, with so many calls under way. With two, the next result is made while the caller uses this one."""
    with ThreadPoolExecutor(at_once) as pool:
        under_way: deque[Future[Result]] = deque()
        for item in items:
            under_way.append(pool.submit(function, item))
            if len(under_way) == at_once:
                yield under_way.popleft().result()
        yield from (call.result() for call in under_way)
