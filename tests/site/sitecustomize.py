"""Python runs this first in each of the hundreds of processes that the tests start.

They are short-lived and mostly load libraries, in which the collector finds little to free.
"""

import atexit
import gc

gc.set_threshold(100_000)
atexit.register(gc.freeze)
