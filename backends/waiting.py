"""A wait for a device queue that Ctrl-C can interrupt."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from queue import SimpleQueue

# The hand-over to a thread costs up to 0.1 ms, so only tens of milliseconds of work are worth it.
_LONG_WORK = 1 << 29


class Waiter:
    """Calls a driver's blocking wait, from a second thread when it may take long.

    Polling would be simpler, but Intel's CPU driver counts the waiting thread as one of its
    workers: with no thread inside the wait, a kernel has one core fewer.
    """

    __slots__ = ("_finish", "_requests", "_thread", "work")

    def __init__(self, finish: Callable[[], object]) -> None:
        self._finish = finish
        self._requests: SimpleQueue[Future[None] | None] = SimpleQueue()
        self._thread: threading.Thread | None = None
        #: Work-items times statements since the last wait that ran to its end. The backend adds.
        self.work = 0

    def wait(self) -> None:
        if self.work >= _LONG_WORK and self._has_thread():
            done: Future[None] = Future()
            self._requests.put(done)
            # A signal that lands just before an untimed wait would not be handled until its end.
            while not wait([done], timeout=0.1).done:
                pass
            done.result()
        else:
            self._finish()
        self.work = 0

    def _has_thread(self) -> bool:
        if self._thread is not None and self._thread.is_alive():
            return True
        # After a fork the old thread is gone, and its queue may be locked for good.
        self._requests = SimpleQueue()
        self._thread = threading.Thread(
            target=_serve, args=(self._requests, self._finish), name="afjit-wait", daemon=True
        )
        try:
            self._thread.start()
        except RuntimeError:  # No thread can start while the interpreter exits.
            return False
        return True

    def __del__(self) -> None:
        self._requests.put(None)


def _serve(requests: "SimpleQueue[Future[None] | None]", finish: Callable[[], object]) -> None:
    while done := requests.get():
        try:
            finish()
        except Exception as error:
            done.set_exception(error)
        else:
            done.set_result(None)
