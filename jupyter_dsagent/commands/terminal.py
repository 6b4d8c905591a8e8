"""`dsagent run` and `dsagent demo`: the whole job, from a file to a folder."""

import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from ..outputs.markup.panel import Panel
from ..runtime.errors import DSAgentError
from ..runtime.shell import command_line
from .arguments import Settings
from .cells.search import WORK_FOLDER
from .cells.starting import load_libraries, start_workers
from .context import Context
from .files import unused

if TYPE_CHECKING:
    from ..api import Run

DEMO_DATA = Path(__file__).with_name("demo_data")
DEMO_WORDS = "Predict who survived."
# Both were recorded after the sinking: a lifeboat's number, and a recovered body's.
DEMO_LEAKS = ("boat", "body")


def run(
    context: Context,
    file: Annotated[str, "A table's file, or a competition folder.", "FILE"],
    *,
    target: Annotated[tuple[str, ...], "The column to predict.", "COL"] = (),
    description: Annotated[str, "The task in words.", "TEXT"] = "",
    test: Annotated[str | None, "New rows to predict.", "FILE"] = None,
    out: Annotated[Path, "The folder for all that is written.", "DIR"] = Path("dsagent-out"),
    settings: Annotated[dict[str, Any], Settings()],
) -> None:
    """Search for a model of a table, and write it to a folder with a report and a notebook.

    The folder serves `dsagent predict DIR FILE`, and holds `predict.py`, which needs no dsagent.
    """
    from ..outputs.deploy.export_folder import check_unedited

    data, new_rows = context.data(file), test and context.data(test)
    if settings.get("pause"):
        raise DSAgentError("--pause needs a notebook to pause in. Use it with %%dsagent.")
    if out.exists() and not out.is_dir():
        raise DSAgentError(f"--out takes a folder, and {out} is a file. Name another.")
    check_unedited(out)
    found = _search(context, data, target, description, {"workdir": out, **settings})
    # Not at the top, so that the workers start before scikit-learn is loaded here.
    from ..outputs.standings.summaries import task_line
    from .results.deploy import write_and_tell
    from .scripts.running import outcome_facts

    found.export(out)
    found.report(out / "report.html")
    notebook = found.notebook(unused(out / "notebook.ipynb"))
    context.say(f"Wrote the model, predict.py, report.html and {notebook.name} to {out}.")
    snapshot = found.snapshot()
    facts = {"task": task_line(snapshot.table), "findings": snapshot.findings}
    context.answer(folder=out, **facts, **outcome_facts(snapshot))
    competition = snapshot.source.competition
    if new_rows or (competition and competition.test):
        write_and_tell(context, found, new_rows, out / "predictions.csv")


def demo(
    context: Context,
    *,
    open_: Annotated[bool, "Open the notebook in JupyterLab."] = False,
    out: Annotated[Path, "The folder for the notebook.", "DIR"] = Path("dsagent-demo"),
    budget: Annotated[float, "Wall seconds for the search.", "S"] = 30.0,
) -> None:
    """Search for a model of who survived the Titanic, print the ranking and write a notebook."""
    if open_ and importlib.util.find_spec("jupyterlab") is None:
        raise DSAgentError("--open needs JupyterLab. Install it with `pip install jupyterlab`.")
    out.mkdir(parents=True, exist_ok=True)
    for name in ("titanic3.csv", "CREDIT.txt"):
        if not (out / name).exists():  # an earlier demo read it, perhaps after an edit
            shutil.copyfile(DEMO_DATA / name, out / name)
    context.say(f"{(out / 'CREDIT.txt').read_text()}\nSearching for up to {budget:g} s.")
    settings = {"budget": budget, "ignore": DEMO_LEAKS, "workdir": out / WORK_FOLDER}
    found = _search(context, out / "titanic3.csv", ("survived",), DEMO_WORDS, settings)
    file = found.notebook(unused(out / "titanic.ipynb"))
    # By its path, since the environment may not be the active one.
    command = command_line(sys.executable, "-m", "jupyterlab", file)
    context.say(
        f"Wrote {file}, where each plan is a cell that you can edit. To open it:\n{command}"
    )
    if open_:
        subprocess.run([sys.executable, "-m", "jupyterlab", file.name], cwd=out, check=False)


def _search(
    context: Context, data: Path, target: tuple[str, ...], words: str, settings: dict[str, Any]
) -> "Run":
    options = context.options(**settings)
    start_workers(options)
    load_libraries()
    from ..api import start
    from ..outputs.standings.ranking import ROWS_SHOWN, add_ranking
    from ..outputs.standings.summaries import add_outcome, add_stages, understanding_panel

    found, _ = start(data, target, words, options)
    with found.listening(lambda event: None):  # the outcome repeats every notice
        context.tell(understanding_panel(found.state.understanding["summary"], found.snapshot()))
        with context.progress(options.progress) as show, found.listening(show):
            found.next()
        snapshot = found.fit()
    panel = add_stages(Panel(), snapshot.events)
    add_ranking(panel, snapshot, snapshot.entries[:ROWS_SHOWN])
    context.tell(add_outcome(panel, snapshot, snapshot.events))
    return found
