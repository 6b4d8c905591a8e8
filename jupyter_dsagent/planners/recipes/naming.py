"""Name new columns after the user's own, without taking a name that is in use."""

from collections.abc import Collection, Iterable


def new_name(wanted: str, taken: Collection[str]) -> str:
    """Return the name, with underscores added until no column has it."""
    while wanted in taken:
        wanted += "_"
    return wanted


def new_suffix(wanted: str, names: Iterable[str], taken: Collection[str]) -> str:
    """Return a suffix that gives each of the names a new name."""
    stems = list(names)
    while any(stem + wanted in taken for stem in stems):
        wanted += "_"
    return wanted


def new_stem(wanted: str, taken: Collection[str]) -> str:
    """Return a stem that starts no column's name, so that any ending can follow it."""
    while any(name.startswith(f"{wanted}_") for name in taken):
        wanted = f"new_{wanted}"
    return wanted
