"""Where a command writes a file that must not replace another."""

import itertools
from pathlib import Path


def unused(file: Path) -> Path:
    """An earlier notebook may hold the user's edits."""
    numbered = (file.with_stem(f"{file.stem}-{number}") for number in itertools.count(2))
    return next(each for each in itertools.chain([file], numbered) if not each.exists())
