"""Load the numerical libraries without waiting for the garbage collector."""

import gc
import importlib
from types import ModuleType


def import_uncollected(name: str, package: str | None = None) -> ModuleType:
    """What an import makes stays for good, so searching it for garbage only takes time."""
    if not gc.isenabled():
        return importlib.import_module(name, package)
    gc.disable()
    try:
        return importlib.import_module(name, package)
    finally:
        gc.enable()
