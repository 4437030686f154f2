"""Running functions in other processes, which have their own threads, caches and peak memory."""

import multiprocessing
import os
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any


class WorkerError(Exception):
    """A function raised in its process, or that process died."""


def _serve(connection: Connection, environment: dict[str, str]) -> None:
    os.environ.update(environment)
    while (request := connection.recv()) is not None:
        function, args = request
        try:
            connection.send((function(*args), None))
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{os.path.basename(place.filename)}:{place.lineno}"
            connection.send((None, f"{type(error).__name__} at {where}: {error}"))


class Worker:
    """A new Python process with these environment variables. It keeps its state between calls."""

    def __init__(self, start: str = "spawn", **environment: str) -> None:
        context: Any = multiprocessing.get_context(start)
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, environment))
        self._process.start()
        theirs.close()

    def call(self, function: Callable[..., Any], *args: Any, timeout: float | None = None) -> Any:
        try:
            self._connection.send((function, args))
            answer = self._connection.recv() if self._connection.poll(timeout) else None
        except (EOFError, ConnectionError):
            self._process.join()
            raise WorkerError(f"the process ended with status {self._process.exitcode}") from None
        if answer is None:
            self._process.kill()
            raise TimeoutError(f"no result after {timeout:g} s")
        if answer[1] is not None:
            raise WorkerError(answer[1])
        return answer[0]

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *error: Any) -> None:
        try:
            self._connection.send(None)
        except ConnectionError:
            pass
        self._process.join(10)
        self._process.kill()


def isolated(
    function: Callable[..., Any], *args: Any, timeout: float | None = None, **environment: str
) -> Any:
    """`function(*args)` in a process of its own."""
    with Worker(**environment) as worker:
        return worker.call(function, *args, timeout=timeout)


def forked(function: Callable[..., Any], *args: Any) -> Any:
    """As `isolated`, but with the modules that this process has imported."""
    with Worker("fork") as worker:
        return worker.call(function, *args)
