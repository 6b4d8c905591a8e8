"""`dsagent engines`: list the AutoML engines, or install one."""

from typing import Annotated, Literal

from ...outputs.markup.panel import Panel
from ...runtime.engines.catalog import ENGINES, engine_name, environment, find_interpreter
from ...runtime.errors import DSAgentError, listed
from ..context import Context


def engines(
    context: Context,
    action: Annotated[
        Literal["install"] | None, "Build an engine's environment.", "install"
    ] = None,
    engine: Annotated[str | None, "The engine to install.", "NAME"] = None,
) -> None:
    """List the AutoML engines, or install one into an environment of its own.

    To use an interpreter that has an engine already, set DSAGENT_AUTOGLUON_PYTHON or the like.
    """
    if action is None:
        rows = [(name, spec.summary, state(name)) for name, spec in ENGINES.items()]
        context.present(Panel().table(("engine", "what it is", "interpreter"), rows))
        return
    if engine is None:
        raise DSAgentError(f"Name the engine to install: one of {listed(ENGINES)}.")
    from ...workers.environments import install

    name = engine_name(engine)
    spec = ENGINES[name]
    place = f"Installing {spec.title} into {environment(name)}: a gigabyte or more, and minutes."
    context.say(f"{place} {spec.weights_note}".strip())
    install(name)
    context.say(f"Installed. Add it to a search with --engine {name}.")


def state(name: str) -> str:
    try:
        return str(find_interpreter(name) or f"none: `dsagent engines install {name}`")
    except DSAgentError as error:
        return str(error)
