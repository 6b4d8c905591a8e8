"""Turn a template and its values into the finished text of a cell.

A template is shaped like its cell. In the opening docstring a value becomes prose, and below it
a Python literal, so that no column name or value of the user's can become code.
"""

import ast
import math
import re
import subprocess
import textwrap
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
import sklearn
from ruff import find_ruff_bin

from jupyter_dsagent.planners.recipes.selectors import selector

WIDTH = 96
NAMES_IN_PROSE = 5
SKLEARN = tuple(map(int, sklearn.__version__.split(".")[:2]))
NETWORKS_TAKE_WEIGHTS = SKLEARN >= (1, 7)  # and a Poisson loss
# Before that version `TargetEncoder` takes a number of folds, and since then it warns of `shuffle`.
ENCODER_TAKES_FOLDS = SKLEARN >= (1, 9)
_LONE_ITEM = r' +(?:"(?:[^"\\\n]|\\.)*"|-?[\d.]+),\n'
_LONE_ARGUMENT = r" +\w+=.*,\n"


class Code(str):
    """Source text of our own, which goes into a cell as it is."""


def render(template: Path, values: Mapping[str, Any], frame: pd.DataFrame | None = None) -> str:
    """Return the formatted cell. `frame` is what the `columns` filter selects from."""
    docstring, body = _compiled(template)
    source = f"{_docstring(docstring.render(values))}\n{body.render(values, _frame=frame)}"
    return _pack_lists(_format(_drop_unused_imports(source)))


def code_lines(source: str) -> int:
    """Count the lines that are not blank, from the first statement after the imports."""
    body = ast.parse(source).body[1:]
    first = next(node for node in body if not isinstance(node, ast.Import | ast.ImportFrom))
    start = min(node.lineno for node in [first, *getattr(first, "decorator_list", [])])
    return sum(bool(line.strip()) for line in source.split("\n")[start - 1 :])


def literal(value: Any) -> str:
    """Return Python source that evaluates to the value."""
    if isinstance(value, Code):
        return value
    if isinstance(value, np.generic | np.ndarray):
        return literal(value.tolist())
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{literal(k)}: {literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(literal, value))}{',' * (len(value) == 1)})"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if value is None or isinstance(value, str | int | float):
        return repr(value)
    raise TypeError(f"A cell cannot hold {type(value).__name__} as a literal: {value!r}")


def code(pattern: str, *values: Any) -> Code:
    """Fill each `{}` of our own source text with a literal: `code("X[{}]", name)`."""
    return Code(pattern.format(*map(literal, values)))


def regex(pattern: str) -> Code:
    """Write a regular expression as a raw string where one can hold it."""
    fits = pattern.isprintable() and '"' not in pattern and not pattern.endswith("\\")
    return Code(f'r"{pattern}"' if fits else repr(pattern))


def prose(value: Any) -> str:
    """Write a value for a sentence: a list as "a, b and c", a long one cut short."""
    if not isinstance(value, list | tuple):
        return " ".join(str(value).split())
    words = [prose(item) for item in value]
    if len(words) > NAMES_IN_PROSE:
        words[NAMES_IN_PROSE - 1 :] = [f"{len(words) - NAMES_IN_PROSE + 1:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


@jinja2.pass_context
def _columns(context: jinja2.runtime.Context, names: list[str]) -> Code:
    return Code(selector(list(names), context["_frame"]))


@cache
def _compiled(template: Path) -> tuple[jinja2.Template, jinja2.Template]:
    text = template.read_text(encoding="utf-8")
    parts = re.fullmatch(r'"""(.*?)"""\n(.*)', text, re.DOTALL)
    if parts is None:
        raise ValueError(f"{template} must start with a docstring in triple double quotes.")
    return (
        _environment(template.parent, prose, trim=False).from_string(parts[1]),
        _environment(template.parent, literal, trim=True).from_string(parts[2]),
    )


@cache
def _environment(folder: Path, finalize: Any, trim: bool) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folder),
        finalize=finalize,
        undefined=jinja2.StrictUndefined,
        trim_blocks=trim,
        lstrip_blocks=trim,
        keep_trailing_newline=True,
    )
    environment.filters.update(code=Code, regex=regex, columns=_columns, percent=percent)
    environment.globals.update(
        encoder_takes_folds=ENCODER_TAKES_FOLDS, networks_take_weights=NETWORKS_TAKE_WEIGHTS
    )
    return environment


def percent(share: float) -> str:
    """Write a share for a sentence, never rounding a small one to nothing."""
    return "under 1%" if 0 < share < 0.005 else f"{share:.0%}"


def _docstring(text: str) -> str:
    paragraphs = [_escape(" ".join(part.split())) for part in text.strip().split("\n\n")]
    filled = [
        textwrap.fill(part, WIDTH - 3, break_long_words=False, break_on_hyphens=False)
        for part in paragraphs
    ]
    return '"""' + "\n\n".join(filled) + '\n"""'


def _escape(text: str) -> str:
    visible = "".join(c if c.isprintable() and c != "\\" else ascii(c)[1:-1] for c in text)
    return re.sub(r'^"|"{3,}', lambda quotes: '\\"' * len(quotes[0]), visible)


def _drop_unused_imports(source: str) -> str:
    """Let a template import all that any of its branches needs."""
    tree = ast.parse(source)
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    lines = source.split("\n")
    for node in reversed(tree.body):
        if isinstance(node, ast.Import | ast.ImportFrom):
            node.names = [n for n in node.names if (n.asname or n.name).split(".")[0] in used]
            lines[node.lineno - 1 : node.end_lineno] = [ast.unparse(node)] if node.names else []
    return "\n".join(lines)


def _format(source: str) -> str:
    command = [find_ruff_bin(), "format", "--isolated", "--no-cache", f"--line-length={WIDTH}", "-"]
    done = subprocess.run(command, input=source, capture_output=True, encoding="utf-8", check=True)
    return done.stdout


def pack_arguments(source: str) -> str:
    """Put several keyword arguments on a line, for a cell that would otherwise run long."""
    return _pack_lists(source, _LONE_ARGUMENT)


def _pack_lists(source: str, lone: str = _LONE_ITEM) -> str:
    """Fill the lines of a list that the formatter spread out at one item a line."""

    def pack(run: re.Match[str]) -> str:
        lines, *rest = ([line] for line in run[0].split("\n")[:-1])
        for (item,) in rest:
            if len(lines[-1]) + 1 + len(item.strip()) <= WIDTH:
                lines[-1] += " " + item.strip()
            else:
                lines.append(item)
        return "\n".join(lines) + "\n"

    return re.sub(rf"^(?:{lone}){{3,}}", pack, source, flags=re.MULTILINE)
