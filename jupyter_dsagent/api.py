"""The Python interface. The magics and the command line are thin layers over it."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from .assistant.ask import Answer, ask_run
from .assistant.revise import Revision, revise
from .ensemble.blending import score_holdout
from .intake.opening import load_session, open_session
from .outputs.deploy.export import export
from .outputs.deploy.predict import Predictions
from .outputs.markup.page import Page
from .outputs.standings.compare import comparison
from .outputs.standings.leaderboard import leaderboard
from .outputs.standings.progress import terminal_progress
from .plans.plan import Plan
from .record.blend import Estimate
from .record.outbox import log_notices
from .run.refit import Refit, refit
from .run.session import Session
from .runtime.errors import DSAgentError, suggest
from .runtime.model import Model
from .settings import LLM_FLAGS, Options, as_tuple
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
        The training rows, a file of them, or a competition folder.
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
    run = Run(open_session(data, targets, description or "", settings))
    with run._showing_progress():
        run._session.search()
    return run


def load(workdir: FilePath, *, trust: bool = False) -> "Run":
    """Open the finished or interrupted run that last wrote to a work folder.

    Opening can run code, so a folder that somebody else wrote needs `trust=True`.
    """
    return Run(load_session(workdir, trust))


class Run:
    """One task on one table, with its plans and measurements. `solve` and `load` make one."""

    def __init__(self, session: Session) -> None:
        self._session = session

    @property
    def model(self) -> Model:
        """The ensemble as a fitted scikit-learn estimator, up to date with the plans."""
        return self._session.ensemble().model()

    @property
    def leaderboard(self) -> pd.DataFrame:
        """Every path tried, best first. Only a current one has a score."""
        return leaderboard(self._session.snapshot())

    @property
    def estimate(self) -> Estimate:
        """The score to expect on new rows: `value`, and the 90% interval `low` to `high`."""
        blend = self._session.ensemble().blend
        assert blend is not None
        return blend.estimate

    @property
    def holdout_score(self) -> float | None:
        """The model's score on the rows that `holdout` kept untouched, if it was given."""
        table = self._session.bench.table
        return None if table.holdout is None else score_holdout(table, self.model)

    @property
    def findings(self) -> list[Finding]:
        """What you should know about the table. Each has a `kind`, `column` and `message`."""
        return list(self._session.snapshot().findings)

    @property
    def plans(self) -> Mapping[str, Plan]:
        """Each plan by name, with its `source` and `author`."""
        return self._session.plans

    @property
    def task(self) -> Task:
        """The target, metric and validation scheme, as the task cell gives them."""
        return self._session.bench.table.task

    def input(self, name: str) -> pd.DataFrame:
        """Return the frame that a plan receives, to try things on."""
        return self._session.input(name)

    def plan(self, name: str, source: str) -> pd.DataFrame:
        """Add or change a plan as its cell would, and return its rows of the leaderboard."""
        self._session.define(name, source)
        self._session.measure_plan(name)
        snapshot = self._session.snapshot()
        return leaderboard(snapshot)[[name in entry.path for entry in snapshot.entries]]

    def ensemble(self, text: str) -> Model:
        """Fit the paths that `text` lists, as the ensemble cell would, and make that `model`."""
        return self._session.ensemble(text).model()

    def next(self) -> "Run":
        """Go on with a run that was paused or interrupted."""
        with self._showing_progress():
            self._session.search()
        return self

    def improve(self, seconds: float) -> "Run":
        """Search further, as `--more` does, and suggest a new ensemble."""
        with self._showing_progress():
            self._session.improve(seconds)
        return self

    def predict(
        self,
        data: Any = None,
        out: FilePath | None = None,
        *,
        reasons: bool = False,
        **reading: Any,
    ) -> pd.DataFrame | Path:
        """Predict a table or a file: ids, predictions and probabilities, in the rows' order.

        With no data, a run on a competition folder gives its submission. With `out`, the rows
        stream into that CSV file, whose path is returned. `reading` is as for `read_table`.
        """
        predictions = Predictions(self._session.ensemble(), data, reasons, reading)
        if out is None:
            return predictions.frame()
        predictions.write(file := Path(out).expanduser())
        return file

    def export(self, folder: FilePath, *, single: bool = False) -> Path:
        """Write a folder that predicts without this package. `single` takes the best path alone."""
        snapshot = self._session.single() if single else self._session.ensemble()
        return export(snapshot, Path(folder).expanduser()).folder

    def refit(self, data: Any, *, append: bool = False, **reading: Any) -> Refit:
        """Train the same cells on new rows, or with `append` on old and new, without searching.

        Returns the `previous` model, its `score` on the unseen rows, and what was `expected`.
        """
        return refit(self._session, data, append, **reading)

    def compare(self, *others: "Run", out: FilePath | None = None) -> pd.DataFrame:
        """Return a row for this run and for each of the others, and write them to `out` as CSV."""
        runs = {str(n): run._session.ensemble() for n, run in enumerate((self, *others), 1)}
        return comparison(runs, None if out is None else Path(out).expanduser())

    def explore(self) -> Page:
        """Show the target, the columns most related to it, the findings and the table itself."""
        from .outputs.explaining.explore import explore

        snapshot = self._session.snapshot()
        return explore(snapshot.table, snapshot.profile, snapshot.findings)

    def explain(self, *, by: Any = None, row: Any = None) -> Page:
        """Explain the model; or only score each group of column `by`, or explain one row label."""
        from .outputs.explaining.explain import explain

        return explain(self._session.ensemble(), by, row)

    def report(self, file: FilePath = "report.html") -> Path:
        """Write a summary in plain words and the technical account, as HTML or Markdown."""
        from .outputs.report.document import write_report

        return write_report(self._session, Path(file).expanduser())

    def notebook(self, file: FilePath = "notebook.ipynb") -> Path:
        """Write a notebook whose cells give this model again, with no search.

        A table or helper that came from no file is saved beside it, with the ending `.pkl`.
        """
        from .outputs.cells.notebook_file import write_notebook  # nbformat is slow to import

        return write_notebook(self._session, Path(file).expanduser())

    def revise(self, subject: str, instruction: str = "", **options: Any) -> Revision:
        """Have the language model change a plan, or add one to a stage, and measure the result."""
        return revise(self._session, subject, instruction, self._options(options, LLM_FLAGS))

    def ask(self, question: str, **options: Any) -> Answer:
        """Ask the language model about this run. Any code in the answer calls the table `df`."""
        table = {"df": self._session.bench.source.frame}
        settings = self._options(options, (*LLM_FLAGS, "ignore", "knowledge"))
        return ask_run(self._session, question, settings, table)

    def _options(self, changes: dict[str, Any], allowed: Sequence[str]) -> Options:
        for name in changes:
            if name not in allowed:
                raise DSAgentError(f"{name!r} is no option of this call. {suggest(name, allowed)}")
        return Options.of(**vars(self._session.options) | changes)

    @contextmanager
    def _showing_progress(self) -> Iterator[None]:
        session = self._session
        with (
            terminal_progress(session.options.progress) as bar,
            session.listening(bar),
            session.listening(log_notices),
        ):
            yield

    def __repr__(self) -> str:
        snapshot = self._session.snapshot()
        metric, blend = snapshot.table.metric, snapshot.blend
        parts = [", ".join(snapshot.task.target), f"{len(snapshot.ranked)} paths scored"]
        if blend is not None:
            parts.append(f"expected {metric.name} {metric.format(blend.estimate.value)}")
        return f"<Run: {'; '.join(parts)}>"
