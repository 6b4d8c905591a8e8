"""The JSON document of one command: what it showed, and the facts that it gave."""

import dataclasses
import datetime
import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Document:
    """A command that knows nothing of JSON still fills `text`, `warnings` and `tables`."""

    texts: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    tables: list[dict[str, list]] = field(default_factory=list)
    fields: dict[str, Any] = field(default_factory=dict)

    @property
    def ok(self) -> bool:
        return bool(self.fields.get("ok", True))

    def fail(self, error: object) -> None:
        self.fields |= {"ok": False, "error": str(error)}

    def data(self) -> dict[str, Any]:
        shown = {
            "warnings": list(dict.fromkeys(self.warnings)),
            "text": "\n".join(self.texts),
            "tables": self.tables,
        }
        rest = {name: value for name, value in shown.items() if name not in self.fields}
        return plain({"ok": self.ok} | self.fields | rest)


def plain(value: Any) -> Any:
    """Only what strict JSON can hold. A gap or an infinity is null, and a frame a list of rows."""
    pandas = sys.modules.get("pandas")  # slow to import, and no frame exists without it
    if value is None or (pandas and (value is pandas.NA or value is pandas.NaT)):
        return None
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, str | int):
        return value
    if isinstance(value, datetime.date):
        return value.isoformat()
    if pandas and isinstance(value, pandas.DataFrame):
        return plain(value.to_dict("records"))
    if dataclasses.is_dataclass(value):
        value = {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(item) for item in value]
    return plain(value.tolist()) if hasattr(value, "tolist") else str(value)
