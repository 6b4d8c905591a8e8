"""Dataclasses as plain data, so that what is stored names no class and no module of ours.

A class is found again through the annotation of the field that holds it. A field that the class
has gained takes its default, and one that it has lost is dropped.
"""

import dataclasses
import io
import pickle
from pathlib import Path, PurePath
from typing import Any, get_args, get_type_hints

FIELDS, PATH = "__fields__", "__path__"
# Format 1 pickled these.
PICKLED_IN_FORMAT_1 = {
    ("jupyter_dsagent.settings", "Options"),
    ("jupyter_dsagent.tables.competition", "Source"),
    ("jupyter_dsagent.tables.competition", "Competition"),
}


def to_plain(value: Any, hint: Any) -> Any:
    """Frames and other libraries' values stay as they are."""
    if type(value) is _dataclass_in(hint):
        hints = get_type_hints(type(value))
        names = (field.name for field in dataclasses.fields(value) if field.init)
        return {FIELDS: {name: to_plain(getattr(value, name), hints[name]) for name in names}}
    if isinstance(value, PurePath):
        return {PATH: str(value)}
    if type(value) is dict:
        return {key: to_plain(item, hint) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(to_plain(item, hint) for item in value)
    return value


def from_plain(value: Any, hint: Any) -> Any:
    if isinstance(value, _Pickled):
        value = {FIELDS: vars(value)}
    if type(value) in (list, tuple):
        return type(value)(from_plain(item, hint) for item in value)
    if type(value) is not dict:
        return value
    if PATH in value:
        return Path(value[PATH])
    if FIELDS not in value:
        return {key: from_plain(item, hint) for key, item in value.items()}
    kind = _dataclass_in(hint)
    hints, stored = get_type_hints(kind), value[FIELDS]
    names = (field.name for field in dataclasses.fields(kind) if field.name in stored)
    return kind(**{name: from_plain(stored[name], hints[name]) for name in names})


def loads(content: bytes) -> Any:
    """Unpickle. What format 1 pickled comes out ready for `from_plain`, wherever it lives now."""
    return _Unpickler(io.BytesIO(content)).load()


class _Pickled:
    pass


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        is_ours = (module, name) in PICKLED_IN_FORMAT_1
        return _Pickled if is_ours else super().find_class(module, name)


def _dataclass_in(hint: Any) -> Any:
    if dataclasses.is_dataclass(hint):
        return hint
    return next(filter(None, map(_dataclass_in, get_args(hint))), None)
