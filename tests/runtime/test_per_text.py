"""A cell's `per_text` runs once for each text, and leaves none of them in what is stored."""

import pickle

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent.runtime.cells import Cell
from jupyter_dsagent.runtime.errors import DSAgentError
from jupyter_dsagent.runtime.model import Model
from jupyter_dsagent.runtime.problem import Problem

CELL = """
from pathlib import Path
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import Ridge

def per_text(texts, letters):
    with Path({log!r}).open("a") as log:
        log.write(f"{{len(texts)}} ")
    return {kind}([[text.count(letter) for letter in letters] for text in texts])

class Score(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        self.model_ = Ridge(1e-9, tol=1e-9).fit(per_text(X["note"], "ab"), y)
        return self

    def transform(self, X):
        return pd.DataFrame({{"score": self.model_.predict(per_text(X["note"], "ab"))}})

step = Score()
"""
LINEAR = Cell("model/m", "from sklearn.linear_model import Ridge\nstep = Ridge(1e-9)")


@pytest.mark.parametrize("kind", ["np.array", "csr_matrix"])
def test_fits_and_members_share_each_text(kind, tmp_path):
    log = tmp_path / "log"
    path = [Cell("features/f", CELL.format(log=str(log), kind=kind)), LINEAR]
    X = pd.DataFrame({"note": ["a" * (i % 5) + "b" * (i % 3) for i in range(60)]})
    model = Model([path, path], [1, 1], Problem(("y",), "regression"))
    model.fit(X, X["note"].str.len())
    assert log.read_text() == "15 1 "  # the distinct texts, then one alone as a check
    new = pd.DataFrame({"note": ["private baab", "private baab", "xyz"]})
    for _ in range(2):  # new rows are not kept from one call to the next
        log.unlink()
        with pytest.warns(UserWarning):
            np.testing.assert_allclose(model.predict(new), [5, 5, 0], atol=1e-5)
        assert log.read_text() == "2 1 "
    Cell("features/f", path[0].source).run()["per_text"](new["note"], "ab")
    stored = pickle.dumps(model)
    assert b"private" not in stored
    np.testing.assert_allclose(pickle.loads(stored).predict(X), model.predict(X))


@pytest.mark.parametrize("rows", ["[[len(texts)] for _ in texts]", "[[1.0]]"])
def test_a_function_that_looks_at_the_other_texts_is_refused(rows):
    per_text = Cell("features/f", f"def per_text(texts):\n    return {rows}").run()["per_text"]
    with pytest.raises(DSAgentError, match="does not depend on the other texts"):
        per_text(["a", "b"])
