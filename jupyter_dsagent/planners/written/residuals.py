"""Where an ensemble errs and what matters to it, in aggregates that are safe to send."""

import numpy as np
import pandas as pd

from ...llm.columns import comparable, kind_of
from ...task.metrics.difference import sampled_rows
from ...task.table import Table

LEAST_ROWS = 20
MOST_ROWS = 5_000
BANDS = 5
SHOWN = 6
BAND_NAMES = ("lowest", "second", "middle", "fourth", "highest")


def weak_spots(table: Table, predictions: np.ndarray, share: str) -> str:
    """Describe out-of-fold predictions by slices of each column."""
    rows = sampled_rows(len(predictions), MOST_ROWS)
    truth, predictions = table.scored_truth[rows], predictions[rows]
    X = table.X.iloc[table.split.rows[rows]].reset_index(drop=True)
    scored = pd.DataFrame({"loss": table.metric.losses(truth, predictions), "p": predictions[:, 0]})
    scored["miss"] = np.nan if table.problem.kind == "multiclass" else scored["p"] - truth[:, 0]
    matters, slices = {}, []
    for name, column in X.items():
        groups = scored.groupby(_slices(comparable(column)))
        means = groups.mean().assign(rows=groups.size()).query(f"rows >= {LEAST_ROWS}")
        if means.empty:
            continue
        matters[name] = ((means["p"] - scored["p"].mean()) ** 2 @ means["rows"]).item()
        excess = (means["loss"] - scored["loss"].mean()) * np.sqrt(means["rows"])
        if excess.max() > scored["loss"].std():
            slices.append((excess.max(), name, means.loc[excess.idxmax()]))
    top = sorted(matters, key=lambda name: -matters[name])[:SHOWN]
    worst = sorted(slices, key=lambda found: -found[0])[:SHOWN]
    lines = [f"Its predictions vary most with {', '.join(map(repr, top))}."] if top else []
    if share == "schema":
        names = ", ".join(repr(name) for _, name, _ in worst)
        return "\n".join([*lines, f"Its errors vary most with {names}."])
    return "\n".join([*lines, *(_line(name, found, scored) for _, name, found in worst)])


def _slices(column: pd.Series) -> pd.Series:
    if kind_of(column) in ("number", "datetime") and column.nunique() > 2 * BANDS:
        bands = np.ceil(column.rank(pct=True) * BANDS) - 1
        labels = bands.map({i: f"in its {name} fifth" for i, name in enumerate(BAND_NAMES)})
    else:
        labels = column.astype(object).map(lambda value: repr(value)[:40], na_action="ignore")
    return labels.astype(object).where(labels.notna(), "missing")


def _line(name: object, found: pd.Series, scored: pd.DataFrame) -> str:
    text = (
        f"Where {name!r} is {found.name} ({found['rows'] / len(scored):.0%} of rows), the loss is "
        f"{found['loss'] / scored['loss'].mean():.1f} times the average"
    )
    if abs(found["miss"]) > 2 * scored["miss"].std() / np.sqrt(found["rows"]):
        text += f", and predictions are too {'high' if found['miss'] > 0 else 'low'}"
    return text + "."
