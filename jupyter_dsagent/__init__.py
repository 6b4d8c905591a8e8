"""A data-science agent for Jupyter: measured machine-learning plans in editable cells.

The names in `__all__` are public. They load on first use, so that `%load_ext` stays quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .runtime.importing import import_uncollected

if TYPE_CHECKING:
    from .api import Run, load, solve
    from .runtime.engines.estimator import Engine
    from .runtime.errors import DSAgentError
    from .runtime.reading.table import read_table
    from .runtime.related.sources import read_tables

__version__ = "0.1.0"
__all__ = ["DSAgentError", "Engine", "Run", "load", "read_table", "read_tables", "solve"]

_HOMES = {
    "Engine": ".runtime.engines.estimator",
    "DSAgentError": ".runtime.errors",
    "read_table": ".runtime.reading.table",
    "read_tables": ".runtime.related.sources",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_uncollected(_HOMES.get(name, ".api"), __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def load_ipython_extension(shell: Any) -> None:
    """Register the magics. IPython calls this for `%load_ext jupyter_dsagent`."""
    import_module(".notebook.magics", __name__).load_ipython_extension(shell)
