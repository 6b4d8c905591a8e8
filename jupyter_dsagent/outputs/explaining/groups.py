"""Scores, error rates and calibration for each group of one column."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from ...llm.columns import COMMON
from ...record.blend import Estimate
from ...record.snapshot import Snapshot
from ...runtime.problem import Problem
from ..markup.labels import amounts, shown
from ..markup.page import Chart, Page
from . import rates
from .columns import OTHER, is_code, levels, natural, output_names, outputs_shown
from .drawing import COLOURS, GREY, chart, height_for, number_ticks, tick_labels
from .influence import blend_of
from .mistakes import Judged, scored_values

MOST_RANGES, FEW_VALUES, MOST_GROUPS = 10, 24, 60
ROWS_PER_RANGE = 100
MOST_OUTPUTS = 4
FEWEST_COMPARED = 30
SELECTED, CAUGHT, ALARMS = "selection rate", "true positive rate", "false positive rate"
HAPPENED, COVERED = "actual rate", "actual ≤ predicted"
MEAN, BIAS = "mean actual", "actual − predicted"


@dataclass(frozen=True)
class Group:
    """One group's figures for one class, label or quantity."""

    name: str
    rows: int
    predicted: float  # the mean
    figures: dict[str, Estimate | None]

    def lean(self, problem: Problem) -> str | None:
        """Return "high" or "low" if its predictions are clearly too much so."""
        aims = {HAPPENED: self.predicted, BIAS: 0.0, COVERED: problem.quantile or 0.0}
        for name, aim in aims.items():
            if (found := self.figures.get(name)) and not found.low <= aim <= found.high:
                return "high" if (aim > found.high) != (name == COVERED) else "low"
        return None


def group_masks(snapshot: Snapshot, judged: Judged, column: str) -> dict[str, np.ndarray]:
    """Split the scored rows by a column, which need not be one that the model reads."""
    values, profile = scored_values(snapshot, judged, column)
    is_whole = values.dtype.kind in "fi" and bool((values.dropna() % 1 == 0).all())
    count = values.nunique()
    # Codes have no order, and need not say so in their name.
    if count <= FEW_VALUES or (is_whole and count <= MOST_GROUPS and is_code(values, likely=True)):
        groups = levels(values, profile, MOST_GROUPS)
    else:
        ranges = int(np.clip(len(values) // ROWS_PER_RANGE, 4, MOST_RANGES))
        groups = levels(values, profile, MOST_GROUPS, ranges)
    return {level: np.asarray(groups == level) for level in groups.categories}


def add_groups(page: Page, snapshot: Snapshot, judged: Judged, column: str) -> None:
    problem, masks = snapshot.table.problem, group_masks(snapshot, judged, column)
    page.heading(f"Out-of-fold scores by {shown(column)}")
    _add_scores(page, snapshot, judged, column, masks)
    outputs = judged.commonest_outputs(MOST_OUTPUTS)
    for output in outputs:
        name, groups = output_names(problem)[output], figures_of(judged, masks, output)
        if len(outputs) > 1:
            page.heading(name, 4)
        header = [shown(column), *groups[0].figures, "mean predicted"]
        rows = [[group.name, *_cells(problem, group)] for group in groups]
        page.table(header, rows, header[1:], of_rows=_is_telling(masks))
        for sentence in disparities(problem, groups):
            page.line(sentence)
        page.chart(_chart(f"{name}, by {shown(column)}", problem, groups))
    page.line(_legend(snapshot, judged, outputs, OTHER in masks), "quiet")


def figures_of(judged: Judged, masks: dict[str, np.ndarray], output: int) -> list[Group]:
    problem = judged.rows.metric.problem
    actual, said, chosen = (
        natural(problem, each)[:, output]
        for each in (judged.rows.truth, judged.predictions, judged.chosen)
    )
    groups = []
    for name, mask in masks.items():
        if problem.is_classification:
            figures = {
                SELECTED: rates.rate(judged, chosen, mask),
                CAUGHT: rates.rate(judged, chosen, mask & (actual == 1)),
                ALARMS: rates.rate(judged, chosen, mask & (actual == 0)),
                HAPPENED: rates.rate(judged, actual, mask),
            }
        else:
            figures = {MEAN: rates.mean(judged, actual, mask)}
            if problem.quantile:
                figures[COVERED] = rates.rate(judged, actual <= said, mask)
            else:
                figures[BIAS] = rates.mean(judged, actual - said, mask)
        groups.append(Group(name, int(mask.sum()), judged.mean(said, mask), figures))
    return groups


def disparities(problem: Problem, groups: list[Group]) -> Iterator[str]:
    """Say where groups that are large enough differ by more than luck."""
    large = [group for group in groups if group.rows >= FEWEST_COMPARED and group.name != OTHER]
    for figure in (SELECTED, CAUGHT, ALARMS):
        known = [(found, group.name) for group in large if (found := group.figures.get(figure))]
        if len(known) < 2:
            continue
        (low, lowest), *_, (high, highest) = sorted(known, key=lambda pair: pair[0].value)
        is_clear = low.high < high.low
        if is_clear or (figure == SELECTED and high.value):
            least, most = outputs_shown(problem, low.value, high.value)
            ratio = f", a ratio of {low.value / high.value:.2f}" if figure == SELECTED else ""
            yield (
                f"The {figure} runs from {least} ({lowest}) to {most} ({highest}){ratio}"
                f"{'' if is_clear else ', which may be luck'}."
            )
    for way in ("high", "low"):
        if off := [group.name for group in large if group.lean(problem) == way]:
            yield f"On average, the predictions are clearly too {way} for {', '.join(off)}."


def _add_scores(
    page: Page, snapshot: Snapshot, judged: Judged, column: str, masks: dict[str, np.ndarray]
) -> None:
    metric, decision = snapshot.table.metric, blend_of(snapshot).decision.uncalibrated
    rows = []
    for name, mask in masks.items():
        part = judged.rows.where(mask)
        score = metric.score(part.truth, judged.predictions[mask], part.weights, decision)
        miss = judged.miss_shown(judged.mean(judged.misses, mask))
        rows.append([name, f"{mask.sum():,}", metric.format(score), miss])
    header = [shown(column), "rows", metric.name, judged.miss_name]
    page.table(header, rows, header[1:], of_rows=_is_telling(masks))


def _is_telling(masks: dict[str, np.ndarray]) -> bool:
    """Whether a group is so small that its means give its rows away."""
    return any(mask.sum() < COMMON for mask in masks.values())


def _cells(problem: Problem, group: Group) -> Iterator[str]:
    for figure, found in group.figures.items():
        if found is None:
            yield "too few rows"
        elif figure not in (MEAN, BIAS):
            yield f"{found.value:.1%} ({100 * found.low:.1f}–{100 * found.high:.1f})"
        else:
            yield "{} ({} to {})".format(*amounts(found.value, found.low, found.high))
    actual = group.figures.get(MEAN)
    yield outputs_shown(problem, group.predicted, *([actual.low, actual.high] if actual else []))[0]


def _legend(snapshot: Snapshot, judged: Judged, outputs: list[int], has_other: bool) -> str:
    problem = snapshot.table.problem
    sentences = ["In brackets: 90% intervals. Of ten such intervals, one misses by luck."]
    if problem.is_classification:
        answer = output_names(problem)[0] if problem.width == 1 else "that class or label"
        sentences.append(
            f"The selection rate is the share of rows for which the model answers {answer}. The "
            "true positive rate is that share where it is so, and the false positive rate where "
            "it is not. In a calibrated group, the mean predicted is near the actual rate."
        )
    if len(outputs) < problem.width:
        sentences.append(f"Shown: {len(outputs)} of {problem.width:,} outputs.")
    if has_other:
        sentences.append(f"{OTHER} is all but the {MOST_GROUPS} commonest values.")
    return " ".join([*sentences, *judged.caveats(snapshot)])


def _chart(caption: str, problem: Problem, groups: list[Group]) -> Chart:
    drawings = [partial(_intervals, problem, groups, figure) for figure in groups[0].figures]
    names = tick_labels([group.name for group in groups])
    return chart(caption, drawings, across=len(drawings), height=height_for(names), rows=names)


def _intervals(problem: Problem, groups: list[Group], figure: str, axes: Axes) -> None:
    known = {i: found for i, group in enumerate(groups) if (found := group.figures[figure])}
    axes.hlines(list(known), [e.low for e in known.values()], [e.high for e in known.values()])
    axes.plot([found.value for found in known.values()], list(known), "o", markersize=4)
    if figure in (BIAS, COVERED):
        axes.axvline(problem.quantile or 0, linestyle=":", color=GREY)
    elif figure in (HAPPENED, MEAN):
        said = [group.predicted for group in groups]
        axes.plot(said, range(len(groups)), "x", color=COLOURS[1])
        axes.set_xlabel("× mean predicted", color=COLOURS[1])
    axes.set_title(figure)
    axes.grid(axis="y", color="#eceef1")
    number_ticks(axes.xaxis, figure not in (MEAN, BIAS), most=3)
