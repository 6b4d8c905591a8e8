"""Commands for a model in service: check and serve."""

from pathlib import Path
from typing import Annotated, Any

from ...record.folder import MARKER
from ...runtime.errors import DSAgentError
from ...settings import FRESH, READING
from ..arguments import Settings
from ..context import Context
from ..table import TERMINAL


def check(
    context: Context,
    data: Annotated[str, "The new rows, with their target where it has come.", "DATA"],
    *,
    out: Annotated[Path | None, "Also write the page to an .html or .md file.", "FILE"] = None,
    reading: Annotated[dict[str, Any], Settings(*READING, *FRESH)],
) -> None:
    """Say whether new rows, and the model's predictions and score on them, are as in training.

    Nothing is changed. In a terminal, the exit status is 1 if they are not.
    """
    refuse_export(context, "check.py", "IN.csv")
    reading["tables"] = context.tables(reading.get("tables", ()))
    found = context.run.check(context.data(data), **reading)
    page = found.page(charts=context.place is not TERMINAL)
    if out is not None:
        page.line(f"Wrote {found.save(out)}.", "quiet")
    context.answer(**found.plain())
    context.present(page)


def serve(
    context: Context,
    *,
    port: Annotated[int, "The port to listen on. 0 takes any free one.", "N"] = 8000,
    host: Annotated[str, "The address. By default, this machine alone.", "ADDRESS"] = "127.0.0.1",
    max_body: Annotated[float, "The largest request, in megabytes.", "MB"] = 10.0,
    settings: Annotated[dict[str, Any], Settings("tables")],
) -> None:
    """Answer POST /predict, a JSON list of rows, with the rows that predict gives.

    GET /health says that it is up, and /docs describes the columns. It has no passwords.
    """
    from ...outputs.deploy.shipping import interface_of
    from ...run.related import with_fresh
    from ...runtime import serving

    def announce(url: str) -> None:
        context.say(f"Listening on {url}. {url}/docs describes the routes.")
        context.answer(url=url)
        context.ready()

    refuse_export(context, "serve.py", f"--port {port}")
    tables = context.tables(settings.get("tables", ()))
    snapshot, _, _ = with_fresh(context.run.fit(), None, {"tables": tables})
    app = serving.application(snapshot.model(), interface_of(snapshot), max_body)
    serving.serve(app, host, port, announce)


def refuse_export(context: Context, name: str, arguments: str) -> None:
    """An export has a script for the job, and no run."""
    script = Path(context.run_name, name)
    if context.place is TERMINAL and script.exists() and not script.with_name(MARKER).exists():
        raise DSAgentError(f"{script.parent} is an export. Run: python {script} {arguments}")
