"""Run array work in cache-sized blocks, on several cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")

BLOCK = 1 << 17
# The work is bound by memory and by the interpreter's lock well before it is bound by cores.
THREADS = min(os.cpu_count() or 1, 4)


def map_threads(work: Callable[[Item], Value], items: Sequence[Item]) -> list[Value]:
    """`work` on each item, in order. The pool ends with the call, so forking stays safe."""
    if len(items) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(work, items))


def map_blocks(work: Callable[[slice], Value], size: int, block: int = BLOCK) -> list[Value]:
    """`work` on each slice of `range(size)`. The slices do not depend on the number of cores."""
    starts = range(0, max(size, 1), block)
    return map_threads(work, [slice(start, min(start + block, size)) for start in starts])
