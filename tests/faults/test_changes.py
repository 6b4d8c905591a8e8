"""Whatever is changed, in whatever order, `model` is a fresh fit of the cells as they stand."""

import tempfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from sklearn.linear_model import Ridge

from jupyter_dsagent import DSAgentError, load
from jupyter_dsagent.api import start
from jupyter_dsagent.intake.opening import Earlier
from jupyter_dsagent.plans import compiling
from jupyter_dsagent.run.reconcile import Cells
from jupyter_dsagent.settings import Options

FEATURES = [
    "def step(X):\n    return X.assign(new=X['a'] * X['b'])",
    "def step(X):\n    return X.assign(new=X['a'] * X['b'])  # the same code",
    "def step(X):\n    return X.assign(new=X['c'] ** POWER)",
    "def step(X):\n    return X.assign(c=helper(X['c']))",
]
# The first reaches the constant only through the function.
HELPERS = ["def helper(x): return x ** POWER", "def helper(x): return abs(x)"]
NAMES = ["features/one", "features/two"]
MODEL = "from sklearn.linear_model import Ridge\nstep = Ridge(alpha={})"
TASK = 'target = "y"\nkind = "regression"\nmetric = "rmse"\nfolds = {}\nseed = {}\n'


class Notebook(RuleBasedStateMachine):
    """Keeps its own account of the cells, and fits them with scikit-learn alone."""

    def __init__(self, frame, root):
        super().__init__()
        self.options = Options.of(workdir=tempfile.mkdtemp(dir=root))
        self.frame, self.kernel = frame, {"__name__": "__main__", "POWER": 2}
        exec(HELPERS[0], self.kernel)
        self.plans = {"features/one": FEATURES[3], "features/two": FEATURES[0]}
        self.alpha, self.task, self.lines = 1, TASK.format(2, 0), [("features/one",), ()]
        self.run = None
        self.run_all()

    def run_all(self):
        earlier = Earlier(self.task, no_search=True)
        self.run, _ = start(
            self.frame,
            ("y",),
            "",
            self.options,
            namespace=self.kernel,
            earlier=earlier,
            previous=self.run,
        )
        self.run.define("preprocess/base", "def step(X):\n    return X")
        self.run.define("model/ridge", MODEL.format(self.alpha))
        for name, source in self.plans.items():
            self.run.define(name, source)

    @rule(name=st.sampled_from(NAMES), source=st.sampled_from(FEATURES), run=st.booleans())
    def edit_a_plan(self, name, source, run):
        self.plans[name] = source
        self.run.define(name, source)
        if run:
            self.run.measure(name)

    @rule(name=st.sampled_from(NAMES))
    def delete_a_plan(self, name):
        if self.plans.pop(name, None):
            self.run.delete(name)

    @rule()
    def swap_the_names(self):
        for name in self.plans:
            self.run.delete(name)
        self.plans = {NAMES[1 - NAMES.index(name)]: text for name, text in self.plans.items()}
        for name, source in self.plans.items():
            self.run.define(name, source)

    @rule(alpha=st.sampled_from([1, 50]))
    def edit_the_model(self, alpha):
        self.alpha = alpha
        self.run.define("model/ridge", MODEL.format(alpha))

    @rule(source=st.sampled_from([*HELPERS, "POWER = 2", "POWER = 3"]))
    def change_the_kernel(self, source):
        exec(source, self.kernel)

    @rule(folds=st.integers(2, 3), seed=st.integers(0, 1))
    def edit_the_task(self, folds, seed):
        self.task = TASK.format(folds, seed)
        self.run.follow(Cells(task=self.task))

    @rule(column=st.sampled_from(["a", "y"]))
    def change_one_value(self, column):
        self.frame = self.frame.copy()
        self.frame.loc[7, column] += 5
        self.run_all()

    @rule(first=st.permutations(NAMES), length=st.integers(1, 2))
    def edit_the_ensemble(self, first, length):
        self.lines = [tuple(first[:length]), ()]

    @rule(clean=st.booleans())
    def restart(self, clean):
        if clean:
            self.run.state.folder.clean()
        self.run = None
        self.run_all()

    @invariant()
    def scores_and_model_are_fresh(self):
        for entry in self.run.snapshot().ranked:
            error = self.fresh(entry.path.of("features"))[0] - self.frame["y"]
            assert entry.score == pytest.approx(np.sqrt(np.mean(error**2)))
        paths = [" > ".join(["preprocess/base", *line, "model/ridge"]) for line in self.lines]
        text = f"0.75 * {paths[0]}\n0.25 * {paths[1]}"
        if not set(self.lines[0]) <= set(self.plans):
            with pytest.raises(DSAgentError, match="no such plan"):
                self.run.fit(text)
            return
        expected = np.dot([0.75, 0.25], [self.fresh(line)[1] for line in self.lines])
        assert np.allclose(self.run.fit(text).model().predict(self.frame), expected)
        loaded = load(self.options.workdir)
        assert np.allclose(loaded.model.predict(self.frame), expected)

    def fresh(self, features):
        """Return the out-of-fold predictions, and the mean of the fold models on every row."""
        X, y = self.frame.drop(columns="y"), self.frame["y"]
        for name in features:
            exec(self.plans[name], defined := dict(self.kernel))
            X = defined["step"](X)
        held_out, every = pd.Series(np.nan, X.index), []
        for train, valid in self.run.snapshot().table.split.folds:
            every.append(Ridge(alpha=self.alpha).fit(X.iloc[train], y.iloc[train]).predict(X))
            held_out.iloc[valid] = every[-1][valid]
        return held_out, np.mean(every, axis=0)


@pytest.mark.parametrize("examples", [1, pytest.param(10, marks=pytest.mark.slow)])
def test_any_sequence_of_edits(frame, tmp_path, examples):
    chosen = settings(
        max_examples=examples + 1,
        stateful_step_count=12,
        deadline=None,
        database=None,
        derandomize=True,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Notebook(frame, tmp_path), settings=chosen)


def test_only_what_depends_on_a_change_is_measured_again(frame, tmp_path, fitted, monkeypatch):
    notebook = Notebook(frame, tmp_path)

    def measured_again():
        fitted.clear()
        notebook.scores_and_model_are_fresh()
        return [path.path.of("features") for path in fitted]

    assert len(measured_again()) == 2
    notebook.change_the_kernel("UNUSED = 1")
    notebook.edit_a_plan("features/one", f'"""Reworded."""\n{FEATURES[3]}', run=False)
    notebook.restart(clean=False)
    assert measured_again() == []
    notebook.change_the_kernel("POWER = 3")
    assert measured_again() == [("features/one",)]
    notebook.edit_a_plan("features/one", f"import joblib\n{FEATURES[0]}", run=True)
    version = compiling.library_version
    monkeypatch.setattr(
        compiling, "library_version", lambda name: "99" if name == "joblib" else version(name)
    )
    assert measured_again() == [("features/one",)]
