"""Which variables a cell's text would change."""

import ast
from collections.abc import Collection, Iterable, Iterator

from .guard import bound_names


def changed_variables(
    source: str, names: Collection[str], earlier: Iterable[str] = ()
) -> list[str]:
    """Which of `names` the source rebinds, or visibly changes in place, under any name.

    `earlier` are the cells before it, which may have given them other names.
    """
    aliases: dict[str, set[str]] = {}
    for cell in earlier:
        _changed_in_place(cell, aliases)
    return sorted((bound_names(source) | _changed_in_place(source, aliases)).intersection(names))


def _changed_in_place(source: str, aliases: dict[str, set[str]]) -> set[str]:
    changed: set[str] = set()
    for statement in ast.parse(source).body:
        for node in ast.walk(statement):
            for name, same in _same_objects(node):
                known = {other for each in same for other in (each, *aliases.get(each, ()))}
                aliases[name] = known | (set() if node is statement else aliases.get(name, set()))
        for name in map(_changed_by, ast.walk(statement)):
            changed |= {name, *aliases.get(name, ())}
    return changed


def _changed_by(node: ast.AST) -> str:
    if isinstance(node, ast.Subscript | ast.Attribute) and not isinstance(node.ctx, ast.Load):
        return _root(node)
    if isinstance(node, ast.AugAssign):
        return _root(node.target)
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        in_place = any(keyword.arg == "inplace" for keyword in node.keywords)
        if in_place or node.func.attr in ("pop", "insert", "update", "fit", "set_params"):
            return _root(node.func)
    return ""


def _same_objects(node: ast.AST) -> Iterator[tuple[str, set[str]]]:
    """Each name that a node binds, with the names whose very objects it may get."""
    if isinstance(node, ast.Assign):
        pairs = [(target, node.value) for target in node.targets]
    elif isinstance(node, ast.AnnAssign | ast.NamedExpr) and node.value:
        pairs = [(node.target, node.value)]
    elif isinstance(node, ast.For) and isinstance(node.iter, ast.Tuple | ast.List):
        pairs = [(node.target, node.iter)]
    else:
        return
    for target, value in pairs:
        if (
            isinstance(target, ast.Tuple)
            and isinstance(value, ast.Tuple)
            and not hasattr(node, "iter")
        ):
            parts = list(zip(target.elts, value.elts, strict=False))
        else:
            parts = [(each, value) for each in getattr(target, "elts", [target])]
        yield from ((a.id, _bare_names(b)) for a, b in parts if isinstance(a, ast.Name))


def _bare_names(node: ast.expr) -> set[str]:
    if isinstance(node, ast.Name):
        return {node.id}
    parts = [node.body, node.orelse] if isinstance(node, ast.IfExp) else getattr(node, "elts", [])
    return {name for part in parts for name in _bare_names(part)}


def _root(node: ast.expr) -> str:
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
