"""Tab completion on a magic's line: subcommands, flags, choices, frames, columns and plans."""

import re
import shlex
from collections.abc import Iterable, Sequence
from typing import Any

from ..commands.arguments import Argument, split_line
from ..commands.cells.context import CellContext
from ..commands.dispatch import find_command, parser_for
from ..commands.table import NOTEBOOK, SEARCH, commands_in
from ..runtime.errors import DSAgentError
from ..settings import STAGES

LINE = re.compile(
    r"""\s*%%?dsagent[ \t]+(?P<done>(?:(?:[^\s"']|"[^"]*"|'[^']*')*[ \t])*)(?P<word>.*)"""
)
PLAN_METAVARS = ("STAGE/NAME", "STAGE[/NAME]", "PLAN")


def complete(line: str, context: CellContext) -> tuple[str, list[str]] | None:
    """Return the word being typed and what it may become, or None on another kind of line."""
    match = LINE.fullmatch(line)
    if match is None:
        return None
    word = match["word"]
    quote = word[0] if word.startswith(("'", '"')) else ""
    typed = word.removeprefix(quote).casefold()
    try:
        choices = list(_choices(split_line(match["done"]), word, context))
    except DSAgentError:  # nothing can be offered for a line that is already wrong
        choices = []
    fitting = (choice for choice in choices if choice.casefold().startswith(typed))
    return word, [f"{quote}{choice}{quote}" if quote else _quoted(choice) for choice in fitting]


def _quoted(choice: str) -> str:
    return shlex.quote(choice) if re.search(r"""[\s"']""", choice) else choice


def _choices(words: Sequence[str], word: str, context: CellContext) -> Iterable[str]:
    command, rest = find_command(NOTEBOOK, words)
    arguments = parser_for(command, NOTEBOOK).arguments
    flags = {each.spelling: each for each in arguments if not each.positional}
    waiting = flags.get(rest[-1]) if rest else None
    if waiting and waiting.flag.parse is not bool:
        return _values(waiting, rest, context)
    positional = next((each for each in arguments if each.positional), None)
    if word.startswith("-") or positional is None or (rest and not positional.flag.repeatable):
        return [*flags, "--help"]
    subcommands = commands_in(NOTEBOOK) if command is SEARCH else ()
    return [*_values(positional, rest, context), *subcommands]


def _values(argument: Argument, words: Sequence[str], context: CellContext) -> Iterable[str]:
    metavar = argument.flag.metavar
    if argument.spelling == "--name":
        return filter(None, context.runs)
    if argument.name == "metric":
        from ..task.metrics.names import DEFINITIONS

        return DEFINITIONS
    if metavar == "COL":
        return _columns(words, context)
    if metavar == "DATA":
        return context.frames()
    if metavar in PLAN_METAVARS:
        plans = (name for run in context.runs.values() for name in run.plans)
        return dict.fromkeys([*plans, *(f"{stage}/" for stage in STAGES)])
    return argument.flag.choices


def _columns(words: Sequence[str], context: CellContext) -> Iterable[str]:
    names = [word for word in words if word in context.frames()] or context.frames()
    frames: list[Any] = [context.namespace[name] for name in names]
    columns = (c for f in frames for c in getattr(f, "column_names", getattr(f, "columns", ())))
    return dict.fromkeys(map(str, columns))
