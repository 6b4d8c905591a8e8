"""The one folder under which an agent's tools read and write."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ...runtime.errors import DSAgentError
from .tools import Tool

NAMES_A_PATH = re.compile("FILE|DIR|FOLDER|DATA|RUN")


def inside(root: Path, word: str | Path) -> Path:
    """Refuse a path that leads out of the folder, by `..`, `~` or a link, and any address."""
    if "://" in str(word) or "\0" in str(word):
        raise DSAgentError(f"{str(word)!r} is no file. Name one under the server's folder.")
    path = Path(os.path.realpath(root / os.path.expanduser(word)))  # noqa: PTH111 - never raises
    if not path.is_relative_to(root):
        raise DSAgentError(
            f"{word} is outside the folder that `dsagent mcp` was started in. Name a path under "
            "it, or ask the user to copy the file there."
        )
    return path


def check_paths(root: Path, tool: Tool, keywords: Mapping[str, Any]) -> None:
    """Check all that a call names, with the defaults that it leaves and the files of a folder."""
    for word in _paths(tool, keywords):
        path = inside(root, word)
        for child in path.iterdir() if path.is_dir() and path != root else ():
            inside(root, child.relative_to(root))


def _paths(tool: Tool, keywords: Mapping[str, Any]) -> Iterator[str | Path]:
    for argument in tool.arguments.values():
        holder = keywords[argument.into] if argument.into else keywords
        value, placeholder = holder.get(argument.name, argument.default), argument.placeholder
        for each in value if isinstance(value, tuple) else [value]:
            if isinstance(each, Path):
                yield each
            elif isinstance(each, str) and NAMES_A_PATH.search(placeholder):
                yield from {each, each.partition("=")[2]} - {""}  # as in NAME=FILE
