"""The work folder: a journal and a cache whose troubles are reported and never end a run."""

import contextlib
import errno
import json
import os
import secrets
import threading
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import cloudpickle

from .cache import Cache
from .journal import Journal, JournalEntry, Skipped
from .plain import loads
from .signing import FORMAT, KEY_FILE_VARIABLE, Flaw, Signer, key_file, refuse_newer, user_key

CACHE_BYTES = 2 * 2**30
MARKER = "dsagent.json"
# Keys that start so hold what `load` cannot compute again. Each kind has a cap of its own.
IRREPLACEABLE = ("inputs", "names", "run")
CONTENTS = (
    ".gitignore",
    MARKER,
    "journal.jsonl",
    "cache/*.dsagent",
    *(f"cache/*.{kind}" for kind in IRREPLACEABLE),
    "llm/",
    "previous-model-*.pkl",
)
# Stands in for a key file that cannot be had, so that one kernel still reads what it wrote.
_PROCESS_KEY = secrets.token_bytes(32)


class _Pieces(list[bytes]):
    """A file to pickle into. Large bytes, as fitted models are, arrive whole and are not copied."""

    def write(self, piece: bytes) -> None:
        self.append(bytes(piece))


class WorkFolder:
    """One folder on disk, made at the first write. What the disk refuses stays in memory.

    Entries that this user did not sign are left out unless `trust` is set. `warn` hears of each
    kind of trouble once. Only a folder in a newer format raises.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        trust: bool = False,
        warn: Callable[[str], None],
        cap: int = CACHE_BYTES,
    ) -> None:
        self.path = Path(path).expanduser().absolute()
        self._warn, self._cap = warn, cap
        self._warned: set[object] = set()
        self._lock = threading.RLock()
        refuse_newer(self._stored_format(), self.path)
        self.skipped: list[Skipped] = []  # when the journal was last read
        self.last_line: Skipped | None = None  # of those, the one that ends it
        signer = Signer(self._key(), trust)
        self._journal = Journal(self.path / "journal.jsonl", signer)
        self._cache = Cache(self.path / "cache", signer, cap)
        self._apart = {
            kind: Cache(self.path / "cache", signer, cap, f".{kind}") for kind in IRREPLACEABLE
        }
        self._unsaved_entries: list[JournalEntry] = []
        self._unsaved_values: dict[str, _Pieces] = {}

    def append(self, entry: JournalEntry) -> None:
        """Add an entry to the journal, after any that could not be written before."""
        with self._lock, self._reporting("write to"):
            self._unsaved_entries.append(json.loads(json.dumps(entry)))
            self._create()
            while self._unsaved_entries:
                self._journal.append(self._unsaved_entries[0])
                del self._unsaved_entries[0]

    def entries(self) -> list[JournalEntry]:
        """Return the journal's sound entries, oldest first."""
        found = []
        with self._lock:
            self.skipped, self.last_line = [], None
            with self._reporting("read"):
                for item in self._journal.read():
                    self.last_line = item if isinstance(item, Skipped) else None
                    if not isinstance(item, Skipped):
                        found.append(item)
                        continue
                    self.skipped.append(item)
                    if not item.is_unfinished:
                        self._report_flaw(item.flaw)
            return found + self._unsaved_entries

    def put(self, key: str, value: object) -> None:
        cloudpickle.dump(value, pieces := _Pieces())
        with self._lock:
            self._unsaved_values[key] = pieces
            with self._reporting("write to"):
                self._create()
                self._cache_of(key).write(key, pieces)
                del self._unsaved_values[key]
            unsaved = self._unsaved_values
            while len(unsaved) > 1 and sum(map(len, chain(*unsaved.values()))) > self._cap:
                del unsaved[next(iter(unsaved))]

    def get(self, key: str) -> Any:
        """Return the value under `key`, or None if it has to be computed again."""
        if (content := self._content(key)) is None:
            return None
        try:
            return loads(content)
        except Exception as error:  # noqa: BLE001 - unpickling runs other libraries' code
            self._warn_once(
                "unloadable",
                f"A cached result in {self.path} no longer loads ({type(error).__name__}: "
                f"{error}). It will be computed again.",
            )
            return None

    def drop(self, key: str) -> None:
        with self._lock, self._reporting("write to"):
            self._unsaved_values.pop(key, None)
            self._cache_of(key).drop(key)

    def has(self, key: str) -> bool:
        """Say whether a sound entry is stored. This reads it, but does not unpickle it."""
        return self._content(key) is not None

    def size(self) -> int:
        """Return the bytes that the cache takes on disk."""
        with self._reporting("read"):
            return self._cache.size()
        return 0

    def clean(self) -> int:
        """Empty the cache but for what `load` needs, and return the bytes freed."""
        with self._lock, self._reporting("write to"):
            self._unsaved_values.clear()
            return self._cache.shrink(0)
        return 0

    def _cache_of(self, key: str) -> Cache:
        return self._apart.get(key.partition("-")[0], self._cache)

    def _content(self, key: str) -> bytes | None:
        if pieces := self._unsaved_values.get(key):
            return b"".join(pieces)
        with self._reporting("read"):
            content = self._cache_of(key).read(key)
            if not isinstance(content, Flaw):
                return content
            self._report_flaw(content)
        return None

    def _create(self) -> None:
        """Make the folder, or mark one of an older format as this one's."""
        if self._stored_format() == FORMAT:
            return
        refuse_newer(self._stored_format(), self.path)
        self.path.mkdir(parents=True, exist_ok=True)
        ignore, ours = self.path / ".gitignore", [f"/{pattern}\n" for pattern in CONTENTS]
        if not ignore.exists():
            # In a folder that holds the user's own files, git must go on seeing those.
            ignore.write_text("".join(ours) if any(self.path.iterdir()) else "*\n")
        elif f"/{MARKER}\n" in (text := ignore.read_text()):
            ignore.write_text("".join(line for line in ours if line not in text) + text)
        (self.path / MARKER).write_text(json.dumps({"format": FORMAT}) + "\n")

    def _stored_format(self) -> object:
        # Without a readable marker, the version on each journal line still protects us.
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            return json.loads((self.path / MARKER).read_bytes())["format"]
        return None

    def _key(self) -> bytes:
        try:
            return user_key()
        except OSError as error:
            self._warn_once(
                "key",
                f"The signing key {key_file()} cannot be used: {error.strerror or error}. Results "
                f"will not be reused after a restart. Set {KEY_FILE_VARIABLE} to a path that you "
                "can write to.",
            )
            return _PROCESS_KEY

    @contextlib.contextmanager
    def _reporting(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            remedy = (
                "Free some space (the command `clean` empties the cache)" if full else "Mend that"
            )
            self._warn_once(
                action,
                f"Cannot {action} the work folder {self.path}: {error.strerror or error}. The run "
                f"goes on in memory, and will not outlive a restart. {remedy}, or choose another "
                "folder with --workdir.",
            )

    def _report_flaw(self, flaw: Flaw) -> None:
        if flaw is Flaw.DAMAGED:
            message = (
                f"A damaged entry in {self.path} was skipped. What it held will be computed again "
                "when it is needed."
            )
        else:
            message = (
                f"{self.path} has entries that were not signed with your key, so they were left "
                "unopened and the cells will be fitted again. Opening them can run code: if you "
                "trust where the folder came from, pass --trust (in Python, trust=True)."
            )
        self._warn_once(flaw, message)

    def _warn_once(self, kind: object, message: str) -> None:
        if kind not in self._warned:
            self._warned.add(kind)
            self._warn(message)
