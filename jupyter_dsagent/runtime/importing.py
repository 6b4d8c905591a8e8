"""Load the numerical libraries without waiting for the garbage collector."""

import gc
import importlib
from types import ModuleType


def import_uncollected(name: str, package: str | None = None) -> ModuleType:
    """What an import makes stays for good, so searching it for garbage only takes time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        return importlib.import_module(name, package)
    finally:
        if was_enabled:
            gc.enable()
