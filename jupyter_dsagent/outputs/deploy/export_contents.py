"""What a fitted model depends on and what it holds, found by watching it being pickled."""

import ast
import dis
import importlib.metadata
import importlib.util
import io
import sys
import types
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import cloudpickle
import pandas as pd

from ...runtime.model import Model

PACKAGE = __name__.partition(".")[0]
# Where scikit-learn's neighbours, support vector and kernel models keep their rows.
ROW_ATTRIBUTES = {"_fit_X", "support_vectors_", "X_fit_", "X_train_"}


class _Watcher(cloudpickle.Pickler):
    """Notes the modules that a value refers to, and the tables inside it."""

    def __init__(self, value: object) -> None:
        super().__init__(io.BytesIO())
        self.modules: set[str] = set()
        self.lengths: set[int] = set()
        self.keeps_rows = False
        self.dump(value)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.ModuleType):
            self.modules.add(value.__name__)
        elif isinstance(value, types.CodeType):
            self.modules.update(_imported_by_code(value))
        elif isinstance(value, type | types.FunctionType | types.BuiltinFunctionType):
            self.modules.add(value.__module__ or "builtins")
        elif isinstance(value, pd.DataFrame | pd.Series) or getattr(value, "ndim", None) == 2:
            self.lengths.add(value.shape[0])
        elif ROW_ATTRIBUTES & getattr(value, "__dict__", {}).keys():
            self.keeps_rows = True
        return super().reducer_override(value)


def plans_with_rows(model: Model, training_sizes: Collection[int]) -> list[str]:
    """Name the plans whose fitted form holds training rows."""
    found = set()
    for member in model.members_:
        fitted = member[0][0]
        parts: list[Any] = [*fitted.steps, fitted.model]
        for part in parts:
            watcher = _Watcher(part)
            if watcher.keeps_rows or not watcher.lengths.isdisjoint(training_sizes):
                found.add(part.name)
    return sorted(found)


def dependencies(model: Model, runtime: Path) -> tuple[list[str], list[Path]]:
    """Return pins for the libraries that a model and `runtime` need, and the user's own modules."""
    sources: list[str | bytes] = [cell.source for path in model.paths for cell in path]
    sources += [file.read_bytes() for file in runtime.rglob("*.py")]
    modules = _Watcher((model.paths, [member[0][0] for member in model.members_])).modules
    waiting = {*modules, *(name for source in sources for name in _imported_by_source(source))}
    installed = importlib.metadata.packages_distributions()
    seen = {PACKAGE, "__main__", "__plan__", *sys.stdlib_module_names}
    libraries, own = set(), []
    while waiting := {name.partition(".")[0] for name in waiting} - seen:
        seen.add(module := waiting.pop())
        if module in installed and not _is_editable(installed[module][0]):
            libraries.update(installed[module])
        elif location := _location(module):
            own.append(location)
            for file in location.rglob("*.py") if location.is_dir() else [location]:
                waiting.update(_imported_by_source(file.read_bytes()))
    pins = [f"{name}=={importlib.metadata.version(name)}" for name in libraries]
    return sorted(pins, key=str.casefold), sorted(own)


def _is_editable(distribution: str) -> bool:
    """An editable install is the user's own code, which no index would deliver."""
    origin = importlib.metadata.distribution(distribution).read_text("direct_url.json") or ""
    return '"editable"' in origin


def _location(module: str) -> Path | None:
    try:
        spec = importlib.util.find_spec(module)
    except ValueError:  # made in memory, and so pickled by value
        return None
    if spec is not None and spec.submodule_search_locations:
        return Path(next(iter(spec.submodule_search_locations)))
    return Path(spec.origin) if spec and spec.origin and spec.origin.endswith(".py") else None


def _imported_by_source(source: str | bytes) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module


def _imported_by_code(code: types.CodeType) -> Iterator[str]:
    return (step.argval for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME")
