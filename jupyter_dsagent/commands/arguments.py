"""Reading a command's arguments, as its function's signature declares them.

    def predict(context, data: Annotated[str, "The new rows."], *, out: Annotated[Path, "Where."]):

A parameter before the `*` is positional, and one after it is a flag. `body` receives the text
below a cell magic's line. `Annotated[dict, Settings(...)]` receives the typed flags of `Options`.
"""

import argparse
import inspect
import shlex
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NoReturn

from ..runtime.errors import DSAgentError, suggest
from ..settings import DEFAULTS, FLAGS, Flag

NOT_TYPED = ("context", "body")


class Settings:
    """Marks the parameter that collects these flags of `Options`; with no names, all of them."""

    def __init__(self, *names: str) -> None:
        self.names = names or tuple(FLAGS)


@dataclass(frozen=True)
class Argument:
    name: str
    flag: Flag
    default: Any = None
    positional: bool = False
    required: bool = False
    into: str | None = None
    """The parameter that collects this argument, if it is one of `Options`."""
    typed_as: str | None = None

    @property
    def spelling(self) -> str:
        if self.positional:
            return self.flag.metavar or self.name.upper()
        return self.typed_as or "--" + self.name.rstrip("_").replace("_", "-")

    @property
    def placeholder(self) -> str:
        """What stands for the value in the help."""
        choices = self.flag.choices and "{" + ",".join(self.flag.choices) + "}"
        return self.flag.metavar or choices or self.name.rstrip("_").upper()

    @property
    def usage(self) -> str:
        if self.positional:
            return self.placeholder
        return self.spelling if self.flag.parse is bool else f"{self.spelling} {self.placeholder}"

    @property
    def help(self) -> str:
        shown = self.default not in (None, (), False, "") and not self.required
        value = f"{self.default:g}" if isinstance(self.default, float) else self.default
        repeat = " Repeatable." if self.flag.repeatable and not self.positional else ""
        return self.flag.help + repeat + (f" Default: {value}." if shown else "")


def arguments_of(function: Callable[..., None]) -> list[Argument]:
    found = []
    for parameter in inspect.signature(function, eval_str=True).parameters.values():
        if parameter.name in NOT_TYPED:
            continue
        kind, note, *metavar = typing.get_args(parameter.annotation)
        if isinstance(note, Settings):
            found += [Argument(n, FLAGS[n], DEFAULTS[n], into=parameter.name) for n in note.names]
            continue
        required = parameter.default is parameter.empty
        found.append(
            Argument(
                parameter.name,
                _flag(kind, Flag(note, metavar=metavar[0] if metavar else None)),
                default=None if required else parameter.default,
                positional=parameter.kind is not parameter.KEYWORD_ONLY,
                required=required,
            )
        )
    return found


def _flag(kind: Any, flag: Flag) -> Flag:
    origin, inner = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return _flag(inner[0], flag)
    if origin is Literal:
        return replace(flag, choices=inner)
    if origin in (list, tuple, Sequence):
        return _flag(inner[0], replace(flag, repeatable=True))
    return replace(flag, parse=kind)


def split_line(line: str) -> list[str]:
    """Split at spaces outside quotes. Backslashes, `$`, `#` and braces are ordinary text."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split = True
    lexer.commenters = lexer.escape = ""
    try:
        return list(lexer)
    except ValueError:
        raise DSAgentError(
            "A quote on the first line is not closed. Put the other kind of quote around a name "
            'that holds one, as in --target "driver\'s age". Sentences go on the lines below.'
        ) from None


class Parser(argparse.ArgumentParser):
    """Turns words into a function's keywords, and mistakes into one line with the remedy."""

    def __init__(self, prog: str, about: str, arguments: Sequence[Argument]) -> None:
        super().__init__(
            prog,
            description=about,
            add_help=False,
            allow_abbrev=False,
            argument_default=argparse.SUPPRESS,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        self.arguments = arguments
        for argument in arguments:
            self._add(argument)

    def _add(self, argument: Argument) -> None:
        flag = argument.flag
        details: dict[str, Any] = {"help": argument.help.replace("%", "%%")}
        if flag.parse is bool:
            self.add_argument(argument.spelling, dest=argument.name, action="store_true", **details)
            return
        details["metavar"] = argument.placeholder
        if argument.positional:
            optional = None if argument.required else "?"
            self.add_argument(argument.name, nargs="*" if flag.repeatable else optional, **details)
        else:
            self.add_argument(
                argument.spelling,
                dest=argument.name,
                action="append",
                required=argument.required,
                **details,
            )

    def error(self, message: str) -> NoReturn:
        raise DSAgentError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")

    def keywords(self, words: Sequence[str]) -> dict[str, Any]:
        self._check_flags(words)
        namespace, extra = self.parse_known_args(words)
        if extra:
            self.error(f"did not expect {extra[0]!r}. Put quotes around a name that has spaces")
        return self.converted(vars(namespace))

    def converted(self, typed: Mapping[str, Any]) -> dict[str, Any]:
        """The keywords for each argument's text, or texts."""
        keywords: dict[str, Any] = {each.into: {} for each in self.arguments if each.into}
        for argument in self.arguments:
            if argument.name in typed:
                holder = keywords[argument.into] if argument.into else keywords
                holder[argument.name] = _convert(argument, typed[argument.name])
        return keywords

    def _check_flags(self, words: Sequence[str]) -> None:
        known = [each.spelling for each in self.arguments if not each.positional]
        for word in words:
            flag = word.partition("=")[0]
            if flag.startswith("--") and " " not in flag and flag not in known:
                raise DSAgentError(f"`{self.prog}` has no {flag}. {suggest(flag, known)}")


def _convert(argument: Argument, typed: Any) -> Any:
    if argument.flag.parse is bool:
        return True
    texts = [typed] if isinstance(typed, str) else typed
    values = tuple(_value(argument, text) for text in texts)
    if argument.flag.repeatable:
        return values
    if len(set(texts)) > 1:
        raise DSAgentError(f"{argument.spelling} is given as {' and as '.join(texts)}. Keep one.")
    return values[0]


def _value(argument: Argument, text: str) -> Any:
    flag = argument.flag
    if flag.choices and text not in flag.choices:
        raise DSAgentError(f"{argument.spelling} cannot be {text!r}. {suggest(text, flag.choices)}")
    try:
        return flag.parse(text)
    except ValueError:
        wanted = "a whole number" if flag.parse is int else "a number"
        raise DSAgentError(f"{argument.spelling} takes {wanted}, not {text!r}.") from None
