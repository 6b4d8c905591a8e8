"""The time that a run's budget counts."""

import time


class Clock:
    """Real time. A test sets a clock of its own, so that no decision depends on speed."""

    def now(self) -> float:
        return time.monotonic()

    def allow(self, seconds: float) -> float:
        """Return the real seconds that a job may take, to use so many of this clock's."""
        return seconds

    def deadline(self, seconds: float) -> float:
        """Return when a job must end, on the monotonic clock that the harness reads."""
        return time.monotonic() + self.allow(seconds)
