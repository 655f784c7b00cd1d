"""Let Ctrl-C through while compiled code runs."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

Value = TypeVar("Value")

# A program with fewer coefficients ends before anyone reaches for the keyboard.
LONG_RUN = 20_000


def interruptible(
    work: Callable[[], Value], size: int, stop: Callable[[], None] | None = None
) -> Value:
    """`work()`, in a second thread if it is large, so that this one can take a signal.

    On an interrupt, `stop` asks the work to end and is waited for. Without `stop` the work runs
    out in the background, and its answer is dropped.
    """
    if size < LONG_RUN or threading.current_thread() is not threading.main_thread():
        return work()
    outcome: Future[Value] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    # A daemon, because the interpreter would wait for a pool's thread before it exits.
    thread = threading.Thread(target=run, daemon=True)
    try:
        thread.start()
        while not outcome.done():
            wait([outcome], timeout=0.1)  # on Windows an endless wait ignores signals
    except BaseException:
        if stop is not None:
            stop()
            wait([outcome], timeout=5)
        raise
    return outcome.result()
