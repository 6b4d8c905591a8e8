"""`dsagent doctor`: what is installed, and what would stop a run."""

import importlib
import os
import platform
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from ...outputs.markup.panel import Panel
from ...plans.libraries import how_to_install, is_left_out, load_error
from ...runtime.engines.catalog import ENGINES
from ...runtime.errors import DSAgentError
from ..context import Context
from .engines import state

LIBRARIES = ("numpy", "pandas", "sklearn", "skrub", "xgboost", "lightgbm", "catboost", "optuna")
EXTENSION = "jupyter-dsagent"
Row = tuple[str, str]


def doctor(context: Context) -> None:
    """Check the libraries, the JupyterLab extension, the engines and the language model.

    Nothing is sent anywhere, and no key is shown.
    """
    panel = Panel().line(f"jupyter_dsagent {metadata.version('jupyter_dsagent')}", "lead")
    rows = [("Python", f"{platform.python_version()} on {platform.system()}")]
    broken = []
    for name in LIBRARIES:
        if is_left_out(name):
            rows.append((name, f"optional, and not installed. {how_to_install(name)}"))
        elif error := load_error(name):
            rows.append((name, f"does not load: {' '.join(str(error).split())}"))
            broken.append(name)
        else:
            rows.append((name, importlib.import_module(name).__version__))
    rows += [*_front_ends(), ("language model", _language_model(context.options().llm))]
    rows += [(name, state(name)) for name in ENGINES]
    context.present(panel.table(("", ""), rows))
    if broken:
        raise DSAgentError(
            f"Cannot load {', '.join(broken)}. Install again with pip. On macOS, XGBoost and "
            "LightGBM also need `brew install libomp`."
        )


def _front_ends() -> Iterator[Row]:
    from jupyter_core.paths import jupyter_path

    for name in ("jupyterlab", "notebook", "ipywidgets"):
        found = next(iter(metadata.distributions(name=name)), None)
        yield name, found.version if found else "not in this environment"
    folders = (Path(folder, EXTENSION) for folder in jupyter_path("labextensions"))
    folder = next((each for each in folders if (each / "package.json").exists()), None)
    missing = "not found. Install this package where JupyterLab runs, then reload the page"
    yield "extension", f"installed in {folder}" if folder else missing


def _language_model(name: str | None) -> str:
    from ...llm.endpoint import Endpoint

    if name is None:
        return "none, so nothing leaves this machine. Name one with --llm or DSAGENT_LLM"
    endpoint = Endpoint.named(name)
    try:
        endpoint.check()
    except DSAgentError as error:
        return str(error)
    key = "is set" if os.environ.get(endpoint.key_variable) else "is not set"
    return f"{endpoint.model} at {endpoint.place}; {endpoint.key_variable} {key}"
