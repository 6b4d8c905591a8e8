from types import SimpleNamespace

import numpy as np

from benchmarks.portfolio.choosing import Measured, excess, learned_order
from benchmarks.portfolio.fitting import Fitted


def test_the_order_goes_by_gain_for_the_time():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=2000)
    table = SimpleNamespace(shape=SimpleNamespace(kind="regression"), truth=truth, test_truth=truth)
    errors_and_seconds = {"base": (1, 1), "useless": (9, 1), "slow": (0.4, 20), "quick": (0.6, 1)}
    fits = {
        f"model/{name}": Fitted(*(truth + rng.normal(0, error, (2, 2000)))[..., None], seconds)
        for name, (error, seconds) in errors_and_seconds.items()
    }
    measured = Measured(table, fits)
    order = learned_order([measured], list(fits))
    assert order == ["model/base", "model/quick", "model/slow", "model/useless"]
    assert excess(measured, list(fits), 0.1) > excess(measured, order, 0.1) > 0
