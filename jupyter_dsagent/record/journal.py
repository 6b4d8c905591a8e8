"""The journal file: one sealed JSON object to a line, only ever appended to."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .signing import Flaw, Signer, refuse_newer

JournalEntry = dict[str, Any]


@dataclass(frozen=True)
class Skipped:
    """A line that is not believed. What can still be read of it says what may have been lost."""

    flaw: Flaw
    line: bytes

    @property
    def is_unfinished(self) -> bool:
        """It is being written now, or was when its writer died."""
        return self.flaw is Flaw.DAMAGED and not self.line.endswith(b"\n")

    def reads(self, field: str) -> list[str]:
        found = re.findall(rb'"%b": "(\w+)"' % field.encode(), self.line)
        return [value.decode() for value in found]


class Journal:
    def __init__(self, path: Path, signer: Signer) -> None:
        self.path, self._signer = path, signer

    def append(self, entry: JournalEntry) -> None:
        """Add a line in one write, so that lines from two processes do not mix."""
        sealed = self._signer.seal("journal", _content(entry)) | {"entry": entry}
        line = json.dumps(sealed).encode() + b"\n"
        with self.path.open("a+b") as file:
            if file.tell():
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":
                    line = b"\n" + line
            file.write(line)

    def read(self) -> Iterator[JournalEntry | Skipped]:
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            for line in filter(bytes.strip, file):
                item = self._parse(line)
                yield Skipped(item, line) if isinstance(item, Flaw) else item

    def _parse(self, line: bytes) -> JournalEntry | Flaw:
        try:
            sealed = json.loads(line)
        except (ValueError, RecursionError):
            return Flaw.DAMAGED
        if not isinstance(sealed, dict):
            return Flaw.DAMAGED
        refuse_newer(sealed.get("format"), self.path)
        entry = sealed.get("entry")
        if not isinstance(entry, dict):
            return Flaw.DAMAGED
        return self._signer.flaw("journal", _content(entry), sealed) or entry


def _content(entry: JournalEntry) -> bytes:
    return json.dumps(entry).encode()
