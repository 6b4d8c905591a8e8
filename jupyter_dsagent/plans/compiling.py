"""Bind plans to the kernel's names, and derive the keys under which results are kept."""

import builtins
import functools
import symtable
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..runtime.cells import Cell
from ..runtime.errors import DSAgentError, suggest
from .fingerprint import digest, fingerprint, is_from_notebook, library_version
from .literals import best_parameters, has_best, is_inert
from .own_modules import imports_in, source_hash
from .plan import Plan, PlanPath, split_label

# Raise this when a change to fitting makes stored results or fitted models wrong.
FITTING_VERSION = 1
ALWAYS_IMPORTED = {"np": np, "pd": pd}
ALWAYS_USED = ("numpy", "pandas", "scipy", "sklearn")


@dataclass(frozen=True)
class CompiledPath:
    """A path ready to be fitted. `keys[i]` covers the table and the cells up to the i-th."""

    path: PlanPath
    plans: tuple[Plan, ...]
    cells: tuple[Cell, ...]
    keys: tuple[str, ...]

    @property
    def key(self) -> str:
        return self.keys[-1]

    @property
    def awaits_tuning(self) -> bool:
        """Whether it ends in a tune plan whose `best` is still to be found."""
        return self.plans[-1].stage == "tune" and not has_best(self.plans[-1])


class Compiler:
    """Compiles against the kernel as it is now. Make a new one when the kernel may have changed."""

    def __init__(self, table_key: str, namespace: Mapping[str, Any]) -> None:
        versions = [library_version(module) for module in ALWAYS_USED]
        self._root = digest(FITTING_VERSION, sys.version_info[:2], versions, table_key)
        self._namespace = namespace
        self._bound: dict[tuple[Plan, int], tuple[Cell, str]] = {}

    def compile(self, path: PlanPath, plans: Mapping[str, Plan]) -> CompiledPath:
        cells, keys = [], [self._root]
        for name, choice in map(split_label, path.labels):
            if name not in plans:
                raise DSAgentError(f"There is no plan {name!r}. {suggest(name, plans)}")
            cell, meaning = self._bind(plans[name], choice)
            cells.append(cell)
            keys.append(digest(keys[-1], meaning))
        used = tuple(plans[name] for name in path.names)
        return CompiledPath(path, used, tuple(cells), tuple(keys[1:] or keys))

    def _bind(self, plan: Plan, choice: int) -> tuple[Cell, str]:
        if (plan, choice) not in self._bound:
            names = kernel_names(plan, self._namespace)
            parameters = best_parameters(plan) if plan.stage == "tune" and is_inert(plan) else None
            if parameters is not None and choice <= len(parameters):
                # So a trial's result serves the cell that it ends up in.
                meaning = digest(sorted(parameters[choice - 1].items()))
            else:
                meaning = digest(_code(plan), choice, fingerprint(names), _versions(plan))
            cell = Cell(plan.name, plan.source, names, choice)
            self._bound[plan, choice] = cell, digest(plan.stage, meaning)
        return self._bound[plan, choice]


def kernel_names(plan: Plan, namespace: Mapping[str, Any]) -> dict[str, Any]:
    """Return the kernel's values that a plan uses without defining them."""
    names = {name: namespace[name] for name in free_names(plan.source) if name in namespace}
    return {
        name: value
        for name, value in names.items()
        if not (name in ALWAYS_IMPORTED and value is ALWAYS_IMPORTED[name])
        # A stray `max = 5` in the notebook must not break the plans that call max().
        and (not hasattr(builtins, name) or is_from_notebook(value))
    }


@functools.lru_cache(maxsize=1024)
def free_names(source: str) -> tuple[str, ...]:
    try:
        module = symtable.symtable(source, "<plan>", "exec")
    except (SyntaxError, ValueError):
        return ()
    defined = {s.get_name() for s in module.get_symbols() if s.is_assigned() or s.is_imported()}
    return tuple(sorted(set(_globals_read(module)) - defined - {"__name__"}))


def imported_modules(plan: Plan) -> set[str]:
    """Return the top-level modules that a plan imports."""
    return imports_in(plan.tree)


def _globals_read(table: symtable.SymbolTable) -> Iterator[str]:
    yield from (s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced())
    for child in table.get_children():
        yield from _globals_read(child)


def _code(plan: Plan) -> str:
    return plan.source if plan.tree is None else digest(list(plan.code))


def _versions(plan: Plan) -> list[str]:
    return [library_version(name) + source_hash(name) for name in sorted(imported_modules(plan))]
