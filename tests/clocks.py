"""A search whose decisions do not depend on the machine's speed."""

import math

from jupyter_dsagent.api import start
from jupyter_dsagent.run.clock import Clock
from jupyter_dsagent.settings import Options


class SetClock(Clock):
    """Moves only when a test moves it, and lets every job take as long as it needs."""

    time = 0.0

    def now(self):
        return self.time

    def allow(self, seconds):
        return math.inf


def solve_unhurried(frame, target, **options):
    run, _ = start(frame, (target,), "", Options.of(**options), clock=SetClock())
    return run.next()
