"""Put a new export in the place of an earlier one, and lose nothing that the user did there."""

import hashlib
import json
import warnings
from pathlib import Path

from ...runtime.errors import DSAgentError, listed
from ...runtime.shell import quoted
from ...runtime.writing import Spared

CHECKSUMS = "checksums.json"
SET_ASIDE = "earlier-export"


def move_in(draft: Path, folder: Path, spared: Spared) -> None:
    """Move the draft's files into the folder. A refusal comes before any file is touched."""
    new = {name: _checksum(draft / name) for name in _files(draft)}
    recorded = _recorded(folder)
    present = {name for name in (*new, *(recorded or ())) if (folder / name).exists()}
    changing = sorted(name for name in present if _checksum(folder / name) != new.get(name))
    for name in changing:
        spared.check(folder / name)
    if recorded is not None:
        _refuse_edits(folder, [name for name in changing if _is_edited(folder, name, recorded)])
    elif is_export(folder):
        _set_aside(folder, changing, new)
    elif changing:
        raise DSAgentError(
            f"{folder} is not an earlier export, and its {listed(changing)} would be overwritten. "
            "Name a new folder."
        )
    for name in present - new.keys():
        _remove(folder, name)
    (draft / CHECKSUMS).write_text(json.dumps(new, indent=2), encoding="utf-8")
    for name in (*new, CHECKSUMS):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(folder / name)


def check_unedited(folder: Path) -> None:
    """Refuse early what `move_in` would refuse after a search."""
    recorded = _recorded(folder) or {}
    present = (name for name in recorded if (folder / name).exists())
    _refuse_edits(folder, [name for name in present if _is_edited(folder, name, recorded)])


def _refuse_edits(folder: Path, edited: list[str]) -> None:
    if not edited:
        return
    remedy = "Export to another folder, or move that away first."
    if plan := next((name for name in edited if name.startswith("plans/")), None):
        name = plan.removeprefix("plans/").removesuffix(".py")
        remedy += (
            " To bring an edited plan into the run, put its text into its cell, or use "
            f"`dsagent plan DIR {name} --file {quoted(str(folder / plan))}`."
        )
    raise DSAgentError(
        f"In {folder}, {listed(edited)} changed after the last export, and would be lost. {remedy}"
    )


def _set_aside(folder: Path, changing: list[str], new: dict[str, str]) -> None:
    """An export without checksums does not show what was edited, so all that goes is kept."""
    stale = [name for name in _files(folder, "plans", "runtime") if name not in new]
    aside, number = folder / SET_ASIDE, 1
    while aside.exists():
        aside = folder / f"{SET_ASIDE}-{(number := number + 1)}"
    for name in (*changing, *stale):
        (aside / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).replace(aside / name)
    if aside.exists():
        message = f"The earlier export's files, with any edits of yours, are now in {aside}."
        warnings.warn(message, UserWarning, stacklevel=5)


def _is_edited(folder: Path, name: str, recorded: dict[str, str]) -> bool:
    return _checksum(folder / name) != recorded.get(name)


def is_export(folder: Path) -> bool:
    schema = folder / "schema.json"
    return schema.is_file() and b'"dsagent_export"' in schema.read_bytes()


def _recorded(folder: Path) -> dict[str, str] | None:
    """Return the checksums of the earlier export's files, if the folder holds any."""
    file = folder / CHECKSUMS
    if not file.exists():
        return None
    try:
        recorded = json.loads(file.read_bytes())
    except ValueError:
        recorded = None
    if not (is_export(folder) and isinstance(recorded, dict)):
        raise DSAgentError(f"{file} is not as an export wrote it. Name a new folder, or move it.")
    root = folder.resolve()
    return {k: v for k, v in recorded.items() if (root / k).resolve().is_relative_to(root)}


def _files(folder: Path, *below: str) -> list[str]:
    found = (file for name in below or (".",) for file in (folder / name).rglob("*"))
    kept = (file for file in found if file.is_file() and "__pycache__" not in file.parts)
    return sorted(file.relative_to(folder).as_posix() for file in kept)


def _checksum(file: Path) -> str:
    """Line endings, which version control changes, and blank last lines are no edit."""
    contents = file.read_bytes()
    if file.suffix != ".pkl":
        contents = contents.replace(b"\r\n", b"\n").rstrip()
    return hashlib.sha256(contents).hexdigest()


def _remove(folder: Path, name: str) -> None:
    file = folder / name
    file.unlink()
    while (file := file.parent) != folder and not any(file.iterdir()):
        file.rmdir()
