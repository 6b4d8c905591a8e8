"""Calibration, and how the model treats the groups of each protected column."""

from collections.abc import Iterator
from contextlib import nullcontext

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, cross_val_predict

from ...record.snapshot import FittedRun, Snapshot
from ...runtime.exposure import per_unit
from ...runtime.related.look_up import using
from ...runtime.related.model import RelatedModel
from ...tables.profile import Profile, profile_table
from ...task.metrics.difference import sampled_rows
from ..markup.labels import amounts, shown
from ..markup.page import Page
from ..standings.calibration import brier_score, calibration_line
from .columns import has_shape, inputs_at
from .diagnostics import reliability_chart
from .groups import add_groups, disparities, figures_of, group_masks
from .influence import blend_of
from .mistakes import Judged
from .relations import variation_explained

SAMPLED_ROWS = 5000
MOST_LEVELS = 200
LISTED, MOST_MADE = 8, 3
LONGEST_TEXT = 200
LEAST_SHARE, LARGE_SHARE = 0.02, 0.25


def fairness_page(snapshot: FittedRun) -> Page:
    """Return the model card's part on calibration and fairness, which may be empty."""
    page = Page()
    if snapshot.table.problem.is_classification or snapshot.task.protected:
        judged = Judged.of(snapshot)
        add_calibration(page, snapshot, judged)
        add_fairness(page, snapshot, judged)
    return page


def add_calibration(page: Page, snapshot: Snapshot, judged: Judged) -> None:
    table, rows = snapshot.table, judged.rows
    if not table.problem.is_classification:
        return
    rates = np.array([judged.mean(column) for column in judged.actual.T])
    usual = np.broadcast_to(rates, judged.predictions.shape)
    own, constant = amounts(brier_score(rows, judged.predictions), brier_score(rows, usual))
    page.heading("Calibration")
    page.line(
        f"The Brier score, the mean squared error of the chances, is {own}. Giving every row the "
        f"overall rate scores {constant}; lower is better."
    )
    page.line(calibration_line(table, blend_of(snapshot)))
    page.chart(reliability_chart(judged))


def add_fairness(page: Page, snapshot: FittedRun, judged: Judged) -> None:
    for column in snapshot.task.protected:
        add_by_group(page, snapshot, judged, column)


def add_by_group(page: Page, snapshot: FittedRun, judged: Judged, column: str) -> None:
    add_groups(page, snapshot, judged, column)
    name, found = shown(column), stand_ins(snapshot, judged, column)
    if column in snapshot.table.X:
        page.line(f"The plans receive {name}. To keep it from them, make it `protected`.", "quiet")
    else:
        page.line(f"No plan receives {name}, but other columns can stand in for it.")
    if found.empty:
        page.line(f"No single column says much about {name}.")
        return
    header = ["stands in for it", f"variation of {name} explained"]
    page.table(header, [[label, f"{share:.0%}"] for label, share in found.items()], header[1:])


def fairness_cautions(snapshot: FittedRun, judged: Judged) -> Iterator[str]:
    """Say in a few sentences what the tables by group show."""
    for column in snapshot.task.protected:
        [output] = judged.commonest_outputs(1)
        groups = figures_of(judged, group_masks(snapshot, judged, column), output)
        sentences = [f"{shown(column)} is protected, and the model does not read it."]
        sentences += disparities(snapshot.table.problem, groups)
        found = stand_ins(snapshot, judged, column)
        if strong := list(found.index[found >= LARGE_SHARE]):
            sentences.append(f"Much of it can be told from {', '.join(strong)}.")
        yield " ".join(sentences)


def stand_ins(snapshot: FittedRun, judged: Judged, column: str) -> pd.Series:
    """Return how much of a column's groups each input explains, and each column that plans make."""
    places = sampled_rows(len(judged.positions), SAMPLED_ROWS)
    masks = group_masks(snapshot, judged, column).values()
    members = pd.DataFrame(np.column_stack([mask[places] for mask in masks]).astype(float))
    X = inputs_at(snapshot.table, judged.positions[places])
    made = _made_by_plans(snapshot, X) if column not in X else X[[]]
    given = X.drop(columns=column, errors="ignore")
    shares = variation_explained(given, snapshot.profile, members, MOST_LEVELS)
    for name in _open_texts(given, snapshot.profile):
        shares[name] = max(shares[name], _told_by_letters(given[name], members))
    derived = variation_explained(made, profile_table(made), members, MOST_LEVELS)
    # Most of what plans make only repeats a column.
    derived = derived[derived > min(np.fmax(shares.max(), 0) + LEAST_SHARE, LARGE_SHARE)][
        :MOST_MADE
    ]
    shares = pd.concat(
        [derived.rename(lambda name: f"{shown(name)} (made by a plan)"), shares.rename(shown)]
    )
    return shares[shares >= LEAST_SHARE].nlargest(LISTED)


def _open_texts(X: pd.DataFrame, profile: Profile) -> list[str]:
    """Return columns such as names and addresses, whose values are too many to group rows by."""
    names = profile.names("category", "text", "identifier", storage="string")
    return [name for name in names if name in X and not has_shape(X[name], profile[name])][:LISTED]


def _told_by_letters(texts: pd.Series, members: pd.DataFrame) -> float:
    """Return the variation that a linear model of a text's pieces explains in held-out rows."""
    pieces = HashingVectorizer(analyzer="char_wb", ngram_range=(2, 4), n_features=2**14)
    counts = pieces.transform(texts.fillna("").astype(str).str[:LONGEST_TEXT])
    told = cross_val_predict(Ridge(), counts, members, cv=KFold(3, shuffle=True, random_state=0))
    return float(r2_score(members, told, multioutput="variance_weighted"))


def _made_by_plans(snapshot: FittedRun, X: pd.DataFrame) -> pd.DataFrame:
    model, rows = snapshot.model(), per_unit(X, snapshot.table.problem)
    fits = (member[0][0] for member in model.members_)
    distinct = {tuple(step.name for step in fit.steps): fit for fit in fits}
    with using(model.database) if isinstance(model, RelatedModel) else nullcontext():
        frames = [fit.transform(rows) for fit in distinct.values()]
    columns = {name: values for frame in frames for name, values in frame.items()}
    return pd.DataFrame({name: v for name, v in columns.items() if name not in X}, X.index)
