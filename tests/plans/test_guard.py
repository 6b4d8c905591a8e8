"""The guard only reads these texts. None of them is run."""

import pytest

from jupyter_dsagent.plans.changes import changed_variables
from jupyter_dsagent.plans.guard import violations

HONEST = '''
"""Counts of each title."""
import re
import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

class Counts(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.counts_ = self._title(X).value_counts()
        return self

    def _title(self, X):
        return X["name"].str.extract(re.compile(r", (\\w+)"), expand=False)

    def transform(self, X):
        return X.assign(n=np.log1p(self._title(X).map(self.counts_)), open=X["open"])

step = Counts()
'''


def test_an_ordinary_plan_passes():
    assert violations(HONEST) == []


@pytest.mark.parametrize(
    ("source", "named"),
    [
        ("import os", "importing `os`"),
        ("from subprocess import run", "subprocess"),
        ("def f():\n    import socket", "line 2"),
        ("from sklearn.datasets import fetch_openml", "datasets"),
        ("from numpy import *", "import *"),
        ("open('f')", "open"),
        ("f = eval", "eval"),
        ("__import__('os')", "__import__"),
        ("import pandas as pd\npd.read_csv('f')", "read_csv"),
        ("from pandas import read_pickle as r", "read_pickle"),
        ("import pandas as pd\npd.io.common", "`io`"),
        ("import numpy as np\nnp.save('f', 1)", "save"),
        ("def step(X):\n    X.to_csv('f')", "to_csv"),
        ("def step(X):\n    X.to_json('f')", "to_json"),
        ("def step(X):\n    X.apply('to_csv')", "to_csv"),
        ("def step(X):\n    return X.eval('a + b')", "eval"),
        ("().__class__.__bases__", "__class__"),
        ("getattr(1, 'a' + 'b')", "getattr"),
        ("def step(X):\n    return df['target']", "`df` is not defined"),
        ("def step(X:", "SyntaxError"),
    ],
)
def test_what_is_barred_is_named(source, named):
    assert named in "\n".join(violations(source))


def test_the_user_extends_the_list():
    assert violations("import holidays")
    assert violations("import holidays\nrates", imports=["holidays"], names=["rates"]) == []


def test_changes_to_the_users_variables_are_seen():
    source = "df['a'] = 1\nold.dropna(inplace=True)\nmodel = 2\nnew = kept.copy()"
    assert changed_variables(source, ["df", "old", "model", "kept"]) == ["df", "model", "old"]


@pytest.mark.parametrize(
    ("earlier", "source", "changed"),
    [
        ([], "d2 = df\nd2['a'] = 0", ["df"]),
        (["d2 = df"], "d3 = d2\nd3 += 1", ["df"]),
        ([], "for part in (df, old):\n    part.loc[0] = 0", ["df", "old"]),
        ([], "a, b = df, old.copy()\nb['a'] = 0", []),
        (["d2 = df"], "d2 = d2.copy()\nd2['a'] = 0", []),
    ],
)
def test_changes_under_another_name_are_seen(earlier, source, changed):
    assert changed_variables(source, ["df", "old"], earlier) == changed
