"""The best ensemble that answers one row in time: by one fit of each path, and by fewer paths."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from ..measure.timing import least_seconds
from ..plans.ensemble_cell import EnsembleSpec
from ..record.blend import Blend, Speed
from ..record.result import Result
from ..runtime.schema import Schema
from ..settings import Options
from ..task.metrics.price import Price
from ..task.table import Table
from .blending import MOST_CANDIDATES, preview, suggest
from .decisions import fit_decision
from .rows import Scored
from .weights import cross_products, greedy_weights, mix

# Paths are timed at their quickest, and the limit is for the usual row.
USUAL = 1.8
DECISION_SECONDS = 4e-4
AS_QUICK = 1.2  # times within this factor are not told apart
MOST_STARTS = 6

_reading: WeakKeyDictionary[Table, float] = WeakKeyDictionary()


def suggest_in_time(table: Table, results: Sequence[Result], options: Options) -> EnsembleSpec:
    """Suggest an ensemble from results that come best first, within the task's `latency`."""
    spec, limit = suggest(table, results, options), table.task.latency
    usual = [result for result in results if result.path in spec.paths]
    if limit is None or row_milliseconds(table, usual, once=False) <= limit:
        return spec
    results = results[:MOST_CANDIDATES]
    quick = [each for each in results if row_milliseconds(table, [each], once=True) <= limit]
    if not quick:
        times = np.array([row_milliseconds(table, [each], once=True) for each in results])
        chosen = [results[int(np.argmax(times <= AS_QUICK * times.min()))]]
    elif spec.finish in ("greedy", "stack"):
        chosen = _best_within(table, quick, limit)
    else:
        chosen = quick[: len(spec.paths)]
        while row_milliseconds(table, chosen, once=True) > limit:
            chosen.pop()
    fit = (
        None
        if row_milliseconds(table, chosen, once=False) <= limit or table.split.refits
        else "once"
    )
    return replace(spec, paths=tuple(result.path for result in chosen), fit=fit)


def with_speed(
    table: Table, blend: Blend, members: Sequence[Result], pool: Sequence[Result]
) -> Blend:
    """Add an ensemble's time for a row, and the score that it gives up, where time is limited."""
    if table.task.latency is None:
        return blend
    used = [result for result, member in zip(members, blend.members, strict=True) if member.weight]
    usual, price = suggest(table, pool, Options()), None
    if set(usual.paths) != {result.path for result in used}:
        spec = replace(blend.spec, paths=usual.paths, weights=None, finish=usual.finish)
        free = [result for result in pool if result.path in usual.paths]
        weights, rows = np.array(preview(table, spec, free).weights), Scored.of(table)
        mixed = mix(weights, [each.predictions for each in free if each.predictions is not None])
        rival = mixed, fit_decision(rows, rows.read(mixed), spec)
        price = Price.of(table, (blend.predictions, blend.decision), rival)
    return replace(blend, speed=Speed(row_milliseconds(table, used, bool(blend.spec.fit)), price))


def speed_in_words(table: Table, speed: Speed) -> str:
    taken, limit = speed.milliseconds, table.task.latency or 0
    if np.isinf(taken):
        return "These paths were measured without a time for one row. Search with --fresh for it."
    text = f"One row takes about {taken:,.1f} ms, "
    if taken > limit:
        reading = 1000 * USUAL * reading_seconds(table)
        return (
            f"{text}over the limit of {limit:g} ms; reading it takes {reading:.1f} ms of that. "
            "List fewer or quicker paths with `fit: once`, ignore columns, or raise `latency`."
        )
    text += f"within the limit of {limit:g} ms."
    if speed.price:
        text += f" This costs {speed.price.in_words(table.metric)} with no limit."
    return text


def row_milliseconds(table: Table, results: Sequence[Result], once: bool) -> float:
    """Return what one row takes through these paths. It is infinite if one was never timed."""
    fits = 1 if once or table.split.refits else len(table.split.folds)
    paths = sum(result.row_seconds or np.inf for result in results)
    return 1000 * USUAL * (reading_seconds(table) + fits * paths)


def reading_seconds(table: Table) -> float:
    """Return what every model of this table spends on a row before and after its paths."""
    if table not in _reading:
        places = np.linspace(0, len(table.frame) - 1, 5).astype(int)
        with warnings.catch_warnings(action="ignore"):
            times = [
                least_seconds(partial(_read, table.schema, table.frame.take([at]))) for at in places
            ]
        _reading[table] = float(np.median(times)) + DECISION_SECONDS
    return _reading[table]


def _read(schema: Schema, row: pd.DataFrame) -> None:
    schema.warn_of_unseen(schema.conform(row))


def _best_within(table: Table, results: Sequence[Result], limit: float) -> list[Result]:
    """Start a set from each of the best paths, and add what helps most while there is time."""
    rows, quick = Scored.of(table), range(len(results))
    products = cross_products(rows, [rows.read(result.predictions) for result in results])

    def milliseconds(chosen: Sequence[int]) -> float:
        return row_milliseconds(table, [results[index] for index in chosen], once=True)

    total = products.sum(axis=0, keepdims=True)
    losses: dict[frozenset[int], float] = {}

    def loss(chosen: list[int]) -> float:
        if (key := frozenset(chosen)) not in losses:
            part = total[:, chosen][:, :, chosen]
            weights = greedy_weights(part)
            losses[key] = float(weights @ part[0] @ weights)
        return losses[key]

    def grown(chosen: list[int]) -> list[int]:
        larger = [[*chosen, other] for other in quick if other not in chosen]
        best = min((each for each in larger if milliseconds(each) <= limit), key=loss, default=None)
        return grown(best) if best and loss(best) < loss(chosen) else chosen

    return [results[i] for i in min((grown([index]) for index in quick[:MOST_STARTS]), key=loss)]
