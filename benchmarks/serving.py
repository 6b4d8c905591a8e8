"""Hold a server under load, and compare every answer with what `predict` gives.

python -m benchmarks.serving [FILE --target COL] [--clients 20] [--seconds 60] [--rows 1]

Without a file it takes the Titanic's passengers. The exit status is 1 after any error.
"""

import argparse
import http.client
import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import numpy as np
import pandas as pd

from jupyter_dsagent import read_table, solve
from jupyter_dsagent.commands.terminal import DEMO_DATA, DEMO_LEAKS


def client(address, rows, expected, batch, deadline, seed):
    """Return the seconds of each request, and how many went wrong."""
    connection, rng = http.client.HTTPConnection(address, timeout=60), np.random.default_rng(seed)
    seconds, errors = [], 0
    while (start := time.monotonic()) < deadline:
        places = rng.integers(len(rows), size=batch)
        try:
            connection.request("POST", "/predict", json.dumps([rows[p] for p in places]).encode())
            response = connection.getresponse()
            answer = json.load(response)
        except (OSError, ValueError, http.client.HTTPException):
            connection.close()
            errors += 1
            continue
        seconds.append(time.monotonic() - start)
        errors += response.status != 200 or not all(
            agree(expected[place], row) for place, row in zip(places, answer, strict=True)
        )
    return seconds, errors


def agree(expected, row):
    return all(
        np.isclose(value, row[name], rtol=1e-6) if isinstance(value, float) else value == row[name]
        for name, value in expected.items()
    )


def records(frame):
    plain = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return json.loads(json.dumps(plain, default=str))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?")
    parser.add_argument("--target", default="survived")
    for flag, default in (("clients", 20), ("seconds", 60), ("rows", 1), ("budget", 20)):
        parser.add_argument(f"--{flag}", type=int, default=default)
    flags = parser.parse_args()
    table = read_table(flags.file or DEMO_DATA / "titanic3.csv")
    table = table if flags.file else table.drop(columns=list(DEMO_LEAKS))
    with tempfile.TemporaryDirectory() as folder:
        run = solve(table, flags.target, budget=flags.budget, workdir=folder, progress="off")
        new = table.drop(columns=flags.target).head(1000)
        rows, expected = records(new), records(run.predict(new))
        command = [sys.executable, "-m", "jupyter_dsagent.cli", "serve", folder, "--port", "0"]
        with subprocess.Popen([*command, "--json"], stdout=subprocess.PIPE) as server:
            try:
                address = urlsplit(json.loads(server.stdout.readline())["url"]).netloc
                task = address, rows, expected, flags.rows, time.monotonic() + flags.seconds
                with ThreadPoolExecutor(flags.clients) as pool:
                    results = list(pool.map(lambda n: client(*task, n), range(flags.clients)))
            finally:
                server.terminate()
    seconds = pd.Series([each for times, _ in results for each in times])
    errors = sum(count for _, count in results)
    print(
        f"{len(run.model.paths)} paths, {flags.clients} clients: {len(seconds):,} requests in "
        f"{flags.seconds} s, {errors} errors or wrong values. Median {1000 * seconds.median():.0f} "
        f"ms, 99th percentile {1000 * seconds.quantile(0.99):.0f} ms."
    )
    sys.exit(bool(errors))


if __name__ == "__main__":
    main()
