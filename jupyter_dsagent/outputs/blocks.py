"""The first lines that identify a run's cells, and the form in which cells are written."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

RUN_NAME = re.compile(r"\w[\w-]*")
KINDS = ("task", "plan", "ensemble", "pick", "next", "cells")
HEAD = re.compile(rf"\s*%%?dsagent[ \t]+(?P<kind>{'|'.join(KINDS)})(?!\S)(?P<rest>.*)")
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


@dataclass(frozen=True)
class Head:
    """Which cell of which run this is. A cell has no other identity than its first line."""

    kind: str
    subject: str = ""  # a plan's name, or the stage of a `next`
    run: str = ""

    @classmethod
    def of(cls, source: str) -> "Head | None":
        match = HEAD.match(source)
        if match is None:
            return None
        words = (
            match["rest"].replace("--name=", "--name ").replace('"', "").replace("'", "").split()
        )
        at = words.index("--name") if "--name" in words[:-1] else None
        run = "" if at is None else words[at + 1]
        rest = words if at is None else words[:at] + words[at + 2 :]
        named = [word for word in rest if not word.startswith("-")]
        has_subject = match["kind"] in ("plan", "next") and named
        return cls(match["kind"], named[0] if has_subject else "", run)

    def __str__(self) -> str:
        magic = "%dsagent" if self.kind in ("pick", "next") else "%%dsagent"
        words = (magic, self.kind, self.subject, self.run and f"--name {self.run}")
        return " ".join(filter(None, words))

    @property
    def pattern(self) -> str:
        return pattern(self.run, self.kind, subject=self.subject)

    def above(self, body: str) -> str:
        return f"{self}\n{body.rstrip()}".rstrip()


def pattern(run: str, *kinds: str, subject: str = "") -> str:
    """Recognise a run's cells of these kinds, in the syntax that Python and JavaScript share."""

    def word(text: str) -> str:
        return rf"""["']?{re.escape(text)}["']?(?!\S)"""

    named = rf"(?=.*--name[= \t]+{word(run)})" if run else r"(?!.*--name[= \t])"
    about = rf"(?=.*[ \t]{word(subject)})" if subject else ""
    return rf"^\s*%%?dsagent[ \t]+(?:{'|'.join(kinds)})(?!\S){named}{about}"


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
    return Head("cells", run=run).above("\n\n\n".join(sections))


def split_sections(body: str) -> tuple[str, list[str]]:
    """Return the text above the first marked section, and each section as a cell."""
    preamble, *parts = SECTION.split(body)
    pairs = zip(parts[::2], parts[1::2], strict=True)
    return preamble, [f"%%{line}{text.rstrip()}" for line, text in pairs]
