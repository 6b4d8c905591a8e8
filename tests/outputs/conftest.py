import base64
import re
from xml.etree import ElementTree

import pytest

from jupyter_dsagent import solve

LINEAR = """\
from skrub import TableVectorizer
from sklearn.linear_model import {0}
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

step = make_pipeline(TableVectorizer(high_cardinality="drop"), StandardScaler(), {0}())
"""


@pytest.fixture(scope="session")
def linear():
    """Make a run whose model is linear, so that what it should say is known."""

    def make(frame, target, settings="", **options):
        run = solve(frame, target, budget=0, folds=3, repeats=1, **options)
        name = "Ridge" if run.task.kind == "regression" else "LogisticRegression"
        run.plan("model/plain", LINEAR.format(name))
        run.ensemble(f"preprocess/base > model/plain\n{settings}")
        return run

    return make


@pytest.fixture(scope="session")
def chart_texts():
    def read(markup):
        charts = map(base64.b64decode, re.findall(r"svg\+xml;base64,([^\"]+)", markup))
        return [" ".join(" ".join(ElementTree.XML(c).itertext()).split()) for c in charts]

    return read
