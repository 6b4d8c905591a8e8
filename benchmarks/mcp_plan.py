"""How much longer than its fitting a call of `plan` over MCP takes, once the server is warm.

    python -m benchmarks.mcp_plan [--rows N] [--calls N]

One worker does the fitting, so that a path's `seconds` are wall time.
"""

import argparse
import asyncio
import os
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from mcp import Client, StdioServerParameters
from sklearn.datasets import make_classification

AIM = 1.0  # seconds
PLAN = '"""A product."""\ndef step(X):\n    return X.assign(product=X["x0"] * X["x{}"])\n'


async def overheads(folder: str, calls: int) -> list[float]:
    words = ["-m", "jupyter_dsagent.cli", "mcp", "--jobs", "1", "--folder", folder]
    server = StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ))
    found = []
    async with Client(server) as client:
        await client.call_tool("run", {"file": "t.csv", "target": "y", "budget": 0, "out": "run"})
        for number in range(1, calls + 1):
            plan = {"dir": "run", "name": f"features/p{number}", "source": PLAN.format(number)}
            started = time.perf_counter()
            answer = (await client.call_tool("plan", plan)).structured_content
            wall = time.perf_counter() - started
            if not answer["ok"]:
                raise SystemExit(answer["error"])
            fitting = answer["paths"][0]["seconds"]
            found.append(wall - fitting)
            print(f"call {number}: {wall:.2f} s, of which {fitting:.2f} s fitting")
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000)
    parser.add_argument("--calls", type=int, default=5, choices=range(2, 20), metavar="N")
    arguments = parser.parse_args()
    X, y = make_classification(arguments.rows, n_features=20, random_state=0)
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(Path(folder, "t.csv"), index=False)
        second = asyncio.run(overheads(folder, arguments.calls))[1]
    print(f"The second call took {second:.2f} s beyond its fitting. The aim is {AIM:g} s.")
    return int(second > AIM)


if __name__ == "__main__":
    sys.exit(main())
