"""Which libraries fail to load here, and what would mend each."""

import importlib.util
import pickle
import traceback
from collections.abc import Iterable
from typing import Any

from ..runtime.errors import DSAgentError

BOOSTERS = {"lightgbm": "LightGBM", "xgboost": "XGBoost", "catboost": "CatBoost"}
EMBEDDING = ("huggingface_hub", "onnxruntime", "tokenizers")
# What supplies the modules that built-in cells import. Other names would be guesses.
PACKAGES = {
    **{name: name for name in (*BOOSTERS, "holidays", "optuna", "skrub", "torch")},
    **{name: name for name in EMBEDDING},
    "chronos": "chronos-forecasting",
}
# The modules that a plain install lacks, and the extra that has each.
EXTRAS = {
    "catboost": "catboost",
    "xgboost": "xgboost",
    "chronos": "pretrained",
    "torch": "pretrained",
    **dict.fromkeys(EMBEDDING, "pretrained"),
}
LOAD_ERRORS = (ImportError, OSError, ValueError)  # XGBoost raises a ValueError


def load_error(module: str) -> Exception | None:
    """Only an import tells: on macOS a booster installs without the OpenMP library it needs."""
    try:
        importlib.import_module(module)
    except LOAD_ERRORS as error:
        return error
    return None


def is_left_out(module: str) -> bool:
    """Whether this is an extra's library that is not installed, which is no fault."""
    return module in EXTRAS and importlib.util.find_spec(module) is None


def how_to_install(module: str) -> str:
    if module not in PACKAGES:
        return f"Install the package that provides {module}."
    command = f"`pip install {PACKAGES[module]}`"
    if module in EXTRAS:
        return f"Install the extra `{EXTRAS[module]}`, or run {command}."
    return f"Install it with {command}."


def left_out_notice(families: Iterable[str]) -> str:
    """Say which of the model families that the user named are not installed, if any."""
    return " ".join(
        f"{BOOSTERS[family]} is not installed, so it is not tried. {how_to_install(family)}"
        for family in filter(is_left_out, families)
    )


def remedy(error: Exception) -> str | None:
    """Say what to install, if the error arose from an import."""
    if isinstance(error, ModuleNotFoundError) and error.name and "." not in error.name:
        return how_to_install(error.name)
    running = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    modules = (frame for frame in running if frame.f_code.co_name == "<module>")
    loading = (frame.f_globals.get("__name__") for frame in modules)
    if (booster := next((name for name in loading if name in BOOSTERS), None)) is None:
        return None
    if "libgomp.so.1" in str(error):
        return f"{BOOSTERS[booster]} needs OpenMP: install libgomp1, and restart Python."
    if "libomp" in str(error):
        return f"{BOOSTERS[booster]} needs OpenMP: run `brew install libomp`, and restart Python."
    return f"Install it again with `pip install --force-reinstall --no-deps {booster}`."


def load_fitted(part: bytes) -> Any:
    """Unpickle a fitted plan, which may have been stored where more libraries loaded."""
    try:
        return pickle.loads(part)
    except LOAD_ERRORS as error:
        if (advice := remedy(error)) is None:
            raise
        raise DSAgentError(f"The model needs a library that does not load. {advice}") from error


def stand_in_notice(booster: str) -> str | None:
    """Return what the user must be told if a booster does not load, and otherwise None."""
    if (error := load_error(booster)) is None:
        return None
    return (
        f"{BOOSTERS[booster]} does not load, so scikit-learn's boosted trees stand in for it, and "
        f"other plans that need it are left out. {remedy(error) or error}"
    )
