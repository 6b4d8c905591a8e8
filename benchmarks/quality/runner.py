"""Run a system in a process of its own, watch its memory, and keep the result on disk."""

import contextlib
import json
import subprocess
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil

from . import systems
from .suite import SuiteTable, scores

RESULT = "result.json"
POLL_SECONDS = 0.5
GRACE_SECONDS = 300  # past three budgets, after which a system is taken to hang


@dataclass(frozen=True)
class Setting:
    system: str
    budget: float
    seed: int
    cores: int

    @property
    def label(self) -> str:
        return f"{self.system}-{self.budget:g}s-{self.cores}cores-seed{self.seed}"


def run(
    table: SuiteTable, setting: Setting, out: Path, python: str, ablations: bool
) -> dict[str, Any]:
    """Return a run's result, from `out` if it was finished before. A failed one is tried again."""
    folder = out / setting.label / table.name
    if (folder / RESULT).exists():
        earlier = json.loads((folder / RESULT).read_text(encoding="utf-8"))
        if "loss" in earlier:
            return earlier
    train, test = table.train_and_test(setting.seed)
    job = {**asdict(setting), "kind": table.kind, "metric": table.metric, "ablations": ablations}
    del job["seed"]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "job.json").write_text(json.dumps(job), encoding="utf-8")
    pd.concat([train, test]).drop(columns=table.target).to_csv(folder / "inputs.csv", index=False)
    train[table.target].to_csv(folder / "targets.csv", index=False)
    status, peak = _watch([python, systems.__file__, str(folder)], folder / "log.txt", setting)
    result = {"table": table.name, **asdict(setting), "test_rows": len(test), "gib": peak / 2**30}
    if status == 0:
        with np.load(folder / "predictions.npz") as saved:
            found = {name: scores(table, train, test, saved[name]) for name in saved}
        result |= json.loads((folder / "details.json").read_text(encoding="utf-8")) | found.pop("")
        result["ablations"] = {name: variant["loss"] for name, variant in found.items()}
    else:
        result["failure"] = f"exit status {status}: see {folder / 'log.txt'}"
    for name in ("inputs.csv", "targets.csv"):
        (folder / name).unlink()
    (folder / "partial.json").write_text(json.dumps(result, indent=1), encoding="utf-8")
    (folder / "partial.json").replace(folder / RESULT)
    return result


def read_results(out: Path) -> pd.DataFrame:
    files = sorted(out.glob(f"*/*/{RESULT}"))
    return pd.DataFrame([json.loads(file.read_text(encoding="utf-8")) for file in files])


def _watch(command: list[str], log: Path, setting: Setting) -> tuple[int, int]:
    """Return a command's exit status, and the peak of its processes' summed resident bytes."""
    deadline = time.monotonic() + 3 * setting.budget + GRACE_SECONDS
    with log.open("wb") as output:
        process = psutil.Popen(command, stdout=output, stderr=subprocess.STDOUT)
    if hasattr(process, "cpu_affinity"):  # macOS has none
        process.cpu_affinity(process.cpu_affinity()[: setting.cores])
    peak = 0
    try:
        while process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(member.memory_info().rss for member in _family(process)))
            time.sleep(POLL_SECONDS)
    finally:
        for member in _family(process):
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
    return process.wait(), peak


def _family(process: psutil.Process) -> list[psutil.Process]:
    try:
        return [*process.children(recursive=True), process]
    except psutil.NoSuchProcess:
        return []
