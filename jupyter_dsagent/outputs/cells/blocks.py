"""The first lines that identify a run's cells, and the form in which cells are written."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

# The key and the version of what is kept in a cell's metadata, and of the extension's messages.
KEY, VERSION = "dsagent", 1
RUN_NAME = re.compile(r"\w[\w-]*")
LINE_KINDS = ("pick", "next")
SECTION = re.compile(r"^# ={3,} *(?=dsagent )(.*?) *=*$", re.MULTILINE)
RULE_WIDTH = 76


@dataclass(frozen=True)
class Block:
    """A cell to write. labextension/src/messages.ts describes each field."""

    source: str | None
    find: str | None = None
    type: Literal["code", "markdown"] = "code"
    replaces: str | None = None
    force: bool = False
    collapsed: bool = False
    run: bool = False
    reveal: bool = False
    author: str | None = None


@dataclass(frozen=True)
class Head:
    """Which cell of which run this is. A cell has no other identity than its first line."""

    kind: str
    subject: str = ""  # a plan's name, or the stage of a `next`
    run: str = ""

    @classmethod
    def of(cls, source: str) -> "Head":
        """Read a cell that starts with the magic. A search's kind is its first word, if any."""
        line = source.lstrip().partition("\n")[0]
        words = re.sub(r"""["']""", "", line).replace("--name=", "--name ").split()[1:]
        run = ""
        if "--name" in words[:-1]:
            at = words.index("--name")
            run, words = words[at + 1], words[:at] + words[at + 2 :]
        kind, subject, *_ = *words, "", ""
        return cls(kind, subject if kind in ("plan", "next") else "", run)

    def __str__(self) -> str:
        words = (self.magic, self.kind, self.subject, self.run and f"--name {self.run}")
        return " ".join(filter(None, words))

    @property
    def magic(self) -> str:
        return "%dsagent" if self.kind in LINE_KINDS else "%%dsagent"

    @property
    def pattern(self) -> str:
        """Recognise this cell, or with no subject all of its kind, in Python and JavaScript."""
        named = rf"(?=.*--name[= \t]+{_word(self.run)})" if self.run else r"(?!.*--name[= \t])"
        about = rf"(?=.*[ \t]{_word(self.subject)})" if self.subject else ""
        return rf"^\s*{self.magic}[ \t]+{self.kind}(?!\S){named}{about}"

    def block(self, body: str = "", **details: Any) -> Block:
        return Block(f"{self}\n{body}".rstrip(), self.pattern, **details)


def _word(text: str) -> str:
    return rf"""["']?{re.escape(text)}["']?(?!\S)"""


def exactly(source: str) -> str:
    return rf"^\s*{re.escape(source.strip())}\s*$"


def body_of(source: str) -> str:
    return source.lstrip().partition("\n")[2]


def join_sections(sources: Iterable[str], run: str) -> str:
    """Put several cells into one, for a front end that can be given only one."""
    sections = []
    for source in sources:
        line, _, body = source.partition("\n")
        rule = f"# ===== {line.lstrip('%')} ".ljust(RULE_WIDTH, "=")
        sections.append(f"{rule}\n{body}".rstrip())
    return f"{Head('cells', run=run)}\n" + "\n\n\n".join(sections)


def split_sections(body: str) -> tuple[str, list[str]]:
    """Return the text above the first marked section, and each section as a cell."""
    preamble, *parts = SECTION.split(body)
    pairs = zip(parts[::2], parts[1::2], strict=True)
    return preamble, [f"%%{line}{text.rstrip()}" for line, text in pairs]
