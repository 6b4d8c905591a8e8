"""Each terminal command as a tool: its signature gives the schema, and its docstring the text."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ...runtime.errors import DSAgentError, suggest
from ...settings import LLM_FLAGS, Flag
from ..arguments import Argument, Parser
from ..dispatch import BODY, JSON, RUN_FOLDER, TRUST, parser_for, takes_body
from ..table import TERMINAL, Command, commands_in

# These install, listen, leave the folder, discard work or write cells for a notebook.
NOT_TOOLS = ("mcp", "serve", "demo", "engines", "remember", "doctor", "clean", "snapshots")
# These are the user's to decide: what is sent where, whose code is trusted, and the machine.
NOT_ARGUMENTS = {
    *LLM_FLAGS,
    *(BODY.name, JSON.name, TRUST.name, "trust", "author", "planner", "select", "prompts"),
    *("engine", "engine_budget", "pretrained", "knowledge", "query", "cluster", "workdir"),
    *("jobs", "memory", "pause", "progress"),
}
SHOWING_ROWS = ("explore", "row")  # a tool and an argument
SOURCE = Argument("source", Flag("The text of the cell."))
TYPES: dict[object, str] = {int: "integer", float: "number", bool: "boolean"}


@dataclass(frozen=True)
class Tool:
    command: Command
    share: str

    @cached_property
    def parser(self) -> Parser:
        return parser_for(self.command, TERMINAL)

    @cached_property
    def arguments(self) -> dict[str, Argument]:
        hidden = NOT_ARGUMENTS | set(() if self.share == "rows" else SHOWING_ROWS)
        offered = [each for each in self.parser.arguments if each.name not in hidden]
        if takes_body(self.command):
            offered.append(replace(SOURCE, required=self.command.name == "plan"))
        return {"dir" if each is RUN_FOLDER else each.name.rstrip("_"): each for each in offered}

    @property
    def listing(self) -> dict[str, Any]:
        schema = {
            "type": "object",
            "properties": {name: _schema(each) for name, each in self.arguments.items()},
            "required": [name for name, each in self.arguments.items() if each.required],
            "additionalProperties": False,
        }
        about = inspect.getdoc(self.command.load()) or self.command.summary
        return {"name": self.command.name, "description": about, "inputSchema": schema}

    def keywords(self, given: Mapping[str, Any]) -> tuple[dict[str, Any], str]:
        """Return the command's keywords and its cell's text, checked as typed words would be."""
        given = {name: value for name, value in given.items() if value is not None}
        for name in given:
            if name not in self.arguments:
                known = suggest(name, self.arguments)
                raise DSAgentError(f"The tool {self.command.name} takes no {name!r}. {known}")
        for name, argument in self.arguments.items():
            if argument.required and given.get(name, "") == "":
                raise DSAgentError(f"The tool {self.command.name} needs {name!r}. {argument.help}")
        typed = {
            self.arguments[name].name: texts
            for name, value in given.items()
            if (texts := _texts(name, self.arguments[name], value))
        }
        [source] = typed.pop(SOURCE.name, [""])
        return self.parser.converted(typed), source


def tools(share: str) -> dict[str, Tool]:
    hidden = (*NOT_TOOLS, *(() if share == "rows" else SHOWING_ROWS))
    commands = commands_in(TERMINAL).items()
    return {name: Tool(command, share) for name, command in commands if name not in hidden}


def _schema(argument: Argument) -> dict[str, Any]:
    flag = argument.flag
    schema: dict[str, Any] = {"type": TYPES.get(flag.parse, "string")}
    if flag.choices:
        schema["enum"] = list(flag.choices)
    if flag.repeatable:
        schema = {"type": "array", "items": schema}
    return schema | {"description": argument.help.replace(" Repeatable.", "")}


def _texts(name: str, argument: Argument, value: Any) -> list[str]:
    if argument.flag.parse is bool:
        if not isinstance(value, bool):
            raise DSAgentError(f"{name!r} is true or false, not {value!r}.")
        return ["true"] * value
    values = value if isinstance(value, list) and argument.flag.repeatable else [value]
    if not all(isinstance(each, str | int | float) for each in values):
        raise DSAgentError(f"{name!r} takes texts or numbers, not {value!r}. {argument.help}")
    return [str(each) for each in values]
