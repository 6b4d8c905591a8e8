"""Commands that put a model to work: predict, export and compare."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from ...outputs.markup.panel import Panel
from ...runtime.errors import DSAgentError
from ...settings import FRESH, READING
from ..arguments import Settings
from ..cells.context import CellContext
from ..context import Context
from .operating import refuse_export

if TYPE_CHECKING:
    import pandas as pd

    from ...api import Run

Reading = Annotated[dict[str, Any], Settings(*READING, *FRESH)]
ROWS_SHOWN = 5
COLUMNS_SHOWN = 8
COMPUTED = re.compile(r"-?\d+\.\d{7,}(?:e-\d+)?")
UNNAMED = "unnamed"


def predict(
    context: Context,
    data: Annotated[
        str | None, "The new rows. Default: the competition's test file.", "DATA"
    ] = None,
    *,
    out: Annotated[Path | None, "Default: predictions.csv, or submission.csv.", "FILE"] = None,
    reasons: Annotated[bool, "Add three reasons for each row's answer."] = False,
    against: Annotated[
        str | None, "Give only reasons towards this class, or high or low.", "OUTCOME"
    ] = None,
    reading: Reading,
) -> None:
    """Write one prediction for each new row, with its ids and probabilities, to a CSV file.

    Without DATA, a run on a competition folder writes a submission shaped like the sample.
    """
    refuse_export(context, "predict.py", "IN.csv OUT.csv")
    rows = data and context.data(data)
    reading["tables"] = context.tables(reading.get("tables", ()))
    write_and_tell(context, context.run, rows, out, reasons, against, **reading)


def write_and_tell(
    context: Context,
    run: "Run",
    data: Any,
    out: Path | None,
    reasons: bool = False,
    against: str | None = None,
    **reading: Any,
) -> None:
    import pandas as pd

    from ...outputs.deploy.predict import predictions_of

    with showing(context) as panel:
        predictions = predictions_of(run.fit(), data, reasons, against, reading)
        default = Path("submission.csv" if predictions.sample else "predictions.csv")
        file = (out or default).expanduser()
        count = predictions.write(file)
        shape = f", shaped like {predictions.sample.name}," if predictions.sample else ""
        panel.line(f"Wrote {count:,} predictions{shape} to {file}.", "lead")
        context.answer(file=file, rows=count)
        head = pd.read_csv(file, nrows=ROWS_SHOWN, dtype=str, keep_default_na=False)
        head = head.iloc[:, :COLUMNS_SHOWN].apply(_short_numbers)
        panel.table(list(head.columns), head.to_numpy().tolist())


def _short_numbers(texts: "pd.Series") -> list[str]:
    """Round what was computed, and leave ids such as 1.10 as they are."""
    from ...outputs.markup.labels import labels

    return labels(float(text) if COMPUTED.fullmatch(text) else text for text in texts)


def export(
    context: Context,
    folder: Annotated[Path, "The folder to write.", "FOLDER"],
    *,
    single: Annotated[
        bool, "Export the ensemble's best path, fitted once: smaller and faster."
    ] = False,
) -> None:
    """Write a folder that predicts and trains without this package.

    It holds the model, its plans, predict.py, train.py, pinned requirements and a model card.
    """
    from ...outputs.deploy.export import export as write

    with showing(context) as panel:
        done = write(context.run.fit(single=single), folder.expanduser())
        panel.line(f"Exported the model ({done.size / 1e6:.1f} MB) to {done.folder}.", "lead")
        context.answer(folder=done.folder, bytes=done.size)
        panel.line("README.md there is its model card. In that folder, run:")
        panel.code("pip install -r requirements.txt\npython predict.py IN.csv OUT.csv")


def compare(
    context: Context,
    runs: Annotated[tuple[str, ...], "Run names or work folders. Default: all runs.", "RUN"] = (),
    *,
    out: Annotated[Path | None, "Also write the table to this CSV file.", "FILE"] = None,
    trust: Annotated[bool, "Open work folders that somebody else wrote."] = False,
) -> None:
    """Set runs side by side."""
    from ...outputs.standings.compare import comparison, comparison_panel

    snapshots = {name: run.fit() for name, run in _chosen(context, runs, trust)}
    if not snapshots:
        raise DSAgentError("There is no run to compare. Name work folders, or start a run first.")
    table = comparison(snapshots, out)
    panel = comparison_panel(table, [snapshot.table.metric for snapshot in snapshots.values()])
    if out:
        panel.line(f"Wrote the table to {out}.", "quiet")
    context.present(panel)


def _chosen(context: Context, names: tuple[str, ...], trust: bool) -> Iterator[tuple[str, "Run"]]:
    from ...api import load

    open_runs = context.runs if isinstance(context, CellContext) else {}
    for name in names or list(open_runs):
        if name == UNNAMED and "" in open_runs and name not in open_runs:
            name = ""
        context.run_name = name
        label = name or (f"({UNNAMED})" if UNNAMED in open_runs else UNNAMED)
        yield label, context.run if name in open_runs else load(name, trust=trust)


@contextmanager
def showing(context: Context) -> Iterator[Panel]:
    """Show a panel when the block ends, with the warnings that it raised."""
    panel = Panel()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield panel
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        panel.line(message, "warning")
    context.present(panel)
