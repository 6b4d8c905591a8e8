"""The task cell: a Task as editable Python literals, and back."""

import ast
import json
import keyword
from collections.abc import Callable, Iterable, Mapping
from dataclasses import MISSING, fields
from typing import Any

import numpy as np

from ..runtime.coercion import spell
from ..runtime.errors import DSAgentError, suggest
from ..settings import BETWEEN, KINDS, as_tuple
from .findings import Finding
from .task import Task, default_transform

WIDTH = 100
UNNAMED_METRIC = "custom_metric"
DEFAULTS = {field.name: field.default for field in fields(Task)}
LISTS = (
    *("target", "ignore", "ids", "models", "time", "increasing", "decreasing", "protected"),
    *("series", "known", "links", "hidden"),
)
ALWAYS_SHOWN = ("target", "kind", "metric", "ignore", "folds", "group", "time", "seed")
COMMENTS = {
    "ids": "feature plans can read these, models cannot",
    "weight": "the column of sample weights",
    "models": "only these families are tried",
    "group": "a column whose rows stay in one fold",
    "group_duplicates": "equal rows stay in one fold",
    "time": "columns to validate forward along",
    "gap": "distinct times skipped before each validation fold",
    "holdout": "the share of rows untouched until the end",
    "order": "from lowest to highest",
    "exposure": "plans learn the target per unit of this column",
    "increasing": "the prediction never falls with these",
    "decreasing": "the prediction never rises with these",
    "protected": "no plan receives these; the report compares their groups",
    "latency": "milliseconds for one row's prediction",
    "links": "from each foreign key to the key that it names",
    "stamps": "a row is seen only if this is before the main row's time",
    "hidden": "columns of related tables that no plan may read",
    "sample": "training rows while plans are compared",
}

# A forecast's cell shows these, first and in this order.
FORECAST_LINES = {
    "target": None,
    "kind": None,
    "time": None,
    "series": "the columns that tell the series apart",
    "horizon": "steps to forecast",
    "spacing": "one step",
    "seasons": "in steps; the first is that of seasonal naive and of scaled metrics",
    "known": "columns whose future values are given",
    "ignore": None,
    "absent": 'a step with no row is a "gap" or "zero"',
    "duplicates": 'several rows for one step give their "mean" or "sum"',
    "metric": None,
    "lookback": "steps of the past that plans receive",
    "backtests": "origins that every path forecasts from",
    "folds": "fits that those share",
}
FORECAST_COMMENTS = FORECAST_LINES | {
    "wide": "the table has a column for each of these",
    "sample": "series in each backtest",
    "examples": "the most rows that a model learns from",
}


def _whole(least: int) -> Callable[[Any], bool]:
    return lambda value: type(value) is int and value >= least


def _between(low: float, high: float) -> Callable[[Any], bool]:
    return lambda value: value is None or (type(value) in (int, float) and low < value < high)


def _optional(accepts: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: value is None or accepts(value)


def _labels(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(v, str | int | float) for v in value)


def _names(value: Any) -> bool:
    return all(type(name) in (str, int) for name in as_tuple(value))


def _stamps(value: Any) -> bool:
    return isinstance(value, dict) and all(map(_column, [*value, *value.values()]))


def _column(value: Any) -> bool:
    return value is None or isinstance(value, str)


# What each setting accepts, and how to say so.
ACCEPTED: dict[str, tuple[Callable[[Any], bool], str]] = {
    **dict.fromkeys(LISTS, (_names, 'a list of quoted names, such as ["a", "b"]')),
    **dict.fromkeys(("weight", "group", "exposure"), (_column, "one quoted column name, or None")),
    **dict.fromkeys(("gap", "seed"), (_whole(0), "a whole number, 0 or more")),
    "kind": (lambda value: value in KINDS, " or ".join(map(json.dumps, KINDS))),
    "metric": (lambda value: isinstance(value, str) or callable(value), "a name or a function"),
    "group_duplicates": (lambda value: type(value) is bool, "True or False"),
    "positive": (lambda value: isinstance(value, str | int | float | None), "one label"),
    "transform": (lambda value: value in ("log", None), '"log" or None'),
    "folds": (lambda value: isinstance(value, str) or _whole(1)(value), "a count or a column"),
    **dict.fromkeys(
        ("horizon", "lookback", "backtests"), (_optional(_whole(1)), "a whole number, 1 or more")
    ),
    "examples": (_optional(_whole(10)), "10 rows or more"),
    "spacing": (lambda v: isinstance(v, str) or _between(0, np.inf)(v), 'a step, such as "W" or 1'),
    "seasons": (lambda v: all(map(_whole(2), as_tuple(v))), "a list of steps, such as [7, 364]"),
    "absent": (lambda value: value in ("gap", "zero", None), '"gap" or "zero"'),
    "duplicates": (lambda value: value in ("mean", "sum", None), '"mean" or "sum"'),
    "wide": (lambda value: value in ("series", "times", None), '"series", "times" or None'),
    "stamps": (_stamps, 'each table\'s column, such as {"orders": "placed_at"}'),
    "order": (_labels, 'a list of classes, such as ["low", "medium", "high"]'),
    "quantile": (_between(*BETWEEN["quantile"]), "a share between 0 and 1, as 0.9"),
    "power": (_between(*BETWEEN["power"]), "between 1 and 2, as 1.5"),
    "latency": (_between(0, np.inf), "a number of milliseconds above 0, or None"),
    "repeats": (_whole(1), "a whole number, 1 or more"),
    "holdout": (lambda value: type(value) in (int, float) and 0 <= value < 1, "a share, as 0.2"),
    "sample": (lambda value: value is None or _whole(10)(value), "10 rows or more, or None"),
}


def task_to_cell(
    task: Task, findings: Iterable[Finding] = (), namespace: Mapping[str, Any] | None = None
) -> str:
    """Write the cell's body. `namespace` is searched for the name of a callable metric."""
    leaks = {finding.column for finding in findings if finding.kind == "leak"}
    defaults = {**DEFAULTS, "transform": None if task.horizon else default_transform(task.metric)}
    lines = []
    shown: tuple[str, ...] = ALWAYS_SHOWN
    if task.horizon:
        defaults, shown = dict.fromkeys(FORECAST_LINES) | defaults, (*FORECAST_LINES, "seed")
    for name, default in defaults.items():
        value = getattr(task, name)
        if name not in shown and value == default:
            continue
        if name == "metric" and callable(value):
            lines.append(f"metric = {_kernel_name(value, namespace or {})}")
        elif name == "ignore" and leaks & set(value):
            lines += _listing(name, value, dict.fromkeys(leaks, "gives the target away"))
        elif name in ("links", "stamps"):
            lines += _one_a_line(name, value)
        else:
            lines += _assignment(name, value, _comment(name, task))
    return "\n".join(lines) + "\n"


def task_from_cell(text: str, namespace: Mapping[str, Any] | None = None) -> Task:
    """Read the cell's body. Nothing in it is executed."""
    try:
        statements = ast.parse(text).body
    except SyntaxError as error:
        raise DSAgentError(
            f"Line {error.lineno} of the task cell is not valid: {error.msg}. "
            'Each setting is a line such as `ignore = ["Name"]`.'
        ) from error
    except ValueError as error:  # a null character, before Python 3.11.4
        raise DSAgentError(f"The task cell is not valid: {error}. Type it again.") from error
    values: dict[str, Any] = {}
    for statement in statements:
        name, node = _setting(statement)
        if name in values:
            raise DSAgentError(f"The task cell sets `{name}` twice. Keep one of the lines.")
        values[name] = _checked(name, _value(name, node, namespace or {}))
    for name, example in (("target", "y"), ("kind", "binary"), ("metric", "roc_auc")):
        if values.get(name, MISSING) in (MISSING, ()):
            raise DSAgentError(f'The task cell needs a line such as `{name} = "{example}"`.')
    if values.get("horizon") is None:
        values.setdefault("transform", default_transform(values["metric"]))
    return Task(**values)


def _comment(name: str, task: Task) -> str | None:
    if task.horizon and name in FORECAST_COMMENTS:
        return FORECAST_COMMENTS[name]
    if name == "metric" and task.transform and default_transform(task.metric):
        return "models learn log1p of the target"
    if name == "folds" and task.folds == 1:
        return "one holdout"
    return COMMENTS.get(name)


def _assignment(name: str, value: Any, comment: str | None) -> list[str]:
    if name == "target" and len(value) == 1:
        value = value[0]
    remark = f"  # {comment}" if comment else ""
    line = f"{name} = {_literal(value)}{remark}"
    if len(line) <= WIDTH or not isinstance(value, tuple):
        return [line]
    first, *rest = _listing(name, value, {})
    return [first + remark, *rest]


def _one_a_line(name: str, items: tuple[Any, ...]) -> list[str]:
    """Write a list, or pairs as a dict, so that deleting a line deletes an item."""
    start, end = "[]" if isinstance(items[0], str) else "{}"
    entries = (": ".join(map(_literal, as_tuple(item))) for item in items)
    return [f"{name} = {start}  # {COMMENTS[name]}", *(f"    {entry}," for entry in entries), end]


def _listing(name: str, items: tuple[str, ...], reasons: Mapping[Any, str]) -> list[str]:
    plain: list[str] = []
    for item in items:
        entry = f" {_literal(item)},"
        if item in reasons:
            plain.append(f"   {entry}  # {reasons[item]}")
        elif plain and plain[-1].endswith(",") and len(plain[-1] + entry) <= WIDTH:
            plain[-1] += entry
        else:
            plain.append(f"   {entry}")
    return [f"{name} = [", *plain, "]"]


def _literal(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_literal, value))}]"
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, int | float | None):
        return repr(value)
    text = repr(spell(value))
    return text if '"' in text else f'"{text[1:-1]}"'


def _kernel_name(function: Any, namespace: Mapping[str, Any]) -> str:
    own = getattr(function, "__name__", "")
    bound = [name for name, value in namespace.items() if value is function and name[0] != "_"]
    if bound and own not in bound:
        return bound[0]
    return own if own.isidentifier() and not keyword.iskeyword(own) else UNNAMED_METRIC


def _setting(statement: ast.stmt) -> tuple[str, ast.expr]:
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)], value=node) if name in DEFAULTS:
            return name, node
        case ast.Assign(targets=[ast.Name(id="keep")]):
            raise DSAgentError("To keep a column, delete its name from `ignore` or `ids`.")
        case ast.Assign(targets=[ast.Name(id=name)]):
            raise DSAgentError(f"A task has no setting `{name}`. {suggest(name, DEFAULTS)}")
    raise DSAgentError(
        f"Line {statement.lineno} of the task cell is not of the form `name = value`. "
        "Put other code in a cell of its own."
    )


def _value(name: str, node: ast.expr, namespace: Mapping[str, Any]) -> Any:
    if name == "metric" and isinstance(node, ast.Name | ast.Attribute):
        return _function(ast.unparse(node), namespace)
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError) as error:
        remedy = "Define the function in an earlier cell and name it here"
        raise DSAgentError(
            f"In the task cell, `{name} = {ast.unparse(node)}` is not a plain value. "
            f"{remedy if name == 'metric' else 'Write it out, with names in quotes'}."
        ) from error


def _function(dotted: str, namespace: Mapping[str, Any]) -> Any:
    first, *attributes = dotted.split(".")
    found = namespace.get(first)
    for attribute in attributes:
        found = getattr(found, attribute, None)
    if not callable(found):
        raise DSAgentError(
            f"The task's metric is the function `{dotted}`, which is not defined. Run the cell "
            f'that defines it, or put a built-in metric in quotes: metric = "{dotted}".'
        )
    return found


def _checked(name: str, value: Any) -> Any:
    accepts, wanted = ACCEPTED[name]
    if not accepts(value):
        raise DSAgentError(f"In the task cell, `{name}` is {value!r}. It should be {wanted}.")
    if name == "stamps":
        return tuple((table, column) for table, column in value.items() if column)
    if name in ("order", "seasons") and value is not None:
        return as_tuple(value)
    return tuple(dict.fromkeys(map(str, as_tuple(value)))) if name in LISTS else value
