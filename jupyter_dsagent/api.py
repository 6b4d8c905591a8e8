"""The Python interface. The magics and the command line are thin layers over it."""

import os
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from .assistant.analysis import Show
from .assistant.answers import Answer
from .assistant.ask import Asker, ask_run
from .assistant.revise import Revision, revise
from .ensemble.blending import score_holdout
from .intake.earlier import Earlier
from .intake.opening import Opening, change_options, load_run, open_run
from .outputs.deploy.check_page import ShownCheck
from .outputs.deploy.export import export, follow_refit
from .outputs.deploy.predict import predictions_of
from .outputs.forecasting.forecasts import Forecasts
from .outputs.markup.page import Page
from .outputs.standings.compare import comparison
from .outputs.standings.leaderboard import leaderboard
from .outputs.standings.progress import terminal_progress
from .plans.ensemble_cell import ensemble_to_cell
from .plans.plan import Author, Plan
from .record.blend import Estimate
from .record.events import Listener
from .record.snapshot import FittedRun, Snapshot
from .run.checking import check
from .run.clock import Clock
from .run.ensemble import fit_ensemble, fit_single, suggested
from .run.evaluator import Evaluator
from .run.measuring import Verdict, input_of, measure_plan
from .run.outbox import log_notices
from .run.reconcile import Cells, define
from .run.refit import Refit, refit
from .run.related import with_fresh
from .run.snapshots import take_snapshot
from .run.state import RunState
from .runtime.errors import DSAgentError, suggest
from .runtime.model import Model
from .search.loop import improve, search
from .settings import FLAGS, LLM_FLAGS, Options, as_tuple, check_value
from .task.findings import Finding
from .task.task import Task

FilePath = str | os.PathLike[str]


def solve(
    data: Any,
    target: Any = None,
    description: str | None = None,
    metric: str | Callable[..., float] | None = None,
    budget: float = 60,
    seed: int = 0,
    kind: str | None = None,
    positive: Any = None,
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
    group: str | None = None,
    time: str | Sequence[str] | None = None,
    llm: str | None = None,
    workdir: FilePath | None = None,
    **options: Any,
) -> "Run":
    """Plan, measure and ensemble pipelines for a table.

    Parameters
    ----------
    data : DataFrame, Polars or Arrow table, or path
        The training rows, a file of them, or a competition folder. With `table` or `query`, a
        database file, a SQLAlchemy URL, a folder, a workbook or a dict of related tables.
    target : str or list of str, optional
        The column or columns to predict. `description` or a competition folder can name it too.
    description : str, optional
        The task in words.
    metric : str or callable, optional
        A name such as "roc_auc" or "rmse", a scikit-learn scorer's name, or a function.
    budget : float
        Wall seconds for the whole call. One baseline always finishes.
    seed, kind, positive, ignore, keep, group, time, llm, workdir, **options
        The flags of `%%dsagent`, with underscores for dashes. Without `workdir`, nothing is
        written; with it, measurements are reused and `load` can open the run.

    Raises
    ------
    DSAgentError
        For a mistake that the caller can mend. The message names the cause and the remedy.
    """
    options |= {"metric": metric, "budget": budget, "seed": seed, "kind": kind, "llm": llm}
    options |= {"positive": positive, "ignore": ignore, "keep": keep, "workdir": workdir}
    settings = Options.of(group=group, time=time, **options)
    # A tuple is one column's name under a MultiIndex.
    is_one = target in getattr(data, "columns", ()) if isinstance(target, tuple) else False
    targets = (target,) if is_one else as_tuple(target)
    return start(data, targets, description or "", settings)[0].next()


def start(
    data: Any,
    targets: tuple[Any, ...],
    words: str,
    options: Options,
    *,
    namespace: Mapping[str, Any] | None = None,
    earlier: Earlier | None = None,
    previous: "Run | None" = None,
    clock: Clock | None = None,
) -> tuple["Run", Opening]:
    """Open a run without searching, for a front end that has things to show first."""
    old = previous._evaluator if previous else None
    evaluator, opening = open_run(
        data,
        targets,
        words,
        options,
        namespace=namespace,
        earlier=earlier,
        previous=old,
        clock=clock,
    )
    run = Run(evaluator)
    if previous and previous.state.id == run.state.id:
        run._turns = previous._turns
    return run, opening


def load(workdir: FilePath, *, trust: bool = False) -> "Run":
    """Open the finished or interrupted run that last wrote to a work folder.

    Opening can run code, so a folder that somebody else wrote needs `trust=True`.
    """
    return Run(load_run(workdir, trust))


class Run:
    """One task on one table, with its plans and measurements. `solve` and `load` make one."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        # What this kernel has asked. The first asking may be a Run All, and a second is meant.
        self._turns: list[Answer] = []
        self._revised: set[str] = set()

    @property
    def model(self) -> Model:
        """The ensemble as a fitted scikit-learn estimator, up to date with the plans."""
        return self.fit().model()

    @property
    def leaderboard(self) -> pd.DataFrame:
        """Every path tried, best first. Only a current one has a score."""
        return leaderboard(self.snapshot())

    @property
    def estimate(self) -> Estimate:
        """The score to expect on new rows: `value`, and the 90% interval `low` to `high`."""
        return self.fit().blend.estimate

    @property
    def holdout_score(self) -> float | None:
        """The model's score on the rows that `holdout` kept untouched, if it was given."""
        table = self._evaluator.table
        return None if table.holdout is None else score_holdout(table, self.model)

    @property
    def findings(self) -> list[Finding]:
        """What you should know about the table. Each has a `kind`, `column` and `message`."""
        return list(self.snapshot().findings)

    @property
    def plans(self) -> Mapping[str, Plan]:
        """Each plan by name, with its `source` and `author`."""
        return dict(self.state.plans)

    @property
    def task(self) -> Task:
        """The target, metric and validation scheme, as the task cell gives them."""
        return self._evaluator.table.task

    @property
    def options(self) -> Options:
        """The keywords that the run goes by."""
        return self._evaluator.options

    @property
    def state(self) -> RunState:
        """The task cell, the plans, the stages and the ensemble cell, for front ends to read."""
        return self._evaluator.state

    def snapshot(self) -> Snapshot:
        """Return the run as it stands, as data. Nothing is measured or written."""
        self._evaluator.reread_kernel()
        return take_snapshot(self._evaluator)

    def follow(self, cells: Cells) -> None:
        """Take in a notebook's cells. They reach the work folder once something is measured."""
        self._evaluator.follow(cells)

    def listening(self, listener: Listener) -> AbstractContextManager[None]:
        """Have a function called with each event, in place of the progress bar."""
        return self._evaluator.outbox.listening(listener)

    def input(self, name: str, rows: int | None = None) -> pd.DataFrame:
        """Return the frame that a plan receives, or so many of its rows, to try things on."""
        return input_of(self._evaluator, name, rows)

    def define(
        self, name: str, source: str, author: Author | None = None, by: str | None = None
    ) -> None:
        """Add or change a plan without measuring it. `by` names the agent that wrote it."""
        define(self.state, name, source, author)
        if by is not None:
            self.state.put_note({"kind": "author", "plan": name, "by": by})

    def delete(self, name: str) -> None:
        """Remove a plan as deleting its cell would. No search brings it back."""
        if name not in self.state.plans:
            raise DSAgentError(f"There is no plan {name!r}. {suggest(name, self.state.plans)}")
        self.state.delete(name)

    def measure(self, name: str) -> Verdict | None:
        """Score a plan beside the path without it, or as it was. None while no path can hold it."""
        return measure_plan(self._evaluator, name)

    def fit(self, text: str | None = None, *, single: bool = False) -> FittedRun:
        """Like `snapshot`, with the ensemble up to date. `single` takes its best path alone."""
        snapshot = fit_ensemble(self._evaluator, text)
        return fit_single(self._evaluator, snapshot) if single else snapshot

    def suggest(self) -> str:
        """Return the text of the ensemble that a search would choose from the ranking now."""
        if not (ranked := self._evaluator.ranked()):
            raise DSAgentError("No path has a score to choose from. Measure a plan first.")
        return ensemble_to_cell(suggested(self._evaluator, ranked))

    def plan(self, name: str, source: str) -> pd.DataFrame:
        """Add or change a plan as its cell would, and return its rows of the leaderboard."""
        self.define(name, source)
        self.measure(name)
        snapshot = self.snapshot()
        return leaderboard(snapshot)[[name in entry.path for entry in snapshot.entries]]

    def ensemble(self, text: str) -> Model:
        """Fit the paths that `text` lists, as the ensemble cell would, and make that `model`."""
        return self.fit(text).model()

    def next(self) -> "Run":
        """Go on with a run that was paused or interrupted."""
        with self._showing_progress():
            search(self._evaluator)
        return self

    def improve(self, seconds: float, **options: Any) -> "Run":
        """Search further, as `--more` does, and suggest a new ensemble.

        `options` are keywords of `solve` that leave the task as it is, such as `llm` or `engine`.
        """
        check_value("seconds", FLAGS["budget"], seconds)
        if options:
            change_options(self._evaluator, options)
        with self._showing_progress():
            improve(self._evaluator, seconds)
        return self

    def predict(
        self,
        data: Any = None,
        out: FilePath | None = None,
        *,
        reasons: bool = False,
        against: Any = None,
        tables: Any = None,
        **reading: Any,
    ) -> pd.DataFrame | Path:
        """Predict a table or a file: ids, predictions and probabilities, in the rows' order.

        With no data, a run on a competition folder gives its submission. With `out`, the rows
        stream into that CSV file, whose path is returned. `reading` is as for `read_table`.
        `reasons` adds three for each row's answer. `against` names the class that is bad for a
        row, or "high" or "low", and gives only reasons that lead towards it. Rows are looked
        up in `tables`, by default the run's own. `table` or `query` picks them from a database.
        """
        settings = {"tables": tables, **reading}
        predictions = predictions_of(self.fit(), data, reasons, against, settings)
        if out is None:
            return predictions.frame()
        predictions.write(file := Path(out).expanduser())
        return file

    def forecast(
        self,
        future: Any = None,
        history: Any = None,
        quantiles: Sequence[float] = (0.1, 0.5, 0.9),
        **reading: Any,
    ) -> pd.DataFrame:
        """Return the series and time columns, the forecast and its quantiles for each row wanted.

        `future` holds the series, time and known columns; by default it is the next `horizon`
        steps of each series. `history` replaces the table that the forecast starts from, with no
        new search. Each is a table or a file, and `reading` is as for `read_table`.
        """
        return Forecasts(self.fit(), future, history, quantiles, reading).frame()

    def export(self, folder: FilePath, *, single: bool = False) -> Path:
        """Write a folder that predicts without this package. `single` takes one path alone."""
        return export(self.fit(single=single), Path(folder).expanduser()).folder

    def check(self, data: Any, *, tables: Any = None, **reading: Any) -> ShownCheck:
        """Say whether new rows, and the model's results on them, are as in training.

        Returns `ok`, the `findings` and, where the rows have a target, the `score`. In a notebook
        it shows as a page with charts. Nothing is changed.
        """
        snapshot, rows, reading = with_fresh(self.fit(), data, {"tables": tables, **reading})
        return ShownCheck.of(check(snapshot, rows, reading), snapshot, data)

    def refit(
        self,
        data: Any,
        *,
        append: bool = False,
        fresh: bool = False,
        tables: Any = None,
        **reading: Any,
    ) -> Refit:
        """Train the same cells on new rows, or with `append` on old and new, without searching.

        Returns the `previous` model, its `score` and `check` on the unseen rows, what was
        `expected`, and the tables that the new model has `seen`. `fresh` forgets earlier refits.
        `tables` replaces the related tables, as in `predict`.
        """
        done = refit(self._evaluator, data, append, fresh, tables=tables, **reading)
        follow_refit(self._evaluator, done)
        return done

    def compare(self, *others: "Run", out: FilePath | None = None) -> pd.DataFrame:
        """Return a row for this run and for each of the others, and write them to `out` as CSV."""
        runs = {str(n): run.fit() for n, run in enumerate((self, *others), 1)}
        return comparison(runs, None if out is None else Path(out).expanduser())

    def explore(self) -> Page:
        """Show the target, the columns most related to it, the findings and the table itself."""
        from .outputs.explaining.explore import explore_run

        return explore_run(self.snapshot())

    def explain(self, *, by: Any = None, row: Any = None) -> Page:
        """Explain the model; or only each group of the column `by`, or the row with an id.

        For a forecast, `row` names one series or a list of them, which are drawn.
        """
        from .outputs.explaining.explain import explain

        return explain(self.fit(), by, row)

    def simple(self) -> Page:
        """Measure a sparse linear model, a scorecard and additive curves, and show their terms.

        The page's `prices` give the score that each loses to the ensemble, and `terms` their terms.
        """
        from .outputs.simple.page import simple_page
        from .run.simple import simple_models

        models = simple_models(self._evaluator)
        return simple_page(self.snapshot(), models)

    def report(self, file: FilePath = "report.html") -> Path:
        """Write a summary in plain words and the technical account, as HTML or Markdown."""
        from .outputs.report.document import write_report

        return write_report(self._evaluator, Path(file).expanduser())

    def notebook(self, file: FilePath = "notebook.ipynb") -> Path:
        """Write a notebook whose cells give this model again, with no search.

        A table or helper that came from no file is saved beside it, with the ending `.pkl`.
        """
        from .outputs.cells.notebook_file import write_notebook  # nbformat is slow to import

        return write_notebook(self._evaluator, Path(file).expanduser())

    def revise(self, subject: str, instruction: str = "", **options: Any) -> Revision:
        """Have the language model change a plan, or add one to a stage, and measure the result."""
        settings = self._options(options, LLM_FLAGS)
        return revise(self._evaluator, subject, instruction, settings, self._revised)

    def ask(self, question: str, **options: Any) -> Answer:
        """Ask the language model about this run. Any code in the answer calls the table `df`."""
        table = {"df": self._evaluator.source.frame}
        settings = self._options(options, (*LLM_FLAGS, "ignore", "knowledge"))
        return self.converse(question, settings, table)

    def converse(
        self,
        question: str,
        options: Options,
        namespace: MutableMapping[str, Any],
        show: Show | None = None,
        cell: str | None = None,
    ) -> Answer:
        """Like `ask`, for a front end that has variables, and may run the answer's code."""
        return ask_run(
            self._evaluator, question, options, Asker(namespace, self._turns, show, cell)
        )

    def _options(self, changes: dict[str, Any], allowed: Sequence[str]) -> Options:
        for name in changes:
            if name not in allowed:
                raise DSAgentError(f"{name!r} is no option of this call. {suggest(name, allowed)}")
        return Options.of(**vars(self.options) | changes)

    @contextmanager
    def _showing_progress(self) -> Iterator[None]:
        if self._evaluator.outbox.is_heard:
            yield
            return
        with (
            terminal_progress(self.options.progress) as bar,
            self.listening(bar),
            self.listening(log_notices),
        ):
            yield

    def __repr__(self) -> str:
        snapshot = self.snapshot()
        metric, blend = snapshot.table.metric, snapshot.blend
        parts = [", ".join(snapshot.task.target), f"{len(snapshot.ranked)} paths scored"]
        if blend is not None:
            parts.append(f"expected {metric.name} {metric.format(blend.estimate.value)}")
        return f"<Run: {'; '.join(parts)}>"
