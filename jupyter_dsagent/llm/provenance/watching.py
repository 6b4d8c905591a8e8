"""Run analysis code, and keep each thing that it prints with where that came from."""

import ast
import io
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from .aggregates import ATTRIBUTES, Origin, may_sum_up, of_attribute, of_call, of_keys
from .flow import SHOWING, Flow, Site, called_name, site

FILENAME = "<analysis>"
DRAWINGS = ("matplotlib", "seaborn", "plotly")


@dataclass(frozen=True)
class Printed:
    line: int
    text: str
    origin: Origin


class Watcher:
    """Runs steps one after another in `scope`. Its variables hold rows, but for those `known`."""

    def __init__(self, scope: dict[str, Any], known: Mapping[str, Origin] | None = None) -> None:
        self.scope, self.origins = scope, dict(known or {})
        self.printed: list[Printed] = []  # by the last step
        self._steps = 0

    def run(self, source: str) -> object:
        """Run one step as a cell would, and return the value of its last line, to be shown."""
        self._steps += 1
        hooks, name, has_finished = _Hooks(), f"__step{self._steps}__", False
        self._name_origins()
        self.scope[name] = hooks
        try:
            exec(compile(_Hooking(name).step(source), FILENAME, "exec"), self.scope)
            has_finished = True
        finally:
            modules = {n for n, value in self.scope.items() if isinstance(value, ModuleType)}
            flow = Flow(self.origins, hooks.verdicts, modules)
            flow.follow(ast.parse(source), has_finished)
            self.printed = [
                Printed(place[1], text, flow.shown.get(place, Origin.ROWS))
                for place, text in hooks.texts
            ]
        return hooks.result

    def _name_origins(self) -> None:
        for name, value in self.scope.items():
            is_library = isinstance(value, ModuleType)
            self.origins.setdefault(name, Origin.SUMMARY if is_library else Origin.ROWS)


class _Hooks:
    """What the rewritten code calls. Each hook gives what the plain code would have."""

    def __init__(self) -> None:
        self.verdicts: dict[Site, Origin] = {}
        self.texts: list[tuple[Site, str]] = []
        self.result: object = None

    def method(self, place: Site, owner: Any, name: str) -> Callable[..., Any]:
        plain = isinstance(owner, ModuleType)
        return partial(self._call, place, getattr(owner, name), name, None if plain else owner)

    def function(self, place: Site, function: Any, name: str) -> Callable[..., Any]:
        is_own = getattr(getattr(function, "__code__", None), "co_filename", "").startswith("<")
        return partial(self._call, place, function, "" if is_own else name, None)

    def attribute(self, place: Site, owner: Any, name: str) -> Any:
        self._judge(place, of_attribute, owner, name)
        return getattr(owner, name)

    def loop(self, place: Site, iterable: Iterable[Any]) -> Iterable[Any]:
        self._judge(place, of_keys, iterable, place[0] == "pair")
        return iterable

    def shown(self, place: Site, show: Callable[..., Any]) -> Callable[..., Any]:
        def keep(*values: Any, **keywords: Any) -> Any:
            if show is print:
                text = io.StringIO()
                print(*values, sep=keywords.get("sep"), end=keywords.get("end"), file=text)
                self.texts.append((place, text.getvalue()))
            else:
                self._keep(place, values)
            return show(*values, **keywords)

        return keep

    def last(self, place: Site, value: object) -> None:
        self.result = value
        self._keep(place, [value])

    def _keep(self, place: Site, values: Iterable[object]) -> None:
        self.texts += [(place, f"{v!r}\n") for v in values if not (v is None or _is_drawing(v))]

    def _call(
        self, place: Site, function: Any, name: str, owner: Any, /, *arguments: Any, **keywords: Any
    ) -> Any:
        result = function(*arguments, **keywords)
        self._judge(place, of_call, name, owner, arguments, keywords, result)
        return result

    def _judge(self, place: Site, judge: Callable[..., Origin], *facts: Any) -> None:
        try:
            verdict = judge(*facts)
        except Exception:  # noqa: BLE001 - a use that we cannot judge is withheld, and said to be
            verdict = Origin.ROWS
        self.verdicts[place] = max(verdict, self.verdicts.get(place, verdict))


class _Hooking(ast.NodeTransformer):
    def __init__(self, hooks: str) -> None:
        self._hooks = hooks

    def step(self, source: str) -> ast.Module:
        tree = ast.parse(source, FILENAME)
        last = tree.body[-1] if tree.body else None
        place = site("last", last.value) if isinstance(last, ast.Expr) else None
        self.visit(tree)
        if isinstance(last, ast.Expr) and place:
            last.value = self._hook("last", place, last.value)
        return ast.fix_missing_locations(tree)

    def visit_Call(self, node: ast.Call) -> ast.Call:
        name, function = called_name(node), node.func
        node.args, node.keywords = (list(map(self.visit, n)) for n in (node.args, node.keywords))
        if isinstance(function, ast.Attribute):
            function.value = self.visit(function.value)
            if may_sum_up(name):
                node.func = self._hook("method", site("call", node), function.value, name)
        elif name in SHOWING:
            node.func = self._hook("shown", site("shown", node), function)
        elif may_sum_up(name):
            node.func = self._hook("function", site("call", node), function, name)
        else:
            node.func = self.visit(function)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        self.generic_visit(node)
        if node.attr not in ATTRIBUTES or not isinstance(node.ctx, ast.Load):
            return node
        hook = self._hook("attribute", site("attribute", node), node.value, node.attr)
        return ast.copy_location(hook, node)

    def visit_For(self, node: ast.For | ast.comprehension) -> ast.AST:
        is_pair = isinstance(node.target, ast.Tuple) and len(node.target.elts) > 1
        place = site("pair" if is_pair else "item", node.iter)
        self.generic_visit(node)
        node.iter = self._hook("loop", place, node.iter)
        return node

    visit_comprehension = visit_For

    def _hook(self, hook: str, place: Site, value: ast.expr, *names: str) -> ast.Call:
        function = ast.Attribute(ast.Name(self._hooks, ast.Load()), hook, ast.Load())
        literal = ast.Tuple([ast.Constant(part) for part in place], ast.Load())
        call = ast.Call(function, [literal, value, *map(ast.Constant, names)], [])
        return ast.copy_location(call, value)


def _is_drawing(value: Any) -> bool:
    """Plotting functions return their axes, alone or in a list, a tuple or an array."""
    parts = value.flat[:1] if isinstance(value, np.ndarray) else value
    if isinstance(value, list | tuple | np.ndarray):
        return any(map(_is_drawing, parts[-1:]))
    return type(value).__module__.partition(".")[0] in DRAWINGS
