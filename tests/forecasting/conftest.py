import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent import solve


def weekly_sales(stores=6, weeks=120, seed=0):
    """Seasonal sales that fall with the price, in shuffled rows."""
    rng = np.random.default_rng(seed)
    store, week = np.divmod(np.arange(stores * weeks), weeks)
    price = rng.choice([2.0, 2.5, 3.0], len(week))
    level = 100 * (1 + store) * (1 + 0.3 * np.sin(2 * np.pi * week / 52))
    frame = pd.DataFrame(
        {
            "store": [f"S{n}" for n in store],
            "region": np.where(store % 2, "north", "south"),
            "week": pd.Timestamp("2021-01-03") + pd.to_timedelta(7 * week, unit="D"),
            "price": price,
            "visits": rng.poisson(level),
            "units": (level * (2.5 / price) * rng.normal(1, 0.05, len(week))).round(),
        }
    )
    return frame.sample(frac=1, random_state=seed).reset_index(drop=True)


@pytest.fixture(scope="session")
def make_sales():
    return weekly_sales


@pytest.fixture(scope="session")
def sales():
    """The history, and the eight weeks after it."""
    frame = weekly_sales(weeks=128)
    is_past = frame["week"] < frame["week"].max() - pd.Timedelta(weeks=7)
    return frame[is_past], frame[~is_past]


@pytest.fixture(scope="module")
def run(sales, tmp_path_factory):
    folder = tmp_path_factory.mktemp("work")
    task = {"time": "week", "series": "store", "horizon": 8, "known": ["price"]}
    run = solve(sales[0], "units", **task, budget=0, workdir=folder, progress="off")
    # Which paths a search has time to fit again depends on the machine.
    run.ensemble("\n".join(map(str, run.leaderboard["path"])))
    return run
