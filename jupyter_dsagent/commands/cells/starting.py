"""The seconds before a kernel's first search, in which its libraries load."""

import threading
from contextlib import suppress

from ...runtime.importing import import_uncollected
from ...settings import Options

# Windows delivers an interrupt only between waits.
LONGEST_WAIT = 0.2


def start_workers(options: Options) -> None:
    """Let the workers load their libraries while this process loads its own."""
    if options.cluster is None:
        from ...workers.local import local_executor

        local_executor(options.jobs, options.memory)


def load_libraries() -> None:
    """Import on a thread, since an interrupted import breaks its library until a restart."""
    thread = threading.Thread(target=_import, name="dsagent-import", daemon=True)
    thread.start()
    while thread.is_alive():
        thread.join(LONGEST_WAIT)


def _import() -> None:
    with suppress(ImportError):  # the caller's own import meets it again, and raises
        import_uncollected("...api", __package__)
