"""What this machine, or the container on it, lets workers use."""

import contextlib
import os
import re
from pathlib import Path

import psutil

GIB = 2**30
CGROUP_LIMITS = (
    Path("/sys/fs/cgroup/memory.max"),
    Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
)
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "POLARS_MAX_THREADS",
    # LightGBM and `n_jobs=-1` count cores through joblib.
    "LOKY_MAX_CPU_COUNT",
)
SECRET_NAME = re.compile(
    r"^(AZURE_)?OPENAI_|(KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIAL)S?(_|$)", re.IGNORECASE
)


def worker_environment() -> dict[str, str]:
    """Return our environment without its secrets, set for one thread and repeatable results."""
    kept = {name: value for name, value in os.environ.items() if not SECRET_NAME.search(name)}
    return (
        kept | dict.fromkeys(THREAD_VARIABLES, "1") | {"PYTHONHASHSEED": "0", "MPLBACKEND": "agg"}
    )


def usable_memory() -> int:
    """Return the bytes that all workers together may fill, leaving room for everything else."""
    free = psutil.virtual_memory().available
    for file in CGROUP_LIMITS:
        # The file is absent outside a container, and reads "max" where there is no limit.
        with contextlib.suppress(OSError, ValueError):
            free = min(free, int(file.read_text()) - psutil.Process().memory_info().rss)
    return max(int(0.8 * free), GIB // 2)


def default_slots() -> int:
    """Return one worker per usable core, but no more than one per GiB of memory."""
    from joblib import cpu_count

    return max(1, min(cpu_count(), usable_memory() // GIB))


def private_memory(process: psutil.Process) -> int:
    """Return a process's resident bytes, less mapped files where the system tells them apart."""
    try:
        memory = process.memory_info()
    except psutil.Error:
        return 0
    return memory.rss - getattr(memory, "shared", 0)


class MemoryBudget:
    """A limit for each worker and one for their sum, which falls on the largest."""

    def __init__(self, slots: int, limit_gib: float | None) -> None:
        self._together = usable_memory()
        self._each = self._together / min(slots, 2) if limit_gib is None else limit_gib * GIB
        self._used = [0] * slots

    def excess(self, slot: int, used: int) -> str | None:
        """Note what a worker uses now. If that is too much, say why."""
        self._used[slot] = used
        if used > self._each:
            return f"passed the memory limit of {self._each / GIB:.3g} GiB"
        if sum(self._used) > self._together and used == max(self._used):
            return f"was the largest job when the {self._together / GIB:.3g} GiB of memory ran out"
        return None
