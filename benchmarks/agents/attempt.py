"""One arm's attempt at one table: the model's folder, the log, and the CPU time that is left."""

import contextlib
import csv
import json
import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import psutil

ARMS = ("builtin", "tools", "python")
SETUP, TOOLS, PREDICTIONS = "setup.json", "tools.txt", "predictions.csv"
GRACE_SECONDS = 3  # past the allowance, after which a call is stopped
POLL_SECONDS = 0.2


class Refusal(Exception):
    """Told to the model, which can then try something else."""


@dataclass(frozen=True)
class Reply:
    text: str
    cpu: float = 0.0
    wall: float = 0.0


@dataclass(frozen=True)
class Attempt:
    out: Path
    arm: str
    table: str

    @cached_property
    def setup(self) -> dict[str, Any]:
        return json.loads((self.out / SETUP).read_text("utf-8"))

    @property
    def task(self) -> dict[str, Any]:
        return self.setup["tables"][self.table]

    @property
    def folder(self) -> Path:
        """All that the model may read. The held-out labels are never written anywhere."""
        return self.out / "work" / self.arm / self.table

    def record(self, suffix: str) -> Path:
        return self.out / "records" / f"{self.arm}-{self.table}.{suffix}"

    @property
    def entries(self) -> list[dict[str, Any]]:
        return list(map(json.loads, self.record("jsonl").read_bytes().splitlines()))

    @property
    def spent(self) -> float:
        return sum(entry["cpu"] for entry in self.entries)

    @property
    def left(self) -> float:
        return self.setup["seconds"] - self.spent

    def log(self, sent: str, reply: Reply) -> str:
        """Keep one exchange, and return what the model is shown."""
        left = max(self.left - reply.cpu, 0)
        shown = f"{reply.text}\n[used {reply.cpu:.1f} CPU-seconds; {left:.1f} left]"
        label = "scripted" if self.arm == "builtin" else "model-written"
        entry = {"label": label, "sent": sent, "shown": shown, "cpu": reply.cpu, "wall": reply.wall}
        with self.record("jsonl").open("a", encoding="utf-8") as file:
            file.write(json.dumps(entry) + "\n")
        return shown

    def predictions(self) -> list[list[float]]:
        columns, rows = self.task["columns"], self.task["test_rows"]
        try:
            with (self.folder / PREDICTIONS).open(encoding="utf-8-sig", newline="") as file:
                found = [[float(row[name]) for name in columns] for row in csv.DictReader(file)]
        except FileNotFoundError:
            raise Refusal(f"There is no {PREDICTIONS} yet.") from None
        except (KeyError, TypeError, ValueError):
            raise Refusal(f"{PREDICTIONS} needs numbers in the columns {columns}.") from None
        if len(found) != rows or not all(math.isfinite(sum(row)) for row in found):
            raise Refusal(f"{PREDICTIONS} needs {rows} rows of finite numbers.")
        if len(columns) > 1 and any(abs(sum(row) - 1) > 1e-3 for row in found):
            raise Refusal(f"The probabilities in each row of {PREDICTIONS} must add up to 1.")
        return found


def cpu_seconds(processes: Iterable[psutil.Process]) -> float:
    """User and system time, with that of the children which have ended."""
    total = 0.0
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total
