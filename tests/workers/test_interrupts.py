import signal
import sys
import time
import weakref

import pytest

from jupyter_dsagent.workers.interrupts import never_losing_interrupts


class Thing:
    pass


@pytest.fixture
def interruptible():
    """A shell starts its background jobs with interrupts ignored, and Python keeps that."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


def test_an_interrupt_that_lands_in_a_finalizer_still_stops_the_work(interruptible):
    with pytest.raises(KeyboardInterrupt), never_losing_interrupts():
        weakref.finalize(Thing(), signal.raise_signal, signal.SIGINT)
        for _ in range(6000):
            time.sleep(0.01)


def test_other_errors_in_finalizers_are_reported_as_before(monkeypatch):
    seen = []
    monkeypatch.setattr(sys, "unraisablehook", seen.append)
    with never_losing_interrupts():
        weakref.finalize(Thing(), int, "no number")
    assert [each.exc_type for each in seen] == [ValueError]
    assert sys.unraisablehook == seen.append
