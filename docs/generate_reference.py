"""Write reference.md from the command table and the public API: python generate_reference.py"""

import inspect
from pathlib import Path

from jupyter_dsagent import load, read_table, solve
from jupyter_dsagent.api import Run
from jupyter_dsagent.commands.arguments import Argument
from jupyter_dsagent.commands.dispatch import parser_for
from jupyter_dsagent.commands.table import NOTEBOOK, SEARCH, TERMINAL, Command, Place, commands_in
from jupyter_dsagent.settings import DEFAULTS, FLAGS

REFERENCE = Path(__file__).with_name("reference.md")
OPENING = """# Reference

[Magics](#magics) · [Command line](#command-line) · [Options](#options) · [Python](#python)

`python docs/generate_reference.py` writes this page from the code. `--help` shows the same text."""
OPTIONS = """## Options

Each is a flag of `%%dsagent` and `dsagent run`, a keyword of `solve` (`--llm-budget` is
`llm_budget`) and a default that `%config DSAgent.budget = 30` changes."""


def reference() -> str:
    options = [Argument(name, flag, DEFAULTS[name]) for name, flag in FLAGS.items()]
    members = [(f"run.{name}", member) for name, member in vars(Run).items() if name[0] != "_"]
    functions = [(function.__name__, function) for function in (solve, load, read_table)]
    parts = [
        OPENING,
        "## Magics",
        *(command(each, NOTEBOOK) for each in (SEARCH, *commands_in(NOTEBOOK).values())),
        "## Command line",
        "A mistake is one line on standard error, with exit status 2.",
        *(command(each, TERMINAL) for each in commands_in(TERMINAL).values()),
        OPTIONS,
        table(options),
        "## Python",
        *(member(name, value) for name, value in (*functions, *members)),
    ]
    return "\n\n".join(parts) + "\n"


def command(entry: Command, place: Place) -> str:
    parser = parser_for(entry, place)
    takes_every_option = {each.name for each in parser.arguments} >= FLAGS.keys()
    own = [each for each in parser.arguments if not (takes_every_option and each.into)]
    rest = "It also takes every [option](#options)." if takes_every_option else ""
    parts = (f"### `{parser.prog}`", parser.description, own and table(own), rest)
    return "\n\n".join(filter(None, parts))


def table(arguments: list[Argument]) -> str:
    rows = (f"| `{each.usage}` | {each.help.replace('|', '&#124;')} |" for each in arguments)
    return "\n".join(["| argument | meaning |", "|---|---|", *rows])


def member(name: str, value: object) -> str:
    if inspect.isfunction(value):
        parameters = inspect.signature(value).parameters.values()
        bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
        name += str(inspect.Signature(bare))
    return f"### `{name}`\n\n{inspect.getdoc(value) or ''}".rstrip()


if __name__ == "__main__":
    REFERENCE.write_text(reference(), encoding="utf-8")
