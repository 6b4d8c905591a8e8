"""The journal file: one sealed JSON object to a line, only ever appended to."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .signing import Flaw, Signer, refuse_newer

JournalEntry = dict[str, Any]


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

    def read(self) -> Iterator[JournalEntry | Flaw]:
        """Yield each line's entry, or what is wrong with it."""
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            for line in filter(bytes.strip, file):
                item = self._parse(line)
                # An unfinished last line is being written now, or was when its writer died.
                if item is not Flaw.DAMAGED or line.endswith(b"\n"):
                    yield item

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
