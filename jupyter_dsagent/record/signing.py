"""Seals that tell this user's entries from damaged ones and from other people's.

Cached values are pickles and journals hold source, so a folder that arrives with a download must
not be believed. As Jupyter does for notebooks, we sign with a key that stays with the user.
"""

import contextlib
import enum
import hashlib
import hmac
import os
import secrets
import tempfile
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_data_path

from ..runtime.errors import DSAgentError

FORMAT = 2
KEY_FILE_VARIABLE = "DSAGENT_KEY_FILE"


class Flaw(enum.Enum):
    DAMAGED = enum.auto()
    UNSIGNED = enum.auto()


@dataclass(frozen=True)
class Signer:
    """Seals content for one purpose, so that an entry cannot pass for another."""

    key: bytes
    trust: bool = False

    def seal(self, purpose: str, *pieces: bytes, version: int = FORMAT) -> dict[str, object]:
        checksum = hashlib.sha256()
        for piece in pieces:
            checksum.update(piece)
        digest = checksum.hexdigest()
        signature = hmac.new(self.key, f"{version} {purpose} {digest}".encode(), "sha256")
        return {"format": version, "sha256": digest, "hmac": signature.hexdigest()}

    def flaw(self, purpose: str, content: bytes, seal: dict[str, object]) -> Flaw | None:
        version = seal.get("format")
        if not (isinstance(version, int) and 1 <= version <= FORMAT):
            return Flaw.DAMAGED
        expected = self.seal(purpose, content, version=version)
        if seal.get("sha256") != expected["sha256"]:
            return Flaw.DAMAGED
        signed = hmac.compare_digest(ascii(seal.get("hmac")), ascii(expected["hmac"]))
        return None if signed or self.trust else Flaw.UNSIGNED


def refuse_newer(version: object, path: Path) -> None:
    if isinstance(version, int) and version > FORMAT:
        raise DSAgentError(
            f"{path} was written in format {version} by a newer jupyter_dsagent; this one reads "
            f"format {FORMAT}. Upgrade jupyter_dsagent, or use another work folder."
        )


def key_file() -> Path:
    chosen = os.environ.get(KEY_FILE_VARIABLE)
    return Path(chosen) if chosen else user_data_path("dsagent", appauthor=False) / "signing.key"


def user_key() -> bytes:
    """Return this user's key, making it on first use."""
    path = key_file()
    if not path.exists():
        _create_key(path)
    key = path.read_bytes().strip()
    if not key:
        raise OSError("the file is empty")
    return key


def _create_key(path: Path) -> None:
    # Linking a finished file means that two first runs agree on one key, and see all of it.
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
        draft.write(secrets.token_hex(32).encode())
        draft.flush()
        with contextlib.suppress(FileExistsError):
            path.hardlink_to(draft.name)
