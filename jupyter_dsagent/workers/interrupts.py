"""Keep an interrupt from being lost. Importing this module loads no numerical library."""

import _thread
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

AGAIN_SECONDS = 0.02


@contextmanager
def never_losing_interrupts() -> Iterator[None]:
    """Repeat an interrupt that lands in a finalizer, where Python would print it and go on."""
    if threading.current_thread() is not threading.main_thread():  # no other is interrupted
        yield
        return
    report = sys.unraisablehook

    def repeat(unraisable: "sys.UnraisableHookArgs") -> None:
        if issubclass(unraisable.exc_type, KeyboardInterrupt):
            # Not at once: raised inside this hook, it would be lost for good.
            threading.Timer(AGAIN_SECONDS, _thread.interrupt_main).start()
        else:
            report(unraisable)

    sys.unraisablehook = repeat
    try:
        yield
    finally:
        sys.unraisablehook = report
