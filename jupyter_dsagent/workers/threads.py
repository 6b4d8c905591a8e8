"""Blocking calls in the background, on threads that never hold up an interrupt or an exit."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from typing import Any, TypeVar

T = TypeVar("T")


class Threads:
    """Unlike a ThreadPoolExecutor's, these are daemons: one may be waiting on a dead server."""

    def __init__(self) -> None:
        self._started: list[threading.Thread] = []
        self._lock = threading.Lock()
        self._closed = False

    def start(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        future: Future[T] = Future()

        def work() -> None:
            try:
                future.set_result(function(*arguments))
            except BaseException as error:  # noqa: BLE001 - raised again by the future
                future.set_exception(error)

        thread = threading.Thread(target=work, name="dsagent", daemon=True)
        with self._lock:
            if self._closed:
                raise CancelledError
            self._started = [*filter(threading.Thread.is_alive, self._started), thread]
            thread.start()
        return future

    def close(self) -> list[threading.Thread]:
        """Start no more, and return those that may still be running."""
        with self._lock:
            self._closed = True
            return self._started


in_background = Threads().start
