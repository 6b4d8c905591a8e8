"""Search and forecast a large table of made-up daily sales, and report the time and the memory."""

import argparse
import threading
import time
from contextlib import suppress

import numpy as np
import pandas as pd
import psutil

HORIZON = 28


def sales(count: int, days: int) -> np.ndarray:
    """Items of all sizes, each with a drift and its own share of a weekly and a yearly season."""
    rng, day = np.random.default_rng(0), np.arange(days)
    shapes = np.array([day % 7 > 4, np.sin(2 * np.pi * day / 365.25), day / days])
    return rng.poisson(np.exp(rng.normal(1.5, 1, (count, 1)) + rng.random((count, 3)) @ shapes / 2))


def watch_memory(peak: list[float]) -> None:
    """Keep the most that this process and its workers held, counting shared pages once."""
    own = psutil.Process()
    while True:
        with suppress(psutil.Error):
            infos = [each.memory_full_info() for each in (own, *own.children(recursive=True))]
            peak[0] = max(peak[0], sum(getattr(each, "pss", each.rss) for each in infos) / 2**30)
        time.sleep(0.5)


def main() -> None:
    from jupyter_dsagent import solve

    parser = argparse.ArgumentParser("python -m benchmarks.many_series", description=__doc__)
    parser.add_argument("--series", type=int, default=30_000)
    parser.add_argument("--days", type=int, default=1_095)
    parser.add_argument("--budget", type=float, default=500.0)
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--cluster", help="the address of a Dask scheduler")
    arguments = parser.parse_args()
    count, days, peak = arguments.series, arguments.days, [0.0]
    y = sales(count, days + HORIZON)
    actual, y = y[:, days:].copy(), y[:, :days]
    naive = np.abs(actual - np.tile(y[:, -7:], HORIZON // 7)).mean()
    items = pd.Series([f"item{n:06}" for n in range(count)]).repeat(days).array
    dates = np.tile(pd.date_range("2020-01-01", periods=days), count)
    frame = pd.DataFrame({"item": items, "day": dates, "units": y.ravel()})
    del y, items, dates
    threading.Thread(target=watch_memory, args=(peak,), daemon=True).start()
    started = time.monotonic()
    task = {"time": "day", "series": "item", "horizon": HORIZON, "budget": arguments.budget}
    run = solve(frame, "units", **task, jobs=arguments.cores, cluster=arguments.cluster)
    print(f"Searched after {time.monotonic() - started:.0f} s, in {peak[0]:.2f} GiB.\n{run.model}")
    error = np.abs(run.forecast()["units"] - actual.ravel()).mean()
    print(f"Forecast after {time.monotonic() - started:.0f} s, in {peak[0]:.2f} GiB.")
    print(f"The error is {error / naive:.3f} of seasonal naive's.")


if __name__ == "__main__":
    main()
