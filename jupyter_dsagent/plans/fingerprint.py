"""Hashes of kernel values that stay the same across restarts and change with their meaning."""

import dis
import functools
import hashlib
import pickle
import sys
import types
from collections.abc import Iterator
from importlib import metadata
from typing import Any

import joblib
import pandas as pd

from .own_modules import source_hash

DISTRIBUTIONS = {"sklearn": ("scikit-learn",), "xgboost": ("xgboost", "xgboost-cpu")}
CLASS_BOOKKEEPING = {"__dict__", "__weakref__", "__firstlineno__", "__slotnames__", "_abc_impl"}


def digest(*parts: object) -> str:
    """Hash values whose `repr` says all about them."""
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:24]


@functools.cache
def library_version(module: str) -> str:
    for distribution in DISTRIBUTIONS.get(module, (module,)):
        for found in metadata.distributions(name=distribution):
            return found.version
    return ""


def fingerprint(value: Any) -> str:
    """Hash a value, following the notebook's functions into all that they use.

    A pickle would not do: it holds the cell's temporary file name, which a restart changes.
    """
    return digest(_describe(value, frozenset()))


def globals_used(function: types.FunctionType) -> dict[str, Any]:
    names = sorted(set(_global_names(function.__code__)) & function.__globals__.keys())
    return {name: function.__globals__[name] for name in names}


def is_from_notebook(value: Any) -> bool:
    """Tell a function or class that a cell defined from one that a worker can import."""
    if not isinstance(value, types.FunctionType | type):
        return False
    module = sys.modules.get(value.__module__)
    return module is None or value.__module__ == "__main__" or "<" in value.__qualname__


def _describe(value: Any, enclosing: frozenset[int]) -> object:
    if id(value) in enclosing:
        return "recursion"
    parts = _parts(value)
    if parts is None:
        own = source_hash(_module_of(value))
        return (_leaf(value), own) if own else _leaf(value)
    inside = enclosing | {id(value)}
    return type(value).__name__, [_describe(part, inside) for part in parts]


def _module_of(value: Any) -> str:
    if isinstance(value, types.ModuleType):
        return value.__name__
    return (value if isinstance(value, types.FunctionType | type) else type(value)).__module__ or ""


def _parts(value: Any) -> list[Any] | None:
    """Return what a value is made of, or None if it is hashed whole."""
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, dict):
        return list(value.items())
    if isinstance(value, set | frozenset):
        return sorted(map(fingerprint, value))
    if is_from_notebook(value) and isinstance(value, type):
        members = {k: v for k, v in vars(value).items() if k not in CLASS_BOOKKEEPING}
        return [value.__bases__, members]
    if isinstance(value, types.FunctionType) and is_from_notebook(value):
        closure = [cell.cell_contents for cell in value.__closure__ or ()]
        defaults = value.__defaults__, value.__kwdefaults__
        return [value.__code__, defaults, closure, globals_used(value)]
    return _wrapped_parts(value)


def _wrapped_parts(value: Any) -> list[Any] | None:
    if isinstance(value, types.CodeType):
        return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, types.MethodType):
        return [value.__func__, value.__self__]
    if not isinstance(value, type) and hasattr(value, "__wrapped__"):
        return [value.__wrapped__]
    is_estimator = hasattr(value, "get_params") and not isinstance(value, type)
    if is_estimator or is_from_notebook(type(value)):
        return [type(value), getattr(value, "__dict__", None) or repr(value)]
    return None


def _leaf(value: Any) -> object:
    if value is None or isinstance(value, str | bytes | int | float):
        return value
    if isinstance(value, types.ModuleType):
        return value.__name__, library_version(value.__name__.partition(".")[0])
    if isinstance(value, types.FunctionType):
        # Imported, but perhaps from a file of the user's own that has no version.
        return value.__module__, value.__qualname__, fingerprint(value.__code__)
    if isinstance(value, pd.DataFrame):
        # Its pickle also holds the layout of its blocks, which merely using it can change.
        columns = [joblib.hash(column.to_numpy()) for _, column in value.items()]
        return list(value.columns), joblib.hash(value.index.to_numpy()), columns
    try:
        return joblib.hash(value)
    except (pickle.PicklingError, TypeError):
        # Sending it to a worker is what reports it, if that fails too.
        return type(value).__qualname__, id(value)


def _global_names(code: types.CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield instruction.argval
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _global_names(constant)
