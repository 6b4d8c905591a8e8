"""Turn a table, flags and plain words into a task, and say what was understood."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from ..runtime.errors import DSAgentError, listed, suggest
from ..settings import Options
from ..tables.competition import Source
from ..task.aims import aims_in_words
from ..task.checks.review import Review
from ..task.findings import Finding, flag
from ..task.metrics.metric import default_metric, make_metric, metric_kinds, metric_name
from ..task.order import evident_order
from ..task.related.findings import related_findings, tables_in_words
from ..task.related.settling import own_names, with_anchors_kept, with_tables
from ..task.sizing import size_findings, sized
from ..task.table import named_columns, resolved
from ..task.targets import guess_kind
from ..task.task import FORECAST_SETTINGS, Task, default_transform
from .aims import with_objective, with_words, without_offset
from .forecasting.understanding import is_forecast, understand_forecast
from .instructions import FAMILIES, unheeded
from .relating import with_relations
from .target import target_of
from .words import metrics_named, sentences

SCORING_WORDS = ("evaluat", "scor", "metric", "judged", "ranked")


@dataclass(frozen=True)
class Understanding:
    task: Task
    findings: tuple[Finding, ...]
    summary: str


def understand(
    source: Source, target: Sequence[Any], words: str | None, options: Options
) -> Understanding:
    """Flags decide first, then the user's words, then a competition's files, then the values."""
    frame, words = source.frame, words or ""
    if is_forecast(source, target, words, options):
        return Understanding(*understand_forecast(source, target, words, options))
    if stray := [name for name in FORECAST_SETTINGS if getattr(options, name, None)]:
        raise DSAgentError(f"`{stray[0]}` is for a forecast. Give {flag('horizon', 'N')} too.")
    columns = list(frame.columns)
    keep = named_columns(own_names(options.keep, source), columns, "keep")
    options = with_relations(options, words, source)
    task = with_tables(_stated_task(source, target, words, options), source, options)
    task = resolved(task, columns)
    if both := [name for name in keep if name in task.ignore]:
        raise DSAgentError(f"{listed(both)} is both kept and ignored. Remove one of the two.")
    if both := [name for name in keep if name in task.protected]:
        raise DSAgentError(f"{listed(both)} is both kept and protected. Remove one of the two.")
    review = Review.of(frame, task, source)
    metric = make_metric(task.metric, review.problem)
    task = sized(review.settled(task, (*keep, *review.problem.signs)), review, options)
    task = with_anchors_kept(task, source)
    if task.kind == "binary":
        task = replace(task, positive=review.problem.positive[0])
    task = replace(task, order=review.problem.order, quantile=review.problem.quantile)
    findings = (
        *size_findings(task, review, options),
        *unheeded(words, columns, task, review.problem, options),
        *review.findings(task),
        *related_findings(source, task),
    )
    return Understanding(task, findings, _summary(task, review, metric.name, source.label))


def _targets(source: Source, target: Sequence[Any], words: str) -> tuple[str, ...]:
    try:
        return named_columns(target, source.frame.columns, "target") or target_of(source, words)
    except DSAgentError as error:
        # The column may be on another sheet, in another file, or in a row that was skipped.
        raise DSAgentError(" ".join([str(error), *source.notes])) from None


def _stated_task(source: Source, target: Sequence[Any], words: str, options: Options) -> Task:
    frame = source.frame
    for family in options.models:
        if family not in FAMILIES:
            raise DSAgentError(f"There is no model {family!r}. {suggest(family, FAMILIES)}")
    targets = _targets(source, target, without_offset(words))
    metric = options.metric if options.metric is not None else _metric(source, words)
    y = frame[list(targets)]
    options = with_objective(with_words(options, words, y, list(frame.columns)), metric, y)
    kind = _kind(y, options)
    metric = default_metric(kind) if options.metric is None else options.metric
    if isinstance(metric, str):
        metric = metric_name(metric)
    return Task(
        targets,
        kind,
        metric,
        positive=options.positive,
        transform=default_transform(metric),
        ignore=options.ignore,
        weight=options.weight,
        models=options.models,
        folds=Task.folds if options.folds is None else options.folds,
        repeats=options.repeats or 1,
        group=options.group,
        time=options.time,
        gap=options.gap,
        holdout=options.holdout,
        seed=options.seed,
        order=options.order,
        exposure=options.exposure,
        power=options.power and float(options.power),
        quantile=options.quantile and float(options.quantile),
        protected=options.protected,
        increasing=options.increasing,
        decreasing=options.decreasing,
        latency=options.latency and float(options.latency),
    )


def _kind(y: pd.DataFrame, options: Options) -> Any:
    if options.kind or options.order:
        return options.kind or "ordinal"
    kind = guess_kind(y, _classifies(options.metric, options))
    is_kappa = isinstance(options.metric, str) and metric_name(options.metric) == "quadratic_kappa"
    return "ordinal" if kind == "multiclass" and is_kappa and evident_order(y.iloc[:, 0]) else kind


def _classifies(metric: Any, options: Options) -> bool | None:
    """Return whether the metric or a positive class settles that there are classes."""
    kinds = () if metric is None else metric_kinds(metric)
    if kinds == ("regression",) or (
        "regression" in kinds and (options.exposure or options.quantile)
    ):
        return False
    return True if (kinds and "regression" not in kinds) or options.positive is not None else None


def _metric(source: Source, words: str) -> str | None:
    columns = source.frame.columns
    named = metrics_named(words, columns)
    if len(named) > 1:
        raise DSAgentError(
            f"Which metric should decide: {listed(named)}? Say so: {flag('metric', named[0])}."
        )
    scoring = (
        sentence
        for sentence in sentences(source.description)
        if any(word in sentence.casefold() for word in SCORING_WORDS)
    )
    return next(iter(named or metrics_named("\n".join(scoring), columns)), None)


def _summary(task: Task, review: Review, metric: str, label: str) -> str:
    problem, columns = review.problem, review.frame.columns
    kinds = {
        "binary": f"binary, {task.positive!r} is positive",
        "multiclass": f"{problem.width:,} classes",
        "ordinal": f"{problem.width:,} ordered classes",
        "multilabel": "yes or no for each",
        "regression": "regression on the log scale" if task.transform else "regression",
    }
    text = (
        f"Predicting {listed(task.target)} ({kinds[task.kind]}) from "
        f"{len(task.inputs(columns)):,} columns and {len(review.rows):,} rows of {label}. "
        f"Scored by {metric} on {task.scheme(columns).describe()}"
    )
    if task.sample:
        text += f", training on a sample of {task.sample:,} rows until the final fit"
    if task.holdout:
        text += f"; {task.holdout:.0%} of all rows stay untouched until the end"
    return " ".join([f"{text}.", *aims_in_words(task), *tables_in_words(task)])
