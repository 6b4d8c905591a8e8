"""The related tables in `explore` and `explain`: how they are linked, and what each is worth."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ...record.snapshot import FittedRun
from ...runtime.related.database import Database
from ...runtime.related.links import MAIN, Link
from ...runtime.related.look_up import Memory, using
from ...task.metrics.difference import paired_difference
from ...task.table import Table
from ..markup.labels import amount, shown
from ..markup.page import Page
from .columns import inputs_at
from .drawing import bars_chart, chart, tick_labels

ROWS = 1_000
RARE_ROWS = 4_000
SUMMARIES_TRIED = 60
SUMMARIES_SHOWN = 12
BOX = {"boxstyle": "round,pad=0.4", "facecolor": "#f3f5f8", "edgecolor": "#667"}
ARROW = {"arrowstyle": "-|>", "color": "#667", "connectionstyle": "arc3,rad=0.08"}


def add_links(page: Page, table: Table) -> None:
    database: Database = table.context
    layout = database.layout
    sizes = {MAIN: len(table.X)} | {name: len(frame) for name, frame in database.frames.items()}
    page.heading("The related tables")
    page.line("An arrow points from a foreign key to the table that it names.", "quiet")
    levels = _levels(layout.links)
    places = {
        name: ((across + 0.5) / len(levels), 1 - (down + 0.5) / len(level))
        for across, level in enumerate(levels)
        for down, name in enumerate(level)
    }

    def draw(axes: Axes) -> None:
        boxes = {}
        for name, label in zip(places, tick_labels(places, line=18), strict=True):
            stamp = tick_labels([layout.stamps[name]], line=18) if name in layout.stamps else []
            text = "\n".join([label, f"{sizes[name]:,} rows", *(f"by {each}" for each in stamp)])
            boxes[name] = axes.text(*places[name], text, ha="center", va="center", bbox=BOX, size=8)
        for link in layout.links:
            if link.table != link.parent and {link.table, link.parent} <= boxes.keys():
                ends = {"patchA": boxes[link.table], "patchB": boxes[link.parent]}
                arrow = ARROW | {key: box.get_bbox_patch() for key, box in ends.items()}
                axes.annotate(
                    "", places[link.parent], places[link.table], arrowprops=arrow, zorder=4
                )
        axes.set_axis_off()

    height = 0.6 + 0.8 * max(map(len, levels))
    page.chart(chart("The links between the tables", [draw], height=height), " ")
    rows = [
        [
            shown(name),
            f"{size:,}",
            shown(layout.stamps.get(name, "")),
            ", ".join(f"{k.column} -> {k.parent}.{k.key}" for k in layout.links if k.table == name),
        ]
        for name, size in sizes.items()
    ]
    page.table(["table", "rows", "time", "links"], rows, ["rows"])


def _levels(links: Sequence[Link]) -> list[list[str]]:
    """Group the tables by their distance from the main one."""
    levels, seen = [[MAIN]], {MAIN}
    pairs = [pair for k in links for pair in ((k.table, k.parent), (k.parent, k.table))]
    while found := [end for start, end in pairs if start in levels[-1] and end not in seen]:
        levels.append(list(dict.fromkeys(found)))
        seen.update(found)
    return levels


def add_tables(page: Page, snapshot: FittedRun) -> None:
    found = pd.DataFrame(_importances(snapshot), columns=["plan", "summary", "worsening", "error"])
    if found.empty:
        return
    found = found.sort_values("worsening", ascending=False, kind="stable")
    plans, singles = (
        found[found["summary"] == ""],
        found[found["summary"] != ""].head(SUMMARIES_SHOWN),
    )
    name = snapshot.table.metric.name
    page.heading("What it takes from the related tables")
    page.line(
        "Above, shuffling a key gives a row another's related rows. Here all that one plan looks "
        "up is shuffled, and then each summary alone. Names give table, window and column.",
        "quiet",
    )
    header = ["plan", "what it reads", f"worsening of {name}", "standard error"]
    rows = [
        [plan, snapshot.plans[plan].summary, amount(value), amount(error)]
        for plan, _, value, error in plans.itertuples(index=False)
    ]
    page.table(header, rows, header[2:])
    singles = singles.set_index(singles["summary"].str.replace("_", " "))
    rows = [[shown(label), *map(amount, row[2:])] for label, *row in singles.itertuples()]
    text = Page().table(["summary", *header[2:]], rows, header[2:]).text
    label = f"how much worse {name} gets, ± one standard error"
    titles = ("Importance of the summaries", "When a summary is shuffled")
    page.chart(bars_chart(*titles, singles["worsening"], label, singles["error"]), text)


def _importances(snapshot: FittedRun) -> Iterator[tuple[str, str, float, float]]:
    """A look-up is remembered while it is in use, so shuffling the memory shuffles its columns."""
    table, rng = snapshot.table, np.random.default_rng(0)
    fold = len(table.split.folds) - 1
    is_rare = table.problem.kind == "binary" and not 0.05 < table.truth.mean() < 0.95
    rows = np.sort(rng.permutation(table.split.folds[fold][1])[: RARE_ROWS if is_rare else ROWS])
    model, weights = snapshot.fold_model(fold), table.weights
    X = model.schema_.conform(inputs_at(table, rows))
    memory: Memory = {}
    with using(table.context, memory):
        plain = model._blended(X)

    def worsening(key: str, columns: Sequence[str]) -> tuple[float, float]:
        order = rng.permutation(len(memory[key]))
        mixed = memory[key].assign(
            **{name: memory[key][name].array.take(order) for name in columns}
        )
        with using(table.context, memory | {key: mixed}):
            shuffled = model._blended(X)
        own = None if weights is None else weights[rows]
        gap = paired_difference(table.metric, table.truth[rows], plain, shuffled, own)
        return table.metric.sign * gap.value, gap.error

    steps = (step for member in model.members_ for step in member[0][0].steps)
    plans = {s.name: s.look_up.key for s in steps if s.look_up and s.look_up.key in memory}
    whole = {plan: worsening(key, list(memory[key])) for plan, key in plans.items()}
    yield from ((plan, "", *figures) for plan, figures in whole.items())
    order = sorted(whole, key=whole.__getitem__, reverse=True)
    singles = [(plan, name) for plan in order for name in memory[plans[plan]]]
    for plan, name in singles[:SUMMARIES_TRIED]:
        yield plan, name, *worsening(plans[plan], [name])
