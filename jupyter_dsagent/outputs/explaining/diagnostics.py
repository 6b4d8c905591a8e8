"""Charts of how well the out-of-fold predictions fit, and of the search."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.metrics import confusion_matrix, precision_recall_curve, roc_curve

from ...record.snapshot import Snapshot
from ...task.metrics.difference import sampled_rows
from ..markup.page import Chart
from .columns import output_names
from .drawing import COLOURS, GREY, NARROW_LINE, chart, number_ticks, tick_labels
from .influence import blend_of
from .mistakes import Judged
from .rates import rate

MOST_POINTS = 1000
MOST_CLASSES = 12
MOST_TARGETS = 3
FEWEST_CASES = 10


def fit_chart(snapshot: Snapshot, judged: Judged) -> Chart:
    problem = snapshot.table.problem
    if problem.kind == "regression":
        drawings = [
            partial(draw, snapshot, judged, target)
            for target in range(min(problem.width, MOST_TARGETS))
            for draw in (_actual_against_predicted, _residuals, _error_sizes)
        ]
        return chart("Predictions against the truth, and their errors", drawings, height=2.7)
    drawings = [partial(draw, judged) for draw in (_roc, _precision_recall)]
    if problem.kind == "multilabel":
        return chart("ROC and precision-recall curves", drawings, height=3.1)
    drawings.append(partial(_confusion, judged))
    caption = "ROC and precision-recall curves, and the confusion matrix"
    if problem.width == 1:
        return chart(caption, drawings, height=2.7)
    return chart(caption, drawings, across=2, height=3 if problem.width < 5 else 3.6)


def reliability_chart(judged: Judged) -> Chart:
    caption = "Reliability plot: predicted chances against what happened"
    return chart(caption, [partial(_reliability, judged)], height=3.4)


def progress_chart(snapshot: Snapshot, points: list[tuple[float, float]]) -> Chart:
    metric, final = snapshot.table.metric, blend_of(snapshot).score
    seconds, scores = np.transpose(points)
    best = metric.sign * np.maximum.accumulate(metric.sign * scores)

    def draw(axes: Axes) -> None:
        axes.plot(seconds, scores, "o", color=GREY, markersize=3, label="one path")
        axes.step(seconds, best, where="post", label="best so far")
        axes.axhline(final, color=COLOURS[1], linestyle="--", label="ensemble")
        # A few hopeless paths would flatten the rest.
        ends = [final, *best, np.quantile(scores, 0.5 - 0.3 * metric.sign)]
        room = 0.15 * np.ptp(ends) or 0.01
        axes.set(title="Best score against time", xlabel="seconds", ylabel=metric.name)
        axes.set(xlim=(0, None), ylim=(min(ends) - room, max(ends) + room))

    return chart("Best score against time", [draw], height=2.6)


def _yes_or_no(judged: Judged) -> list[tuple[str, np.ndarray, np.ndarray]]:
    """Return the name, truth and chances of the commonest outputs."""
    problem = judged.rows.metric.problem
    actual, names = judged.actual, tick_labels(output_names(problem))
    common = (i for i in judged.commonest_outputs(len(COLOURS)) if 0 < actual[:, i].mean() < 1)
    return [(names[i], actual[:, i], judged.predictions[:, i]) for i in common]


def _unit_square(axes: Axes, title: str, x: str, y: str, top: float = 1) -> None:
    limits = (-0.02 * top, 1.02 * top)
    axes.set(title=title, xlabel=x, ylabel=y, xlim=limits, ylim=limits)
    number_ticks(axes.xaxis, percent=True)
    number_ticks(axes.yaxis, percent=True)


def _thinned(*lines: np.ndarray) -> list[np.ndarray]:
    kept = np.unique(np.linspace(0, len(lines[0]) - 1, MOST_POINTS).astype(int))
    return [line[kept] for line in lines]


def _roc(judged: Judged, axes: Axes) -> None:
    axes.plot([0, 1], [0, 1], ":", color=GREY)
    for name, actual, chances in _yes_or_no(judged):
        wrong, right, _ = roc_curve(actual, chances, sample_weight=judged.rows.weights)
        axes.plot(*_thinned(wrong, right), label=f" {name}")
    _unit_square(axes, "ROC", "other rows flagged", "cases caught")


def _precision_recall(judged: Judged, axes: Axes) -> None:
    for _, actual, chances in _yes_or_no(judged):
        curve = precision_recall_curve(actual, chances, sample_weight=judged.rows.weights)
        # The precision of the first few flags swings wildly and says nothing.
        enough = curve[1] >= min(FEWEST_CASES / actual.sum(), 0.2)
        axes.plot(*_thinned(curve[1][enough], curve[0][enough]))
    if judged.rows.metric.problem.kind == "binary" and judged.chosen.any():
        actual, flagged = judged.rows.truth[:, 0], judged.chosen[:, 0]
        point = judged.mean(flagged, actual == 1), judged.mean(actual, flagged == 1)
        axes.axhline(judged.mean(actual), linestyle=":", color=GREY)
        axes.plot(*point, "o", color=COLOURS[1])
        axes.annotate("the threshold", point, (-6, -10), textcoords="offset points", ha="right")
    _unit_square(axes, "Precision and recall", "cases caught (recall)", "flags that are right")


def _reliability(judged: Judged, axes: Axes) -> None:
    top = 0.0
    for name, actual, chances in _yes_or_no(judged):
        edges = np.quantile(chances, np.linspace(0, 1, np.clip(len(actual) // 50, 3, 10) + 1)[1:-1])
        bins = np.searchsorted(edges, chances)
        masks = [bins == each for each in np.unique(bins)]
        points = [(judged.mean(chances, m), e) for m in masks if (e := rate(judged, actual, m))]
        said, seen, low, high = np.transpose([(x, e.value, e.low, e.high) for x, e in points])
        [line] = axes.plot(said, seen, marker="o", markersize=3, label=f" {name}")
        axes.vlines(said, low, high, color=line.get_color(), linewidth=1, alpha=0.6)
        top = max(top, said.max(), high.max())
    axes.plot([0, 1], [0, 1], ":", color=GREY)
    title = "Calibration"
    _unit_square(axes, title, "predicted chance", "how often it happened, with 90% interval", top)


def _confusion(judged: Judged, axes: Axes) -> None:
    problem = judged.rows.metric.problem
    actual, chosen = judged.rows.truth[:, 0], judged.chosen[:, 0]
    codes = np.sort(pd.Series(actual).value_counts().index[:MOST_CLASSES])
    counts = confusion_matrix(actual, chosen, labels=codes)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shares[row, column] > 0.55 else "black"
        size = 8.5 if len(codes) < 7 else 6
        axes.text(
            column + 0.5, row + 0.5, f"{count:,}", c=colour, size=size, ha="center", va="center"
        )
    labels = tick_labels(problem.decode(codes[:, None])[:, 0], line=NARROW_LINE)
    is_long = sum(map(len, labels)) > (20 if problem.width == 1 else 36)
    axes.set_xticks(np.arange(len(codes)) + 0.5, labels)
    if is_long:
        axes.tick_params(axis="x", labelrotation=90)
    axes.set_yticks(np.arange(len(codes)) + 0.5, labels)
    axes.set(title="Confusion matrix (rows)", xlabel="predicted", ylabel="actual")
    axes.invert_yaxis()


def _values(judged: Judged, target: int, most: int) -> tuple[np.ndarray, np.ndarray]:
    problem, rows = judged.rows.metric.problem, sampled_rows(len(judged.chosen), most)
    actual, predicted = problem.decode(judged.rows.truth[rows]), problem.decode(judged.chosen[rows])
    return actual[:, target], predicted[:, target]


def _scatter(axes: Axes, x: np.ndarray, y: np.ndarray, title: str, label: str) -> None:
    axes.plot(x, y, "o", markersize=2.5, alpha=0.4, markeredgewidth=0)
    axes.set(title=title, xlabel="predicted", ylabel=label)
    number_ticks(axes.xaxis)
    number_ticks(axes.yaxis)


def _actual_against_predicted(snapshot: Snapshot, judged: Judged, target: int, axes: Axes) -> None:
    problem = snapshot.table.problem
    actual, predicted = _values(judged, target, MOST_POINTS)
    name = tick_labels(output_names(problem), line=24)[target]
    _scatter(axes, predicted, actual, f"{name}, with intervals", "actual")
    along = np.linspace(judged.chosen[:, target].min(), judged.chosen[:, target].max(), 60)
    low, high = map(problem.decode, blend_of(snapshot).decision.bands[target].around(along))
    axes.fill_between(problem.decode(along), low, high, color=COLOURS[1], alpha=0.18, linewidth=0)
    axes.plot(problem.decode(along), problem.decode(along), ":", color="#333")


def _residuals(snapshot: Snapshot, judged: Judged, target: int, axes: Axes) -> None:
    actual, predicted = _values(judged, target, MOST_POINTS)
    _scatter(axes, predicted, actual - predicted, "Residuals", "actual − predicted")
    axes.axhline(0, linestyle=":", color="#333")


def _error_sizes(snapshot: Snapshot, judged: Judged, target: int, axes: Axes) -> None:
    errors = np.subtract(*_values(judged, target, len(judged.chosen)))
    axes.hist(errors, 30, range=tuple(np.quantile(errors, [0.005, 0.995])))
    axes.set(title="Middle 99% of errors", xlabel="actual − predicted", ylabel="rows")
    number_ticks(axes.xaxis)
