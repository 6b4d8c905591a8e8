"""A knowledge folder: plans in the cell's format, Markdown notes and Python helpers."""

import ast
import json
import os
import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ...plans.compiling import free_names
from ...plans.plan import Plan, check_name
from ...runtime.cells import Cell
from ...runtime.errors import DSAgentError
from ...runtime.reading.text import read_text
from ...settings import STAGES

HEADER = re.compile(r"\s*(?:# *)?%%dsagent +plan +(\S+).*\n")
RECORD = re.compile(r"^# Remembered: (\{.*\})\n", re.MULTILINE)
ORIGIN = re.compile(r"^# From the knowledge folder: .*\n", re.MULTILINE)
CELL_MODULE = "__plan__"  # of all that `Cell.run` defines
MOST_FILES = 2_000
LONGEST_HELPER_SHOWN = 12  # lines
ITEMS_RETRIEVED = 5


@dataclass(frozen=True)
class KnownPlan:
    plan: Plan
    file: str
    gain: float = 0.0  # as a share of the loss, where it was measured
    columns: tuple[str, ...] = ()  # of the table, that it is known to read


@dataclass(frozen=True)
class Item:
    """A note's section or a helper, as a language model is shown it."""

    name: str
    text: str


class Knowledge:
    """Reads each kind of file when it is first needed. Without a folder, it is empty."""

    def __init__(self, folder: str | os.PathLike[str] | None) -> None:
        self.folder = None if folder is None else Path(folder).expanduser()
        if self.folder is not None and not self.folder.is_dir():
            raise DSAgentError(f"The knowledge folder {folder} does not exist. Create it first.")

    @cached_property
    def plans(self) -> list[KnownPlan]:
        """The plans, those with the largest remembered gain first."""
        found = [_plan(file, text) for file, text in self._python.items() if _name(file, text)]
        return sorted(found, key=lambda known: -known.gain)

    @cached_property
    def helpers(self) -> dict[str, Any]:
        """The public functions and classes. Plans use them like names of the notebook."""
        helpers: dict[str, Any] = {}
        for file, source, definitions in self._modules():
            try:
                defined = Cell(file, source).run()
            except Exception as error:
                raise DSAgentError(f"The helper file {file} raised {error!r}. Mend it.") from error
            for name in (node.name for node in definitions):
                if name in helpers:
                    raise DSAgentError(f"{file} defines the helper {name} again. Rename one.")
                helpers[name] = defined[name]
        return helpers

    def over(self, namespace: Mapping[str, Any]) -> Mapping[str, Any]:
        """The notebook's names as they come and go, and behind them the helpers."""
        return ChainMap(_WithoutLent(namespace), self.helpers)  # type: ignore[arg-type]

    def lend(self, namespace: MutableMapping[str, Any], cells: Iterable[str]) -> None:
        """Bind the helpers that ordinary cells call. Plans pass over these copies, which age."""
        called = {name for cell in cells for name in free_names(cell)}
        for name, helper in self.helpers.items():
            if _is_lent(name, namespace[name]) if name in namespace else name in called:
                namespace[name] = helper

    def relevant(self, *queries: str) -> list[Item]:
        """Return the notes and helpers that share the most telling words with the queries.

        Each query counts alike, so that a wide table's names do not drown a short question.
        """
        from sklearn.feature_extraction.text import TfidfVectorizer

        items = self._items
        texts = [f"{item.name} {item.text}" for item in items]
        if not any(map(_stems, texts)):
            return []
        vectorizer = TfidfVectorizer(analyzer=_stems, sublinear_tf=True)
        vectors = vectorizer.fit_transform([*texts, *queries])
        likeness = (vectors[: len(items)] @ vectors[len(items) :].T).toarray().sum(axis=1)
        best = (-likeness).argsort(kind="stable")[:ITEMS_RETRIEVED]
        return [items[position] for position in best if likeness[position] > 0]

    def credited(self, source: str) -> str:
        """Say at the top of a cell which helpers it calls, and which notes it names."""
        called = free_names(source)
        for name in dict.fromkeys(item.name for item in self._items):
            is_used = name in source or name.rpartition(": ")[2] in called
            if is_used and repr(name) not in source:
                source = with_origin(source, name)
        return source

    @cached_property
    def _items(self) -> list[Item]:
        notes = [
            Item(file, section.strip())
            for file, text in self._texts(".md").items()
            for section in re.split(r"(?m)^(?=#{1,3} )", text)
            if section.strip()
        ]
        helpers = [
            Item(f"{file}: {node.name}", _shown(node, source))
            for file, source, definitions in self._modules()
            for node in definitions
        ]
        return notes + helpers

    def _modules(self) -> Iterator[tuple[str, str, list[ast.FunctionDef | ast.ClassDef]]]:
        for file, source in self._python.items():
            if _name(file, source) is None and not re.match("test_|conftest", Path(file).name):
                try:
                    body = ast.parse(source).body
                except (SyntaxError, ValueError) as error:
                    raise DSAgentError(f"The helper file {file} is not Python: {error}.") from error
                named = (node for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef))
                yield file, source, [node for node in named if not node.name.startswith("_")]

    @cached_property
    def _python(self) -> dict[str, str]:
        return self._texts(".py")

    def _texts(self, suffix: str) -> dict[str, str]:
        if self.folder is None:
            return {}
        files = [path.relative_to(self.folder) for path in self.folder.rglob(f"*{suffix}")]
        files = [file for file in files if not any(part.startswith(".") for part in file.parts)]
        if len(files) > MOST_FILES:
            raise DSAgentError(
                f"{self.folder} holds {len(files):,} {suffix} files, past the limit of "
                f"{MOST_FILES:,}. Name a folder that holds only plans, notes and helpers."
            )
        return {file.as_posix(): read_text(self.folder / file) for file in sorted(files)}


class _WithoutLent(Mapping[str, Any]):
    def __init__(self, namespace: Mapping[str, Any]) -> None:
        self._namespace = namespace

    def __getitem__(self, name: str) -> Any:
        if _is_lent(name, value := self._namespace[name]):
            raise KeyError(name)
        return value

    def __iter__(self) -> Iterator[str]:
        return (name for name in list(self._namespace) if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _is_lent(name: str, value: object) -> bool:
    """Whether a helper's file defined this, and no cell of the notebook."""
    is_from_file = callable(value) and getattr(value, "__module__", None) == CELL_MODULE
    return is_from_file and getattr(value, "__name__", None) == name


def plan_file(plan: Plan, record: dict[str, Any]) -> str:
    """Return the text under which a plan is remembered."""
    source = ORIGIN.sub("", plan.source).strip()
    line = json.dumps(record, ensure_ascii=False)
    return f"# %%dsagent plan {plan.name}\n# Remembered: {line}\n{source}\n"


def with_origin(source: str, file: str) -> str:
    return f"# From the knowledge folder: {file!r}\n{source.strip()}\n"


def _name(file: str, text: str) -> str | None:
    """A plan is named by its first line, or else by lying in a stage's folder."""
    if header := HEADER.match(text):
        return header[1]
    path = Path(file)
    is_plan = path.parent.name in STAGES and not path.name.startswith("_")
    return f"{path.parent.name}/{path.stem}" if is_plan else None


def _plan(file: str, text: str) -> KnownPlan:
    name, found = _name(file, text) or "", RECORD.search(text)
    source = with_origin(
        RECORD.sub("", HEADER.sub("", text, 1) if HEADER.match(text) else text), file
    )
    try:
        check_name(name)
        record = json.loads(found[1]) if found else {}
        gain, columns = float(record.get("loss_saved", 0)), tuple(record.get("columns", ()))
    except (ValueError, TypeError) as error:
        raise DSAgentError(f"The first lines of {file} are damaged: {error}") from error
    return KnownPlan(Plan(name, source, "knowledge", record.get("tunes")), file, gain, columns)


def _shown(node: ast.FunctionDef | ast.ClassDef, source: str) -> str:
    """Return a short helper whole, and a long one as its signature and docstring."""
    whole = ast.get_source_segment(source, node) or ""
    if whole.count("\n") < LONGEST_HELPER_SHOWN:
        return whole
    rest = node.body[ast.get_docstring(node) is not None :]
    opening = source.split("\n")[node.lineno - 1 : rest[0].lineno - 1 if rest else node.end_lineno]
    return "\n".join([*opening, "    ..."])


def _stems(text: str) -> list[str]:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    words = re.findall(r"[^\W\d_]{2,}", re.sub("(?<=[a-z])(?=[A-Z])", " ", text).lower())
    return [word.removesuffix("s")[:5] for word in words if word not in ENGLISH_STOP_WORDS]
