"""What a task asks beyond a good mean: a deviance, a quantile, an exposure, and constraints."""

from dataclasses import replace

import pandas as pd

from ..runtime.errors import DSAgentError, counted, listed
from ..runtime.exposure import exposures
from ..runtime.problem import Problem
from ..runtime.schema import Schema
from ..tables.profile import profile_table
from .metrics.names import DEFINITIONS, POWERS, plain_name
from .task import Task


def with_aims(problem: Problem, task: Task, rows: pd.DataFrame) -> Problem:
    """Check the task's aims against its rows, and hand those that steer a fit to the problem."""
    metric = plain_name(task.metric) if isinstance(task.metric, str) else None
    _check_settings(task, metric)
    problem = replace(
        problem,
        exposure=task.exposure,
        power=task.power or POWERS.get(metric or "", 0.0),
        quantile=task.quantile or (0.5 if metric == "pinball" else None),
        increasing=task.increasing,
        decreasing=task.decreasing,
    )
    if problem.power and task.kind == "regression":
        _check_sizes(rows[list(task.target)], problem.power, metric)
    if task.exposure:
        column = rows[[task.exposure]]
        exposures(Schema.of(column).conform(column), problem, training=True)
        problem = replace(problem, ids=tuple(dict.fromkeys((*problem.ids, task.exposure))))
    if problem.signs:
        _check_constraints(task, metric, rows)
    return problem


def _check_settings(task: Task, metric: str | None) -> None:
    given = [name for name in ("exposure", "quantile", "power") if getattr(task, name)]
    if given and task.kind != "regression":
        raise DSAgentError(
            f"`{given[0]}` applies to a regression task, and this one is {task.kind}. Remove it, "
            "or use --kind regression."
        )
    if task.order and task.kind != "ordinal":
        raise DSAgentError(f'A {task.kind} task has no `order`. Remove it, or use kind "ordinal".')
    if task.transform and (task.exposure or metric in (*POWERS, "pinball")):
        raise DSAgentError(
            f"{'An exposure' if task.exposure else metric} needs the target on its own scale. "
            "Remove `transform`, and use a metric other than rmsle."
        )
    if task.quantile and metric in DEFINITIONS and metric != "pinball":
        raise DSAgentError(
            f"{metric} does not score a quantile. Use the metric pinball, or remove `quantile`."
        )
    if task.power and metric != "tweedie_deviance":
        raise DSAgentError("`power` belongs to the metric tweedie_deviance. Use it, or remove one.")
    if task.exposure and task.exposure not in task.inputs([task.exposure]):
        raise DSAgentError(
            f"The exposure {task.exposure!r} is also the target, the weight, the folds or ignored. "
            "Give it one role: it already weighs the rows, and no model receives it."
        )


def _check_sizes(y: pd.DataFrame, power: float, metric: str | None) -> None:
    for name, column in y.items():
        if negative := int((column < 0).sum()):
            raise DSAgentError(
                f"{metric} scores counts and amounts, but {name!r} is negative in "
                f"{counted(negative, 'row')}. Correct those rows, or use rmse."
            )
        if power == 2 and (zeros := int((column == 0).sum())):
            raise DSAgentError(
                f"gamma_deviance scores amounts above 0, but {name!r} is 0 in "
                f"{counted(zeros, 'row')}. Use tweedie_deviance, or drop those rows."
            )


def _check_constraints(task: Task, metric: str | None, rows: pd.DataFrame) -> None:
    names = [*task.increasing, *task.decreasing]
    if both := [name for name in task.increasing if name in task.decreasing]:
        raise DSAgentError(f"{listed(both)} is both increasing and decreasing. Keep one.")
    if task.kind == "multiclass" or (task.kind == "ordinal" and metric != "quadratic_kappa"):
        raise DSAgentError(
            "`increasing` and `decreasing` need one prediction that can rise or fall, and several "
            "classes have a chance each. If they are ordered, use the metric quadratic_kappa."
        )
    if unused := [name for name in names if name not in task.model_inputs(names)]:
        raise DSAgentError(
            f"{listed(unused)} is constrained, but models do not receive it. Remove the "
            "constraint, or the column's other role in the task."
        )
    columns = rows[names]
    for name, column in profile_table(Schema.of(columns).conform(columns)).items():
        if column.storage != "number" and column.role != "number":
            raise DSAgentError(
                f"{name!r} is constrained, but it holds no numbers, so it has no direction. "
                "Convert it to a number, such as a rank, a count of days, or 0 and 1."
            )


def aims_in_words(task: Task) -> list[str]:
    """Return a sentence for each aim, for the user and for a language model."""
    what = f"The chance of {task.positive!r}" if task.kind == "binary" else "The prediction"
    sentences = [
        (task.order, f"The classes run {' < '.join(map(str, task.order))}."),
        (task.exposure, f"Plans learn the rate per unit of {task.exposure!r}."),
        (task.quantile, f"The prediction is the {task.quantile} quantile."),
        (task.power, f"The Tweedie power is {task.power}."),
        (task.increasing, f"{what} never falls with {listed(task.increasing)}."),
        (task.decreasing, f"{what} never rises with {listed(task.decreasing)}."),
        (task.protected, f"Protected, and so kept from every plan: {listed(task.protected)}."),
        (task.latency, f"One row's prediction may take {task.latency or 0:g} ms."),
    ]
    return [sentence for is_set, sentence in sentences if is_set]
