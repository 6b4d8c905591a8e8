import subprocess
import sysconfig
import venv

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent.runtime.engines.catalog import ENGINES, python_in, variable

STAND_IN = """
import os, time
import pandas as pd
from sklearn.linear_model import LinearRegression, LogisticRegression

class StandIn:
    def __init__(self, random_state, n_estimators=1, fault=None):
        print("noise on standard output")
        if fault == "raise":
            raise OSError("the weights could not be fetched")
        if fault == "crash":
            os.write(2, b"out of luck")
            os._exit(3)
        if fault == "hang":
            time.sleep(600)

    def fit(self, X, y):
        self.columns = pd.get_dummies(X).columns
        self.model = self.kind().fit(self.encoded(X), y)

    def encoded(self, X):
        return pd.get_dummies(X).reindex(columns=self.columns, fill_value=0).fillna(0)

class TabICLClassifier(StandIn):
    kind = LogisticRegression
    def predict_proba(self, X):
        return self.model.predict_proba(self.encoded(X))

class TabICLRegressor(StandIn):
    kind = LinearRegression
    def predict(self, X):
        return self.model.predict(self.encoded(X))
"""


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    """Make a second interpreter, whose `tabicl` is a linear model, the only engine there is."""
    from jupyter_dsagent.workers.local import close_local_executor

    folder = tmp_path_factory.mktemp("engine")
    venv.create(folder, symlinks=True)
    ask = [python_in(folder), "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"]
    packages = folder / subprocess.check_output(ask, text=True).strip()
    (packages / "ours.pth").write_text(sysconfig.get_path("purelib"))
    (packages / "tabicl.py").write_text(STAND_IN)
    with pytest.MonkeyPatch.context() as patch:
        for name in ENGINES:
            patch.delenv(variable(name), raising=False)
        patch.setenv("DSAGENT_ENGINES", str(folder / "none"))
        patch.setenv(variable("tabicl"), str(python_in(folder)))
        close_local_executor()  # workers take their environment when they start
        yield python_in(folder)


@pytest.fixture(scope="session")
def rows():
    """Inputs, and a target of each kind. The commonest class is not the first in order."""
    random = np.random.default_rng(0)
    X = pd.DataFrame({"size [m]": random.normal(size=300), "y": random.choice(["u", "v"], 300)})
    signal = X["size [m]"] + (X["y"] == "u") + random.normal(0, 0.2, 300)
    X.loc[::30, :] = np.nan
    return X, {
        "binary": np.where(signal > 0, "yes", "no"),
        "multiclass": np.array(["b", "a", "c"])[np.digitize(signal, [-0.4, 0.3])],
        "regression": signal.to_numpy(),
    }
