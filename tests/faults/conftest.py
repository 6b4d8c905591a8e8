import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(150, 3)), columns=["a", "b", "c"])
    return frame.assign(y=frame["a"] * frame["b"] + frame["c"] + rng.normal(size=150))


@pytest.fixture(scope="session")
def quick():
    """Options for a search that ends because it runs out of plans, and never of time."""
    return {"budget": 600, "folds": 3, "models": "linear", "skip": ("tune", "features")}


@pytest.fixture
def fitted(monkeypatch):
    """The compiled paths whose folds are sent to the workers from now on."""
    from jupyter_dsagent.measure import harness

    paths, real = [], harness.FoldRun

    def noting(dispatcher, table, path, *rest):
        paths.append(path)
        return real(dispatcher, table, path, *rest)

    monkeypatch.setattr(harness, "FoldRun", noting)
    return paths
