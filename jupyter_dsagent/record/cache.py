"""The cache files: a line of JSON with the seal, then the bytes that it seals."""

import contextlib
import hashlib
import json
import os
import uuid
from pathlib import Path

from .signing import Flaw, Signer


class Cache:
    """Holds up to `cap` bytes, and evicts what was used least recently."""

    def __init__(self, path: Path, signer: Signer, cap: int, suffix: str = ".dsagent") -> None:
        self.path, self._signer, self._cap, self._suffix = path, signer, cap, suffix
        self._size: int | None = None

    def write(self, key: str, pieces: list[bytes]) -> None:
        """Store an entry whole or not at all, whenever the process is killed."""
        seal = json.dumps(self._signer.seal(f"cache {key}", *pieces)).encode() + b"\n"
        self.path.mkdir(exist_ok=True)
        self._make_room(len(seal) + sum(map(len, pieces)))
        draft = self.path / f"draft-{uuid.uuid4().hex}{self._suffix}"
        try:
            with draft.open("wb") as file:
                file.writelines([seal, *pieces])
            draft.replace(self._file(key))
        finally:
            draft.unlink(missing_ok=True)

    def read(self, key: str) -> bytes | Flaw | None:
        """Return the content under `key`, or what is wrong with it, or None if there is none."""
        try:
            with self._file(key).open("rb") as file:
                head, content = file.readline(), file.read()
            seal = dict(json.loads(head))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (ValueError, TypeError, RecursionError):
            return Flaw.DAMAGED
        # A read-only folder keeps its old order of eviction.
        with contextlib.suppress(OSError):
            os.utime(self._file(key))
        return self._signer.flaw(f"cache {key}", content, seal) or content

    def drop(self, key: str) -> None:
        self._file(key).unlink(missing_ok=True)
        self._size = None

    def size(self) -> int:
        return sum(status.st_size for _, status in self._files())

    def shrink(self, target: int) -> int:
        """Evict entries until at most `target` bytes remain. Return the bytes freed."""
        files = sorted(self._files(), key=lambda item: item[1].st_mtime_ns)
        before = self._size = sum(status.st_size for _, status in files)
        for file, status in files:
            if target > 0 and self._size <= target:
                break
            file.unlink(missing_ok=True)
            self._size -= status.st_size
        return before - self._size

    def _make_room(self, needed: int) -> None:
        # A running total, and a margin when evicting, spare most writes a look at every file.
        if self._size is None:
            self._size = self.size()
        if self._size + needed > self._cap:
            self.shrink(int(0.9 * self._cap) - needed)
        self._size += needed

    def _files(self) -> list[tuple[Path, os.stat_result]]:
        found = []
        for file in self.path.glob(f"*{self._suffix}"):
            # Another process may be evicting too.
            with contextlib.suppress(FileNotFoundError):
                found.append((file, file.stat()))
        return found

    def _file(self, key: str) -> Path:
        return self.path / (hashlib.sha256(key.encode()).hexdigest()[:40] + self._suffix)
