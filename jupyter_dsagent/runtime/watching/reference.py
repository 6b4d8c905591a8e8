"""What a model's training rows were like, without the rows, and the check of new ones."""

import json
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from ..coercion import plain_values, spell, to_numbers
from ..decision import Decision
from ..errors import DSAgentError, counted
from ..labels import clean_targets
from ..model import Model
from ..problem import Problem
from ..schema import Schema
from .columns import Drift, Subject, Summary
from .evidence import Alarm, Sign, alarms, independence
from .outcomes import Calibration, Expected, Output, Rows, happened

FEW_ROWS = 50
# A base rate matters sooner than an input does: 10% to 11.5%, or 1% to 1.6%.
LEAST_IN_TARGET = 0.05


@dataclass(frozen=True, repr=False)
class Check:
    """New rows, set against those that a model learned from."""

    findings: list[Alarm]  # each has a `kind`, `column` and `message`
    score: float | None  # None without a target, or where these rows leave the metric undefined
    rows: int
    scored_rows: int
    metric: str | None
    expected: float | None
    luck: float | None  # how far from the expected score 90% of so many scored rows would fall
    columns: list[Drift]  # the furthest moved first
    targets: list[Drift]
    predictions: list[Calibration]
    notes: list[str]  # worth knowing, and no reason to fail

    @property
    def ok(self) -> bool:
        return not self.findings

    @property
    def verdict(self) -> str:
        rows = counted(self.rows, "row")
        if self.ok:
            return f"OK: nothing in {rows} differs from training by more than luck or a trifle."
        return f"Not OK: {counted(len(self.findings), 'finding')} in {rows}."

    def plain(self) -> dict[str, Any]:
        """Return all of it as JSON can hold it."""
        values = {each.name: getattr(self, each.name) for each in fields(Check)}
        text = json.dumps({"ok": self.ok} | values, default=vars)
        return json.loads(text, parse_constant=lambda _: None)

    def __repr__(self) -> str:
        return "\n".join([self.verdict, *map(str, self.findings), *self.notes])


@dataclass(frozen=True, eq=False)
class Reference:
    expected: Expected | None  # an export has none for a metric that is the user's own function
    skipped: frozenset[str]  # ids, groups and times, of which new rows are meant to have new ones
    group: str | None
    columns: dict[str, Summary] = field(default_factory=dict)
    targets: dict[str, Summary] = field(default_factory=dict)
    outputs: tuple[Output, ...] = ()

    def of_training(self, model: Model, frame: pd.DataFrame) -> "Reference":
        """Describe the rows that a model was trained on, which hold their target."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # all was said when they were first read
            inputs = _as_plans_read(model, model.schema_.conform(frame))
        worth, labels = self._worth(inputs), known_labels(model.schema_, model.problem_, frame)
        assert labels is not None
        names = [name for name in inputs if name not in self.skipped]
        columns = {name: Summary.of(inputs[name], worth) for name in names}
        targets = {name: Summary.of_target(each, worth) for name, each in _spelled(model, labels)}
        return replace(self, columns=columns, targets=targets, outputs=())

    def with_predictions(
        self, model: Model, rows: pd.DataFrame, predictions: np.ndarray, truth: np.ndarray
    ) -> "Reference":
        """Add the calibrated out-of-fold predictions of these rows."""
        problem, weights = model.problem_, _weights(model, rows)
        columns = _outputs(problem, predictions, truth, weights, self._worth(rows))
        outputs = tuple(Output.of(problem, index, each) for index, each in enumerate(columns))
        return replace(self, outputs=outputs)

    def check(self, model: Model, data: Any, trained_on: np.ndarray | None = None) -> Check:
        """Compare new rows. The outcomes of those marked `trained_on` would flatter the model."""
        frame = model.schema_.rows(data).reset_index(drop=True)
        if not len(frame):
            raise DSAgentError("There are no rows to check. Give a table with at least one.")
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            predictions = model._calibrated(frame)
            read = _as_plans_read(model, model.schema_.conform(frame))
        worth = self._worth(read)
        compared = list(self.compared(model, read, worth))
        labels = known_labels(model.schema_, model.problem_, frame)
        if labels is not None and trained_on is not None:
            labels = labels[~trained_on].reindex(frame.index)
        truth, weights = _truth(model.problem_, labels, len(frame)), _weights(model, frame)
        rows = _outputs(model.problem_, predictions, truth, weights, worth)
        outputs = [output.compare(each) for output, each in zip(self.outputs, rows, strict=False)]
        targets = self._compare_targets(model, labels, worth)
        score, of_score = self._score(model, truth, predictions, weights)
        of_inputs = [sign for _, signs in compared for sign in signs]
        of_inputs += [moved for _, moved, _ in outputs]
        of_outcomes = [sign for _, signs in targets for sign in signs]
        of_outcomes += [*(calibrated for _, _, calibrated in outputs), *of_score]
        scored = int(np.isfinite(truth).all(axis=1).sum())
        expected = self.expected
        check = Check(
            [*alarms(of_outcomes), *alarms(of_inputs)],
            score,
            len(frame),
            scored,
            expected.metric.name if expected else None,
            expected.value if expected else None,
            expected.luck(scored) if expected else None,
            sorted((drift for drift, _ in compared), key=lambda drift: -drift.distance),
            [drift for drift, _ in targets],
            [figures for figures, _, _ in outputs],
            [],
        )
        is_unweighted = model.weight is not None and weights is None
        notes = self._notes(check, labels is not None, is_unweighted)
        said = (str(each.message) for each in caught if issubclass(each.category, UserWarning))
        return replace(check, notes=[*notes, *dict.fromkeys(said)])

    def compared(
        self, model: Model, inputs: pd.DataFrame, worth: float
    ) -> Iterator[tuple[Drift, list[Sign]]]:
        for name, summary in self.columns.items():
            yield summary.compare(Subject(name), inputs[name], worth)

    def _compare_targets(
        self, model: Model, labels: pd.DataFrame | None, worth: float
    ) -> list[tuple[Drift, list[Sign]]]:
        if labels is None:
            return []
        return [
            self.targets[name].compare(
                Subject(name, "base_rate", LEAST_IN_TARGET, LEAST_IN_TARGET), values, worth
            )
            for name, values in _spelled(model, labels)
            if len(values)
        ]

    def _score(
        self, model: Model, truth: np.ndarray, predictions: np.ndarray, weights: np.ndarray | None
    ) -> tuple[float | None, list[Sign]]:
        if self.expected is None or not (scored := np.isfinite(truth).all(axis=1)).any():
            return None, []
        weights = None if weights is None else weights[scored]
        decision = (model.decision or Decision()).uncalibrated
        return self.expected.compare(truth[scored], predictions[scored], weights, decision)

    def _notes(self, check: Check, has_target: bool, is_unweighted: bool) -> list[str]:
        notes = []
        if self.expected is None:
            notes.append("The score is not checked, since its function stayed in the notebook.")
        elif check.score is not None:
            form = self.expected.metric.format
            notes.append(
                f"On {counted(check.scored_rows, 'row')} with a target, {check.metric} is "
                f"{form(check.score)}. Expected: {form(check.expected)} ± {form(check.luck)}."
            )
        elif has_target:
            notes.append(
                f"There is no {check.metric}: the targets are too few, all alike, or not of the "
                "kind that it scores."
            )
        else:
            notes.append("These rows have no target, so the score and base rate are not checked.")
        if is_unweighted:
            notes.append("Not every row has a weight, so all count the same.")
        alarmed = {finding.column for finding in check.findings}
        notes += [
            f"{drift.column!r} holds a few values that training never had, such as "
            f"{drift.examples[0]!r}."
            for drift in check.targets
            if drift.examples and drift.column not in alarmed
        ]
        if check.rows < FEW_ROWS:
            notes.append(f"With {counted(check.rows, 'row')}, only a gross change can show.")
        return notes

    def _worth(self, rows: pd.DataFrame) -> float:
        return independence(rows[self.group] if self.group else None)


def known_labels(schema: Schema, problem: Problem, frame: pd.DataFrame) -> pd.DataFrame | None:
    """Return the cleaned targets, with classes as the model spells them. None if one is absent."""
    found = schema.matched(problem.targets, frame.columns)
    if len(found) < len(problem.targets):
        return None
    y = frame[[found[name] for name in problem.targets]].set_axis(problem.targets, axis=1)
    labels = clean_targets(y, problem.is_classification)
    for name, classes in zip(problem.targets, problem.classes, strict=False):
        spellings = {_folded(label): label for label in classes} | {
            label: label for label in classes
        }
        given = labels[name].dropna().unique()
        known = {each: spellings.get(each, spellings.get(_folded(each), each)) for each in given}
        labels[name] = labels[name].map(known)
    return labels


def _folded(label: object) -> str:
    return spell(label).strip().casefold()


def _spelled(model: Model, labels: pd.DataFrame) -> list[tuple[str, pd.Series]]:
    filled = [(str(name), column.dropna()) for name, column in labels.items()]
    if not model.problem_.is_classification:
        return filled
    return [(name, column.astype(object).map(spell)) for name, column in filled]


def _truth(problem: Problem, labels: pd.DataFrame | None, count: int) -> np.ndarray:
    """Return `truth`, with NaN in the rows that have none that the model could predict."""
    truth = np.full((count, len(problem.targets)), np.nan)
    if labels is not None:
        usable = labels.notna().all(axis=1)
        for name, classes in zip(problem.targets, problem.classes, strict=False):
            usable &= labels[name].isin(classes)
        if usable.any():
            with np.errstate(invalid="ignore", divide="ignore"):
                truth[usable.to_numpy()] = problem.encode(labels[usable])
    return truth


def _weights(model: Model, frame: pd.DataFrame) -> np.ndarray | None:
    if not (found := model.schema_.matched([model.weight] if model.weight else [], frame.columns)):
        return None
    [(name, column)] = found.items()
    weights = to_numbers(plain_values(frame[column]), name).to_numpy(dtype=float)
    return weights if (weights >= 0).all() else None


def _outputs(
    problem: Problem,
    predictions: np.ndarray,
    truth: np.ndarray,
    weights: np.ndarray | None,
    worth: float,
) -> list[Rows]:
    weights = np.ones(len(truth)) if weights is None else weights
    pairs = zip(predictions.T, happened(problem, truth).T, strict=True)
    return [Rows(predicted, seen, weights, worth) for predicted, seen in pairs]


def _as_plans_read(model: Model, inputs: pd.DataFrame) -> pd.DataFrame:
    """Turn text such as "$1,200" into the numbers and dates that preprocessing makes of it."""
    heaviest = model.members_[int(np.argmax(model.weights))][0][0]
    names = [name for step in heaviest.steps[:1] for name, _ in step.unread]
    if not names:
        return inputs
    converted = heaviest.converted(inputs)
    return inputs.assign(**{name: converted[name].set_axis(inputs.index) for name in names})
