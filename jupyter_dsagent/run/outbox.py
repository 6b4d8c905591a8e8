"""Carry events and notes from any thread to the one that owns the state and the display."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any

from ..record.events import Event, Listener, Notice
from .state import RunState

logger = logging.getLogger("jupyter_dsagent")


class Outbox:
    def __init__(self) -> None:
        self._waiting: SimpleQueue[Event | dict[str, Any]] = SimpleQueue()
        self._listeners: list[Listener] = []
        self.said: list[str] = []

    @property
    def is_heard(self) -> bool:
        return bool(self._listeners)

    def post(self, item: Event | dict[str, Any]) -> None:
        self._waiting.put(item)

    def notify(self, text: str, is_routine: bool = False) -> None:
        """Tell the user something, once."""
        if text not in self.said:
            self.said.append(text)
            self.post(Notice(text, is_routine))

    def inform(self, text: str) -> None:
        self.notify(text, is_routine=True)

    def deliver(self, state: RunState) -> None:
        while not self._waiting.empty():
            item = self._waiting.get()
            if isinstance(item, dict):
                state.put_note(item)
                continue
            state.put_event(item)
            for listener in self._listeners or [log_notices]:
                listener(item)

    @contextmanager
    def listening(self, listener: Listener) -> Iterator[None]:
        self._listeners.append(listener)
        try:
            yield
            self._pass_on_notices()
        finally:
            self._listeners.remove(listener)

    def _pass_on_notices(self) -> None:
        """A replay measures nothing, so nothing else would deliver what opening had to say."""
        for item in [self._waiting.get() for _ in range(self._waiting.qsize())]:
            if not isinstance(item, Notice):
                self.post(item)
                continue
            for listener in self._listeners:
                listener(item)


def log_notices(event: Event) -> None:
    """The listener of last resort: a notice must reach somebody."""
    if isinstance(event, Notice) and event.is_routine:
        print(event.text)  # a notebook shows the log in red, and hides its lower levels
    elif isinstance(event, Notice):
        logger.warning(event.text)
