"""From the words that a user typed to the call of one command."""

import inspect
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..runtime.errors import DSAgentError, suggest
from ..settings import FLAGS, Flag
from .arguments import Argument, Parser, arguments_of
from .context import Context
from .table import NOTEBOOK, SEARCH, Command, Place, commands_in

HELP = ("--help", "-h")
RUN_NAME = Argument(
    "run_name", Flag("The run, where a notebook has several.", metavar="N"), typed_as="--name"
)
RUN_FOLDER = Argument(
    "run_name", Flag("The run's folder.", metavar="DIR"), positional=True, required=True
)
TRUST = Argument("trust_folder", FLAGS["trust"], typed_as="--trust")
BODY = Argument(
    "body_file", Flag("The cell's text, or - for stdin.", Path, "FILE"), typed_as="--file"
)
JSON = Argument("json", Flag("Write one JSON document, and nothing else, to stdout.", bool))


def dispatch(context: Context, words: Sequence[str], body: str = "") -> None:
    if not (words or body.strip()) or (len(words) == 1 and words[0] in (*HELP, "help")):
        context.say(overview(context.place))
        return
    command, words = find_command(context.place, words)
    parser = parser_for(command, context.place)
    if any(word in HELP for word in words):
        context.say(parser.format_help())
        return
    invoke(context, command, parser.keywords(words), body)


def invoke(context: Context, command: Command, keywords: dict[str, Any], body: str = "") -> None:
    context.run_name = keywords.pop(RUN_NAME.name, context.run_name)
    context.trust = keywords.pop(TRUST.name, False)
    function = command.load()
    if takes_body(command):
        keywords["body"] = _text_of(keywords.pop(BODY.name)) if BODY.name in keywords else body
    elif body.strip():
        raise DSAgentError(
            f"`%dsagent {command.name}` takes no text below its line. Write it with a single %, "
            "or move that text to another cell."
        )
    function(context, **keywords)


def takes_body(command: Command) -> bool:
    return "body" in inspect.signature(command.load()).parameters


def _text_of(file: Path) -> str:
    from ..runtime.reading.text import read_text

    text = sys.stdin.read() if str(file) == "-" else read_text(file.expanduser())
    if not text.strip():
        raise DSAgentError(f"--file {file} is empty. Write the cell's text into it.")
    return text


def find_command(place: Place, words: Sequence[str]) -> tuple[Command, Sequence[str]]:
    commands = commands_in(place)
    if words and words[0] in commands:
        return commands[words[0]], words[1:]
    if place is NOTEBOOK:
        return SEARCH, words
    raise DSAgentError(f"There is no command {words[0]!r}. {suggest(words[0], commands)}")


def parser_for(command: Command, place: Place) -> Parser:
    function = command.load()
    arguments = arguments_of(function)
    if command.on_run:
        arguments = [*arguments, RUN_NAME] if place is NOTEBOOK else [RUN_FOLDER, *arguments, TRUST]
    if place is not NOTEBOOK:
        # JSON is here for the help. The command line takes it out beforehand.
        arguments = [*arguments, *[BODY] * takes_body(command), JSON]
    prefix = "%%" if takes_body(command) else "%"
    prog = f"{prefix if place is NOTEBOOK else ''}dsagent {command.name}".strip()
    return Parser(prog, inspect.getdoc(function) or command.summary, arguments)


def overview(place: Place) -> str:
    rows = [f"  {name:<10}{command.summary}" for name, command in commands_in(place).items()]
    listing = "subcommands (each has --help):\n" + "\n".join(rows)
    if place is NOTEBOOK:
        return f"{parser_for(SEARCH, place).format_help()}\n{listing}"
    return f"usage: dsagent COMMAND ...\n\nA data-science agent for tables.\n\n{listing}"
