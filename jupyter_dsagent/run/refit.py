"""New data for an old run: check its model on the unseen rows, then fit the same cells again."""

import pickle
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..record.blend import Estimate
from ..record.snapshot import FittedRun, Snapshot
from ..runtime.errors import DSAgentError, counted
from ..runtime.model import Model
from ..runtime.watching.reference import Check
from ..tables.competition import Source
from ..task.table import table_of
from .arrival import Arrival, arrival, judged
from .ensemble import fit_ensemble
from .evaluator import Evaluator
from .history import Version, keep_source, kept_source, move_to, origin_of, source_key, versions_of
from .new_rows import read_new
from .related import with_fresh
from .stored_inputs import keep_options

# Replacing a table by less than this share of its rows earns a caution.
FEW_ROWS = 0.5


@dataclass(frozen=True)
class Refit:
    """How the previous model did on rows that it had not seen, and what the new one has seen."""

    previous: Model
    expected: Estimate  # what the previous model was expected to score
    score: float | None  # None where the unseen rows leave the metric undefined
    scored_rows: int
    known_rows: int  # of the new rows, those that the run already had, or whose id it had
    saved_as: Path | None  # the previous model's pickle, where there is a work folder
    luck: float  # how far from the expected score 90% of so many unseen rows would fall
    check: Check | None  # of the unseen rows, against the previous model
    seen: str  # the tables that the new model was trained on
    is_repeat: bool  # the model had all of these rows, and stays as it is


@dataclass(frozen=True)
class Step:
    """New rows, joined to one of a run's tables or put in its place."""

    source: Source
    rows: Arrival
    is_idle: bool  # it would give the rows that are there


def refit(
    evaluator: Evaluator, data: Any, append: bool, fresh: bool = False, **reading: Any
) -> Refit:
    """Move a run to new rows. If they cannot be fitted, it stays as it was."""
    source, table = evaluator.source, evaluator.table
    try:
        done = _Refitting(evaluator, data, append, reading).run(fresh)
    except BaseException:
        evaluator.source = source
        evaluator.use(table)
        raise
    # The rows no longer lie beside their related tables.
    names = tuple(evaluator.source.tables or ())
    # With those, `table` and `query` still choose the rows of the next database.
    chosen: dict[str, Any] = {} if names else {"table": None, "query": None}
    evaluator.options = replace(evaluator.options, tables=names, **chosen)
    keep_options(evaluator)
    return done


def _step(snapshot: Snapshot, given: Source, append: bool) -> Step:
    old = snapshot.source
    rows = arrival(snapshot.table, old.frame, given.frame)
    files, reading = tuple(dict.fromkeys((*old.read, *given.read))), old.reading | given.reading
    new = replace(old, notes=(), address=None, files=files, reading=reading)
    if append:
        label = old.label if old.label.endswith(given.label) else f"{old.label} and {given.label}"
        new = replace(new, frame=rows.both, label=label, path=None)
    else:
        new = replace(new, frame=rows.alone, label=given.label, path=given.path)
    return Step(new, rows, rows.is_all_old and new.frame.shape == old.frame.shape)


class _Refitting:
    def __init__(
        self, evaluator: Evaluator, data: Any, append: bool, settings: dict[str, Any]
    ) -> None:
        self.evaluator, self.data, self.append, self.settings = evaluator, data, append, settings
        snapshot, rows, reading = with_fresh(fit_ensemble(evaluator), data, settings)
        self.given = read_new(snapshot.source, snapshot.table, rows, reading)
        self.versions, self.place = versions_of(evaluator), evaluator.state.version
        self.sources = {self.place: evaluator.source}

    def run(self, fresh: bool) -> Refit:
        versions, place = self.versions, self.place
        if place + 1 < len(versions) and not fresh:
            before, step = self._step_from(place)
            if source_key(step.source) == versions[place + 1].key:
                return self._advance(before, step, versions, place + 1)  # as in Run All
        base = origin_of(versions) if fresh else len(versions) - 1
        before, step = self._step_from(base)
        if step.is_idle and self.append and self._had_replaced(base):
            before, step = self._step_from(base := base - 1)
        if step.is_idle:
            return self._repeat(before, step, base)
        parts = [[self.given.label, len(step.source.frame)]]
        if self.append:
            added = len(step.source.frame) - len(before.source.frame)
            parts = _with_part(versions[base].parts, self.given.label, added)
        keep_source(self.evaluator, versions[base].key, self.sources[base])
        new = Version(source_key(step.source), parts, True)
        return self._advance(before, step, [*versions[: base + 1], new], base + 1)

    def _had_replaced(self, place: int) -> bool:
        """Whether these very rows took the old ones' place, which appending them now undoes."""
        version = self.versions[place]
        return version.is_refit and [rows for _, rows in version.parts] == [len(self.given.frame)]

    def _advance(self, before: FittedRun, step: Step, versions: list[Version], place: int) -> Refit:
        done = self._judged(before, step, versions[place], is_scored=True)
        try:
            self._fit(step.source).model()
        except DSAgentError as error:
            if len(step.source.frame) >= FEW_ROWS * len(before.source.frame):
                raise
            raise DSAgentError(
                f"Without --append (in Python, append=True), the new rows replace the old ones, "
                f"and these {len(step.source.frame):,} cannot be fitted alone. {error}"
            ) from error
        move_to(self.evaluator, versions, place)
        for caution in self._cautions(before, step):
            warnings.warn(caution, UserWarning, stacklevel=5)
        return replace(done, saved_as=self._save(done.previous, before.table.key))

    def _repeat(self, before: FittedRun, step: Step, last: int) -> Refit:
        """The last table has these rows, so the model to judge is the one before it.

        They came with an earlier run of this refit, or with a file that grew under its name.
        """
        version, source = self.versions[last], self.sources[last]
        is_repeat = self.place == last and (version.is_refit or not last)
        if last:
            try:
                before, step = self._step_from(last - 1)
            except DSAgentError as error:
                message = f"The model from before these rows came cannot be made again: {error}"
                warnings.warn(message, UserWarning, stacklevel=5)
        done = self._judged(before, step, version, is_scored=not is_repeat)
        self._fit(source).model()
        move_to(self.evaluator, self.versions[: last + 1], last)
        known = len(self.given.frame) if is_repeat else done.known_rows
        saved = self._save(done.previous, before.table.key)
        return replace(done, known_rows=known, saved_as=saved, is_repeat=is_repeat)

    def _step_from(self, place: int) -> tuple[FittedRun, Step]:
        source = self.sources.get(place) or kept_source(self.evaluator, self.versions[place])
        if source is None:
            raise DSAgentError(
                f"The run's table with {self.versions[place]} is no longer in its work folder. "
                "To start again from the run's first table, add --fresh (in Python, fresh=True)."
            )
        self.sources[place] = source
        snapshot, _, _ = with_fresh(self._fit(source), self.data, self.settings, self.append)
        step, tables = _step(snapshot, self.given, self.append), source.tables or {}
        is_same = all(old.equals((step.source.tables or {})[name]) for name, old in tables.items())
        return snapshot, replace(step, is_idle=step.is_idle and is_same)

    def _fit(self, source: Source) -> FittedRun:
        evaluator = self.evaluator
        if source is not evaluator.source:
            evaluator.source = source
            evaluator.use(table_of(source, evaluator.table.task))
        return fit_ensemble(evaluator)

    def _judged(self, before: FittedRun, step: Step, version: Version, is_scored: bool) -> Refit:
        assert before.blend is not None
        found = judged(before, step.rows.unseen if is_scored else step.rows.unseen.iloc[:0])
        return Refit(
            previous=before.model(),
            expected=before.blend.estimate,
            score=found.score,
            scored_rows=found.rows,
            known_rows=step.rows.known,
            saved_as=None,
            luck=found.luck,
            check=found.check,
            seen=str(version),
            is_repeat=False,
        )

    def _cautions(self, before: FittedRun, step: Step) -> Iterator[str]:
        if step.rows.remark:
            yield step.rows.remark
        old, new = len(before.source.frame), len(step.source.frame)
        if new < FEW_ROWS * old:
            yield (
                f"The new model has learned from only {counted(new, 'row')}, where the previous "
                f"one had {old:,}, and is probably worse. To keep the old rows too, refit again "
                "with --append (in Python, append=True)."
            )

    def _save(self, model: Model, key: str) -> Path | None:
        if (folder := self.evaluator.state.folder) is None:
            return None
        file = folder.path / f"previous-model-{key[:8]}.pkl"
        try:
            file.write_bytes(pickle.dumps(model))
        except OSError as error:
            self.evaluator.outbox.notify(f"The previous model is kept only in memory: {error}.")
            return None
        return file


def _with_part(parts: list[list[Any]], label: str, rows: int) -> list[list[Any]]:
    """A file that grows under one name stays one part."""
    if parts[-1][0] == label:
        return [*parts[:-1], [label, parts[-1][1] + rows]]
    return [*parts, [label, rows]] if rows else parts
