"""The two things that measuring writes into a cell: a round count, and a search's `best`."""

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from .plan import Plan

ROUNDS = "n_estimators"
LINE_WIDTH = 88


def with_rounds(plan: Plan, rounds: int) -> Plan:
    """Return a model plan, or a tune plan with one parameter set, fitted for so many rounds."""
    if plan.stage == "tune":
        [parameters] = best_parameters(plan) or [{}]
        return with_best(plan, [{**parameters, ROUNDS: rounds}])
    counts = [
        node.value
        for node in (ast.walk(plan.tree) if plan.tree else ())
        if isinstance(node, ast.keyword) and node.arg == ROUNDS
    ]
    if len(counts) != 1:
        raise ValueError(f"A round search needs one `{ROUNDS}=` in {plan.name}.")
    return replace(plan, source=_replaced(plan.source, counts[0], str(rounds)))


def has_best(plan: Plan) -> bool:
    return _best(plan) is not None


def best_parameters(plan: Plan) -> list[dict[str, Any]] | None:
    """Return a tune plan's parameter sets, or None unless they are written as literals."""
    if (node := _best(plan)) is None:
        return None
    try:
        best = ast.literal_eval(node)
    except (ValueError, TypeError):
        return None
    sets = best if isinstance(best, list | tuple) else [best]
    return list(sets) if all(isinstance(entry, dict) for entry in sets) else None


def is_inert(plan: Plan) -> bool:
    """Say whether running a plan only imports, defines functions and names plain values."""
    for statement in plan.tree.body if plan.tree else ():
        match statement:
            case ast.Import() | ast.ImportFrom() | ast.FunctionDef():
                pass
            case ast.Assign(targets=[ast.Name()], value=value) | ast.Expr(value=value):
                if any(isinstance(node, ast.Call | ast.NamedExpr) for node in ast.walk(value)):
                    return False
            case _:
                return False
    return True


def with_best(plan: Plan, sets: Sequence[Mapping[str, Any]]) -> Plan:
    """Return a tune plan with these parameter sets, and the rest of its text as it was."""
    literal = "[\n" + "".join(map(_formatted, sets)) + "]"
    if (node := _best(plan)) is not None:
        return replace(plan, source=_replaced(plan.source, node, literal))
    return replace(plan, source=f"{plan.source.rstrip()}\n\n\nbest = {literal}\n")


def keyword_literals(plan: Plan) -> dict[str, Any]:
    """Return the keyword arguments that a plan spells out as plain values."""
    return {
        node.arg: node.value.value
        for node in (ast.walk(plan.tree) if plan.tree else ())
        if isinstance(node, ast.keyword) and node.arg and isinstance(node.value, ast.Constant)
    }


def _best(plan: Plan) -> ast.expr | None:
    for statement in reversed(plan.tree.body if plan.tree else []):
        match statement:
            case ast.Assign(targets=[ast.Name(id="best")], value=value):
                return value
    return None


def _formatted(parameters: Mapping[str, Any]) -> str:
    items = [f"{_quoted(name)}: {_quoted(value)}" for name, value in parameters.items()]
    one_line = f"    {{{', '.join(items)}}},\n"
    if len(one_line) <= LINE_WIDTH:
        return one_line
    return "    {\n" + "".join(f"        {item},\n" for item in items) + "    },\n"


def _quoted(value: Any) -> str:
    plain = isinstance(value, str) and re.fullmatch(r"[\w -]*", value)
    return f'"{value}"' if plain else repr(value)


def _replaced(source: str, node: ast.expr, text: str) -> str:
    # The parser counts columns in UTF-8 bytes.
    lines = source.encode().splitlines(keepends=True)
    start = sum(map(len, lines[: node.lineno - 1])) + node.col_offset
    end = sum(map(len, lines[: (node.end_lineno or node.lineno) - 1])) + (node.end_col_offset or 0)
    encoded = source.encode()
    return encoded[:start].decode() + text + encoded[end:].decode()
