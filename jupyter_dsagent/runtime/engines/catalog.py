"""The engines, and where their interpreters are."""

import importlib.util
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from ..errors import DSAgentError, suggest


@dataclass(frozen=True)
class Spec:
    title: str
    summary: str
    requirements: tuple[str, ...]
    least_seconds: float  # for one fit to be worth its start
    most_rows: int | None = None
    takes_weights: bool = False
    weights_note: str = ""  # where pretrained weights come from, and their licence
    newest_python: tuple[int, int] = (3, 13)


# The libraries that LightAutoML and FEDOT pin were built before NumPy 2 and pandas 3.
OLD_STACK = ("numpy<2", "pandas<3", "xgboost<2.1", "pyarrow<22")
ENGINES = {
    "autogluon": Spec(
        "AutoGluon",
        "a weighted ensemble of boosted trees and forests",
        ("autogluon.tabular[lightgbm,catboost,xgboost]==1.6.3",),
        least_seconds=5,
        takes_weights=True,
    ),
    "lightautoml": Spec(
        "LightAutoML",
        "a blend of linear models, LightGBM and CatBoost",
        ("lightautoml==0.4.2", *OLD_STACK),
        least_seconds=10,
        takes_weights=True,
        newest_python=(3, 11),
    ),
    "fedot": Spec(
        "FEDOT",
        "an evolutionary search over pipelines",
        ("fedot==0.7.5", *OLD_STACK),
        least_seconds=30,
        most_rows=50_000,
        newest_python=(3, 12),
    ),
    "tabicl": Spec(
        "TabICL",
        "a transformer pretrained on tables",
        ("tabicl==2.2.0", "pandas", "pyarrow"),
        least_seconds=10,
        most_rows=100_000,
        weights_note="It downloads its weights from Hugging Face (jingang/TabICL, BSD-3).",
    ),
    "tabpfn": Spec(
        "TabPFN",
        "a transformer pretrained on small tables",
        ("tabpfn==9.2.0", "pyarrow"),
        least_seconds=10,
        most_rows=5_000,
        weights_note="It downloads its weights after a login, for non-commercial use only.",
    ),
}


def engine_name(text: str) -> str:
    if text.lower() not in ENGINES:
        raise DSAgentError(f"There is no engine {text!r}. {suggest(text, ENGINES)}")
    return text.lower()


def variable(name: str) -> str:
    """Return the environment variable that points an engine at an existing interpreter."""
    return f"DSAGENT_{name.upper()}_PYTHON"


def environment(name: str) -> Path:
    """Return the folder in which `dsagent engines install` builds an engine."""
    default = platformdirs.user_data_path("jupyter_dsagent", appauthor=False) / "engines"
    return Path(os.environ.get("DSAGENT_ENGINES") or default).expanduser().absolute() / name


def python_in(folder: Path) -> Path:
    return folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def find_interpreter(name: str) -> Path | None:
    if named := os.environ.get(variable(name)):
        if not Path(named).expanduser().is_file():
            raise DSAgentError(f"{variable(name)} names {named}, which is no file. Correct it.")
        return Path(named).expanduser().absolute()
    # An install writes its requirements last.
    if (environment(name) / "requirements.txt").exists():
        return python_in(environment(name))
    return Path(sys.executable) if importlib.util.find_spec(name) else None


def interpreter(name: str) -> Path:
    if (found := find_interpreter(name)) is None:
        raise DSAgentError(
            f"{ENGINES[name].title} is not installed. Run `dsagent engines install {name}`, or "
            f"set {variable(name)} to a Python that has it."
        )
    return found
