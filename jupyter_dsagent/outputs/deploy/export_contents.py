"""What a fitted model depends on, found by watching it being pickled."""

import ast
import dis
import functools
import importlib.metadata
import importlib.util
import io
import sys
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import cloudpickle

from ...plans.own_modules import imports_in
from ...runtime.model import Model

PACKAGE = __name__.partition(".")[0]


class _Watcher(cloudpickle.Pickler):
    """Notes the modules that a value refers to."""

    def __init__(self, value: object) -> None:
        super().__init__(io.BytesIO())
        self.modules: set[str] = set()
        self.dump(value)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.ModuleType):
            self.modules.add(value.__name__)
        elif isinstance(value, types.CodeType):
            self.modules.update(_imported_by_code(value))
        elif isinstance(value, type | types.FunctionType | types.BuiltinFunctionType):
            self.modules.add(value.__module__ or "builtins")
        return super().reducer_override(value)


def dependencies(model: Model, runtime: Path) -> tuple[list[str], list[Path]]:
    """Return pins for the libraries that a model and `runtime` need, and the user's own modules."""
    sources: list[str | bytes] = [cell.source for path in model.paths for cell in path]
    sources += [file.read_bytes() for file in runtime.rglob("*.py")]
    modules = _Watcher((model.paths, [member[0][0] for member in model.members_])).modules
    waiting = {*modules, *(name for source in sources for name in _imported_by_source(source))}
    installed = _installed(_install_records())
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


def _install_records() -> frozenset[str]:
    """The .dist-info and .egg-info folders in reach, whose names hold each package's version."""
    return frozenset(str(record) for entry in sys.path for record in Path(entry).glob("*-info"))


@functools.lru_cache(maxsize=1)
def _installed(records: frozenset[str]) -> Mapping[str, list[str]]:
    """This reads every package's list of files, so it is done again only after an install."""
    return importlib.metadata.packages_distributions()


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


@functools.lru_cache(maxsize=1024)
def _imported_by_source(source: str | bytes) -> frozenset[str]:
    return frozenset(imports_in(ast.parse(source)))


def _imported_by_code(code: types.CodeType) -> Iterator[str]:
    return (step.argval for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME")
