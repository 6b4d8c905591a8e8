"""The kinds of task, and all that each does in its own way.

The product is written for rows. Where another kind may differ, the function is marked `@by_kind`,
and that kind names its own function here. Each lies in the layer of the one that it replaces, has
the same signature, and is imported when it is first called.
"""

import functools
import importlib
from collections.abc import Callable, Mapping
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

ROWS, FORECAST, RELATED = "rows", "forecast", "related"
PACKAGE = __name__.partition(".")[0]

# For each kind: the name of a marked function, and the module that holds the kind's own.
KINDS: Mapping[str, Mapping[str, str]] = {
    ROWS: {},
    FORECAST: {
        "prepare": "task.forecasting.table",
        "row_blocks": "task.forecasting.table",
        "findings_for": "task.forecasting.findings",
        "fit_fold": "measure.forecasting",
        "call_on_input": "measure.forecasting",
        "blend": "ensemble.forecasting",
        "check_settings": "ensemble.forecasting",
        "essential_proposals": "planners.recipes.forecasting.planner",
        "stage_proposals": "planners.recipes.forecasting.planner",
        "able_hosts": "run.forecasting",
        "build_model": "run.forecasting",
        "arrival": "run.forecasting",
        "judged": "run.forecasting",
        "check": "run.forecasting",
        "reference_of": "run.forecasting",
        "columns_exchanged": "outputs.forecasting.export",
        "beats_guessing": "outputs.forecasting.wording",
        "decision_lines": "outputs.forecasting.wording",
        "explore": "outputs.forecasting.pages",
        "explain": "outputs.forecasting.pages",
        "add_account": "outputs.forecasting.pages",
        "predictions_for": "outputs.forecasting.forecasts",
        "export_cautions": "outputs.forecasting.export",
        "starter": "commands.cells.forecasting",
    },
    RELATED: {
        "table_of": "task.related.table",
        "fit_fold": "measure.related.jobs",
        "call_on_input": "measure.related.jobs",
        "findings_for": "task.related.findings",
        "first_features": "planners.recipes.related.planner",
        "feature_recipes": "planners.recipes.related.planner",
        "handed_out": "run.related",
        "reference_of": "run.related",
        "without_rows": "outputs.deploy.related",
        "tables_needed": "outputs.deploy.related",
        "add_links": "outputs.explaining.related",
        "add_tables": "outputs.explaining.related",
        "related_frames": "planners.written.related",
        "related_lines": "planners.written.related",
    },
}


def by_kind(for_rows: Callable[P, T]) -> Callable[P, T]:
    """Let a kind of task replace a function. One of its arguments has to tell the kind."""

    @functools.wraps(for_rows)
    def dispatch(*args: P.args, **keywords: P.kwargs) -> T:
        name = for_rows.__name__
        module = KINDS[_kind_among([*args, *keywords.values()], name)].get(name)
        own = getattr(importlib.import_module(f"{PACKAGE}.{module}"), name) if module else for_rows
        return own(*args, **keywords)

    return dispatch


def as_for_rows(function: Callable[P, T]) -> Callable[P, T]:
    """Return a marked function as it is written, for a kind that only adds to what it does."""
    return function.__wrapped__  # type: ignore[attr-defined]


def _kind_among(arguments: list[Any], function: str) -> str:
    """Look for `task_kind` on a Task or Options, or on the `task` of a Table or Snapshot."""
    for argument in arguments:
        for holder in (argument, getattr(argument, "task", None)):
            # A frame answers to the name of any of its columns.
            if isinstance(kind := getattr(holder, "task_kind", None), str):
                return kind
    raise TypeError(f"No argument of {function} tells the kind of task.")
