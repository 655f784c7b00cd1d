"""Array work that NumPy does slowly by itself: in blocks on several cores, or row by row."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Item = TypeVar("Item")
Value = TypeVar("Value")

BLOCK = 1 << 17
# The work is bound by memory and by the interpreter's lock well before it is bound by cores.
THREADS = min(os.cpu_count() or 1, 4)
_SCANNED_CODES = 4  # a scan for each of so few is quicker than a sort


def map_threads(
    work: Callable[[Item], Value], items: Sequence[Item], threads: int = THREADS
) -> list[Value]:
    """`work` on each item, in order. The pool ends with the call, so forking stays safe."""
    if len(items) < 2 or threads < 2:
        return [work(item) for item in items]
    if len(items) <= threads:  # this thread would only wait
        with ThreadPoolExecutor(threads) as pool:
            others = [pool.submit(work, item) for item in items[1:]]
            return [work(items[0]), *(other.result() for other in others)]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


def threads_for(values: int) -> int:
    """On few values, threads spend more time in handing over the interpreter than they save."""
    return THREADS if values > BLOCK // 2 else 1


def map_ahead(
    work: Callable[[Item], Value], items: Iterable[Item], threads: int = THREADS
) -> Iterator[Value]:
    """`work` on each item in order, in threads, while the next few items are being produced."""
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Value]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def map_blocks(work: Callable[[slice], Value], size: int, block: int = BLOCK) -> list[Value]:
    """`work` on each slice of `range(size)`. The slices do not depend on the number of cores."""
    starts = range(0, max(size, 1), block)
    return map_threads(work, [slice(start, min(start + block, size)) for start in starts])


def take(table: NDArray, codes: NDArray, axis: int = 0) -> NDArray:
    """`table.take(codes, axis)` along the first or the last axis, for codes from -1 up.

    NumPy would first widen all the codes to 64 bits, and then copy on one core.
    """
    if len(codes) <= BLOCK or table.dtype == object:
        return table.take(codes, axis)
    shape = list(table.shape)
    shape[axis] = len(codes)
    taken = np.empty(shape, table.dtype)
    pairs = list(zip(table, taken, strict=True)) if axis else [(table, taken)]

    def work(block: slice) -> None:
        wide = codes[block].astype(np.intp)
        for source, out in pairs:
            source.take(wide, 0, out[block], "wrap")

    map_blocks(work, len(codes))
    return taken


def ranked(values: NDArray) -> tuple[NDArray, NDArray[np.intp]]:
    """`np.unique` with its inverse. Whole numbers in a short range are counted, not sorted."""
    if len(values) and float(values.max()) - float(low := values.min()) < 4 * len(values):
        wide = values.astype(np.intp) if np.can_cast(values.dtype, np.intp) else values
        steps = (wide - low).astype(np.intp, copy=False)
        if values.dtype.kind != "f" or (steps + low == values).all():
            occurs = np.bincount(steps) > 0
            return np.flatnonzero(occurs).astype(values.dtype) + low, (np.cumsum(occurs) - 1)[steps]
    return np.unique(values, return_inverse=True)


def distinct_rows(array: NDArray) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The index of one row of each kind, and each row's kind.

    Rows are compared as bytes, which is many times quicker than `np.unique(axis=0)`.
    """
    array = np.ascontiguousarray(array)
    rows = array.view(np.dtype((np.void, array.shape[1] * array.itemsize))).ravel()
    _, first, kinds = np.unique(rows, return_index=True, return_inverse=True)
    return first, kinds


def members(codes: NDArray) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Each code that occurs, with its rows in their order. A negative code belongs to none."""
    if len(codes) and (most := int(codes.max())) < _SCANNED_CODES:
        found = ((code, np.flatnonzero(codes == code)) for code in range(most + 1))
        yield from ((code, rows) for code, rows in found if len(rows))
        return
    order = np.argsort(codes, kind="stable")
    ordered = codes.take(order)
    for rows in np.split(order, np.flatnonzero(ordered[1:] != ordered[:-1]) + 1):
        if len(rows) and codes[rows[0]] >= 0:
            yield int(codes[rows[0]]), rows


_blas_lock = threading.Lock()
_blas_limits: list[Any] = []


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Matrix products round differently on several threads, which a seeded result must not show.
    The setting is the whole process's, so it is undone in order by whichever thread ends next."""
    with _blas_lock:
        _blas_limits.append(_thread_pools().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _blas_lock:
            _blas_limits.pop().restore_original_limits()
