"""A worker takes seconds to start, so a new process that needs no second one sees a single core."""

import os


def on_one_core():
    return os.environ | {"LOKY_MAX_CPU_COUNT": "1"}
