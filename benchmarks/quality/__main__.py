"""Run systems on a suite of tables, one at a time, and write the report. Rerun it to resume."""

import argparse
import itertools
import sys
from pathlib import Path

from .report import write_report
from .runner import Setting, run
from .suite import read_suite
from .systems import SYSTEMS


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.quality", description=__doc__)
    add = parser.add_argument
    add("--suite", type=Path, default=Path(__file__).with_name("suite.json"))
    add("--tables", nargs="*", help="names in the suite (default: all; none: only report)")
    add("--systems", nargs="+", choices=SYSTEMS, default=["dsagent", "xgboost_default"])
    add("--budgets", nargs="+", type=float, default=[60.0], help="seconds for each run")
    add("--seeds", nargs="+", type=int, default=[0], help="of the split into train and test")
    add("--cores", type=int, default=2)
    add("--autogluon", default=sys.executable, metavar="PYTHON", help="its environment's Python")
    add("--lightautoml", default=sys.executable, metavar="PYTHON", help="its environment's Python")
    add("--peers", type=Path, help="a CSV of peers' losses at seed 0: a column for each peer")
    add("--ablations", action="store_true", help="also score other ways to finish each search")
    add("--out", type=Path, default=Path("benchmark-results"))
    arguments = parser.parse_args(argv)

    suite = {table.name: table for table in read_suite(arguments.suite)}
    names = list(suite) if arguments.tables is None else arguments.tables
    if unknown := [name for name in names if name not in suite]:
        parser.error(f"the suite has no table {unknown[0]!r}. It has: {', '.join(suite)}")
    plan = itertools.product(arguments.seeds, arguments.budgets, names, arguments.systems)
    for seed, budget, name, system in plan:
        setting = Setting(system, budget, seed, arguments.cores)
        python = getattr(arguments, system.partition("_")[0], sys.executable)
        result = run(suite[name], setting, arguments.out, python, arguments.ablations)
        outcome = result.get("failure") or f"loss {result['loss']:.5g} in {result['seconds']:.0f} s"
        print(f"{setting.label} {name}: {outcome}", flush=True)
    if not any(arguments.out.glob("*/*")):
        parser.error(f"{arguments.out} holds no runs to report. Name some --tables.")
    print(f"\n{write_report(arguments.out, arguments.peers)}\nSee {arguments.out / 'report.md'}")


if __name__ == "__main__":
    main()
