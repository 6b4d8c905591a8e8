"""Follow values through one step's code, from the variables that it reads to what it prints."""

import ast
import builtins
from collections.abc import Collection, Iterable, Mapping

from .aggregates import ATTRIBUTES, TAKES_FUNCTIONS, Origin, may_sum_up

SHOWING = ("print", "display")
CHANGES_ITS_OWNER = frozenset(
    """append appendleft extend insert add update setdefault put fill fillna replace rename
    fit partial_fit fit_transform fit_predict set_params""".split()  # noqa: SIM905
)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)

Site = tuple[str, int, int, int | None, int | None]


def site(kind: str, node: ast.expr) -> Site:
    return kind, node.lineno, node.col_offset, node.end_lineno, node.end_col_offset


def called_name(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


class Flow:
    """Updates `origins`, and finds those of what is `shown`. `verdicts` are from the step's run."""

    def __init__(
        self, origins: dict[str, Origin], verdicts: Mapping[Site, Origin], modules: Collection[str]
    ) -> None:
        self.origins, self._verdicts, self._modules = origins, verdicts, modules
        self.shown: dict[Site, Origin] = {}
        self._condition = Origin.SUMMARY  # of the tests that lead to the present statement
        self._is_lazy = False  # whether the present expression may run after this step
        self._pinned: set[str] = set()  # names that a function may change at any time

    def follow(self, tree: ast.Module, has_finished: bool) -> None:
        for statement in tree.body:
            self._statement(statement, is_sure=has_finished)
        if tree.body and isinstance(last := tree.body[-1], ast.Expr):
            self.shown[site("last", last.value)] = self._value(last.value)

    def _statement(self, node: ast.AST, is_sure: bool = False) -> None:
        """Only an assignment that surely ran can clear a name."""
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign) and node.value:
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            for target, origin in [pair for t in targets for pair in self._paired(t, node.value)]:
                self._bind(target, origin, is_sure and not isinstance(node, ast.AugAssign))
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                self._set((alias.asname or alias.name).partition(".")[0], Origin.SUMMARY, is_sure)
        elif isinstance(node, DEFINITIONS):
            self._set(node.name, self._function(node), is_sure)
        elif isinstance(node, ast.expr):
            self._value(node)
        elif hasattr(node, "body") or hasattr(node, "cases"):
            before = None
            while before != self.origins:  # a later pass of a loop reads what an earlier one set
                before = dict(self.origins)
                self._block(node)
        else:
            self._values(ast.iter_child_nodes(node))

    def _block(self, node: ast.AST) -> None:
        outer = self._condition
        if isinstance(node, ast.For):
            self._loop(node.target, node.iter)
        elif isinstance(node, ast.If | ast.While):
            self._condition = max(outer, self._value(node.test))
        elif isinstance(node, ast.With):
            for item in node.items:
                self._bind(item.optional_vars, self._value(item.context_expr))
        elif isinstance(node, ast.ExceptHandler):
            self._set(node.name or "", Origin.ROWS)
        elif not isinstance(node, ast.Try):
            self._condition = Origin.ROWS
            for inner in ast.walk(node):  # a match binds names in ways of its own
                self._set(getattr(inner, "name", None) or "", Origin.ROWS)
        for part in ("body", "handlers", "orelse", "finalbody", "cases"):
            for statement in getattr(node, part, ()):
                self._statement(statement)
        self._condition = outer

    def _loop(self, target: ast.expr, iterable: ast.expr) -> None:
        if isinstance(iterable, ast.List | ast.Tuple):
            for pair in [pair for item in iterable.elts for pair in self._paired(target, item)]:
                self._bind(*pair)
            return
        origin = self._value(iterable)
        first, *rest = target.elts if isinstance(target, ast.Tuple) else [target]
        self._bind(first, min(origin, self._verdict("pair" if rest else "item", iterable)))
        for other in rest:
            self._bind(other, origin)

    def _paired(self, target: ast.expr, value: ast.expr) -> list[tuple[ast.expr, Origin]]:
        """A written tuple's parts keep their own origins, as a label does beside its rows."""
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            parts = [*target.elts, *value.elts]
            if not any(isinstance(part, ast.Starred) for part in parts):
                pairs = zip(target.elts, value.elts, strict=False)
                return [pair for each in pairs for pair in self._paired(*each)]
        origin = self._value(value)
        # Under a name, a lambda could reach `agg` unread.
        return [(target, Origin.ROWS if _holds_lambda(value) else origin)]

    def _bind(self, target: ast.AST | None, origin: Origin, is_sure: bool = False) -> None:
        if isinstance(target, ast.Name):
            self._set(target.id, origin, is_sure)
        elif isinstance(target, ast.Subscript | ast.Attribute):
            self._change(target, max(origin, self._values(ast.iter_child_nodes(target))))
        elif target is not None:
            for part in ast.iter_child_nodes(target):
                self._bind(part, origin, is_sure)

    def _change(self, owner: ast.AST, origin: Origin) -> None:
        if (name := _root(owner)) not in self._modules:
            self._set(name, origin)

    def _set(self, name: str, origin: Origin, is_sure: bool = False) -> None:
        kept = Origin.SUMMARY if is_sure else self.origins.get(name, Origin.SUMMARY)
        self.origins[name] = max(origin, kept, self._condition)

    def _values(self, nodes: Iterable[ast.AST]) -> Origin:
        return max((self._value(node) for node in nodes), default=Origin.SUMMARY)

    def _value(self, node: ast.AST) -> Origin:
        if isinstance(node, ast.Name):
            unknown = Origin.SUMMARY if hasattr(builtins, node.id) else Origin.ROWS
            return Origin.ROWS if node.id in self._pinned else self.origins.get(node.id, unknown)
        if isinstance(node, ast.Call):
            return self._call(node)
        if isinstance(node, ast.Attribute) and node.attr in ATTRIBUTES:
            return min(self._value(node.value), self._verdict("attribute", node))
        if isinstance(node, ast.NamedExpr):
            self._bind(node.target, origin := self._value(node.value))
            return origin
        if isinstance(node, ast.Lambda):
            return self._function(node)
        if isinstance(node, COMPREHENSIONS):
            return self._comprehension(node)
        return self._values(ast.iter_child_nodes(node))

    def _call(self, node: ast.Call) -> Origin:
        name, arguments = called_name(node), [*node.args, *node.keywords]
        given = self._values(arguments)
        owner = self._value(getattr(node.func, "value", node.func))
        if name in SHOWING and isinstance(node.func, ast.Name):
            self.shown[site("shown", node)] = max(given, self._condition)
            return Origin.SUMMARY
        if name in CHANGES_ITS_OWNER:
            self._change(node.func, given)
        elif isinstance(node.func, ast.Name) and owner > Origin.SUMMARY:
            for argument in node.args:  # a function that can reach rows may put them anywhere
                self._change(argument, owner)
        if not may_sum_up(name):
            return max(owner, given)
        verdict = self._verdict("call", node)
        if name in TAKES_FUNCTIONS:
            verdict = max(verdict, self._of_functions(arguments))
        return min(max(owner, given), verdict)

    def _of_functions(self, arguments: Iterable[ast.AST]) -> Origin:
        """What the functions that are handed to `agg` give, for a group's rows."""
        found = Origin.SUMMARY
        for node in arguments:
            if isinstance(node, ast.Lambda):
                outer = dict(self.origins)
                self.origins.update(dict.fromkeys(_parameters(node), Origin.ROWS))
                found = max(found, self._value(node.body))
                self._restore(outer, _parameters(node))
            elif isinstance(node, ast.Name):
                found = max(found, self._value(node))
            else:
                found = max(found, self._of_functions(ast.iter_child_nodes(node)))
        return found

    def _function(self, node: ast.AST) -> Origin:
        """What a function can tell beyond its arguments: all that it names or changes."""
        inner = list(ast.walk(node))
        names = [each for each in inner if isinstance(each, ast.Name)]
        own = _parameters(node) | {each.id for each in names if isinstance(each.ctx, ast.Store)}
        changed = {_root(each) for each in inner if _changes_its_owner(each)}
        self._pinned |= changed - own - set(self._modules)
        self._pinned |= {n for each in inner if isinstance(each, ast.Global) for n in each.names}
        read = [each for each in names if each.id not in own and each.id not in self._modules]
        if isinstance(node, ast.Lambda):
            return self._values(read)
        # It may be called when its variables hold something else.
        is_pure = all(hasattr(builtins, each.id) for each in read)
        return Origin.SUMMARY if is_pure and not changed & _parameters(node) else Origin.ROWS

    def _comprehension(
        self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
    ) -> Origin:
        outer, was_lazy = dict(self.origins), self._is_lazy
        self._is_lazy |= isinstance(node, ast.GeneratorExp)
        targets = (each for loop in node.generators for each in ast.walk(loop.target))
        own = {each.id for each in targets if isinstance(each, ast.Name)}
        for name in own:
            self.origins[name] = self._value(ast.Name(name)) if name in outer else Origin.SUMMARY
        found = Origin.SUMMARY
        for loop in node.generators:
            self._loop(loop.target, loop.iter)
            found = max(found, self._values(loop.ifs))
        parts = (each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr))
        found = max(found, self._values(parts))
        self._restore(outer, own)
        self._is_lazy = was_lazy
        return found

    def _restore(self, outer: Mapping[str, Origin], names: Iterable[str]) -> None:
        for name in names:
            del self.origins[name]
            self.origins |= {name: outer[name]} if name in outer else {}

    def _verdict(self, kind: str, node: ast.expr) -> Origin:
        """Code that never ran has made no value, unless it may run later."""
        never_ran = Origin.ROWS if self._is_lazy else Origin.SUMMARY
        return self._verdicts.get(site(kind, node), never_ran)


def _parameters(function: ast.AST) -> set[str]:
    return {each.arg for each in ast.walk(function) if isinstance(each, ast.arg)}


def _holds_lambda(node: ast.AST) -> bool:
    parts = () if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
    return isinstance(node, ast.Lambda) or any(map(_holds_lambda, parts))


def _changes_its_owner(node: ast.AST) -> bool:
    if isinstance(node, ast.Subscript | ast.Attribute):
        return not isinstance(node.ctx, ast.Load)
    return isinstance(node, ast.Call) and called_name(node) in CHANGES_ITS_OWNER


def _root(node: ast.AST) -> str:
    while isinstance(node, ast.Subscript | ast.Attribute | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""
