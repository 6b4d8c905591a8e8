"""Columns of the training table that differ only in case or spacing are never confused."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from jupyter_dsagent import DSAgentError, solve
from jupyter_dsagent.runtime.serving import _frame

rng = np.random.default_rng(0)
TABLE = pd.DataFrame(rng.normal(size=(90, 3)).round(2), columns=["net sales", "Net_Sales", "price"])
TABLE["Price"] = TABLE["net sales"] + TABLE["price"]


@pytest.fixture(scope="module")
def run():
    return solve(TABLE, "Price", ignore="Net_Sales", budget=0, folds=2, repeats=1)


@pytest.mark.parametrize("absent", ["net sales", "price"])
def test_an_ignored_column_or_the_target_does_not_stand_in_for_an_input(run, absent, tmp_path):
    rows = TABLE.drop(columns=absent)
    rows.to_csv(file := tmp_path / "new.csv", index=False)
    message = f"needs the column '{absent}', which these rows lack. Add"
    refitted = clone(run.model).fit(TABLE.drop(columns="Price"), TABLE["Price"])
    for predict, data in [(run.model.predict, rows), (refitted.predict, rows), (run.predict, file)]:
        with pytest.raises(DSAgentError, match=message):
            predict(data)
    interface = {"inputs": run.model.schema_.describe(), "ids": []}
    with pytest.raises(DSAgentError, match=f"lacks '{absent}'"):
        _frame(run.model, interface, json.dumps(rows.to_dict("records")).encode())


def test_a_third_spelling_matches_only_where_the_twin_is_there_too(run):
    rows = TABLE.rename(columns={"net sales": "NET SALES"})
    np.testing.assert_array_equal(run.model.predict(rows), run.model.predict(TABLE))
    with pytest.raises(DSAgentError, match="Rename 'NET SALES'"):
        run.model.predict(rows.drop(columns="Net_Sales"))


def test_an_input_does_not_stand_in_for_the_target(run):
    new = TABLE + 0.001
    assert run.check(new).score is not None
    assert run.check(new.drop(columns="Price")).score is None
