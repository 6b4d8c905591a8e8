"""Simple and quick cells, and the terms that are read from the simple ones."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent.outputs.simple.terms import output_of, terms_of
from jupyter_dsagent.planners.recipes.models.quick import QUICK_RECIPES
from jupyter_dsagent.planners.recipes.models.simple import SIMPLE_RECIPES
from jupyter_dsagent.plans.literals import keyword_literals, with_rounds
from jupyter_dsagent.plans.plan import Plan
from jupyter_dsagent.runtime.cells import Cell
from jupyter_dsagent.runtime.fitting import fit_path
from jupyter_dsagent.runtime.problem import Problem
from jupyter_dsagent.runtime.schema import Schema
from tests.aims.test_aimed_cells import AIMS, PLAIN, SHAPES, body_lines, problem_for, rows_for

DESIGNS = {recipe.name: recipe.design for recipe in (*SIMPLE_RECIPES, QUICK_RECIPES[0])}
CLASSES = replace(PLAIN, kind="multiclass", classes=4)
CASES = [(name, aim) for name in DESIGNS for aim in AIMS if DESIGNS[name](SHAPES[aim])]
CASES = [case for case in CASES if case[1] not in ("gamma", "tweedie")]
CASES += [(name, "classes") for name in DESIGNS if DESIGNS[name](CLASSES)]


def fitted(name, aim):
    shape = SHAPES.get(aim, CLASSES)
    plan = Plan(name, DESIGNS[name](shape).source(shape))
    plan = with_rounds(plan, 80) if "n_estimators" in keyword_literals(plan) else plan
    train, new = rows_for(aim if aim in AIMS else "ordinal")
    problem = problem_for(aim) if aim in AIMS else Problem(("y",), "multiclass", ((0, 1, 2, 3),))
    assert body_lines(plan.source) <= 30
    return fit_path([Cell(name, plan.source)], train, problem), train, new


def by_hand(terms, row):
    """Add a row's terms up as a reader would."""
    total = terms[0].effect.copy()
    for name in dict.fromkeys(term.column for term in terms[1:]):
        own, value = {term.value: term for term in terms if term.column == name}, row[name]
        first = next(iter(own.values()))
        if pd.isna(value):
            total += own["missing"].effect
        elif isinstance(value, str):
            total += own.get(value, own["any other"]).effect
        elif first.value.startswith("per unit"):
            total += first.effect * (value - first.low)
        else:
            total += next(term.effect for term in own.values() if term.low < value <= term.high)
    return total


@pytest.mark.parametrize(("name", "aim"), [case for case in CASES if case[0] != "model/quick"])
def test_terms_add_up_to_the_model_on_new_rows(name, aim):
    path, train, new = fitted(name, aim)
    output = output_of(path.model)
    terms = terms_of(output, train.X)
    sums = [by_hand(terms, row) for row in new.X.to_dict("records")]
    np.testing.assert_allclose(sums, output(new.X), atol=1e-5)
    assert {"up", "down"} <= {term.column for term in terms}


def test_a_model_with_interactions_has_no_terms():
    path, train, _ = fitted("model/quick", "poisson")
    assert terms_of(output_of(path.model), train.X) is None


@pytest.mark.parametrize("aim", [aim for name, aim in CASES if name == "model/quick"])
def test_a_quick_cell_learns_and_answers_one_row_as_in_a_batch(aim):
    path, _, new = fitted("model/quick", aim)
    predicted = path.predict(new.X)
    assert np.corrcoef(predicted[:, -1], new.y)[0, 1] > 0.6
    np.testing.assert_allclose(path.predict(new.X.head(1)), predicted[:1])


@pytest.mark.filterwarnings("ignore::jupyter_dsagent.runtime.errors.PredictionNote")
def test_a_few_rows_are_read_as_they_would_be_among_many():
    train = pd.DataFrame({"n": range(40), "x": 0.5, "level": ["a b", "Gold"] * 20, "flag": True})
    new = pd.DataFrame(
        {
            "n": [1, 2**60, True, 2.5, None, "7"],
            "x": [1, np.inf, np.nan, "1.5", False, 2.5],
            "level": ["a b", "GOLD", np.nan, None, "new", 7],
            "flag": [True, 0, "no", None, 1.0, False],
        },
        dtype=object,
    )
    schema = Schema.of(train)
    for row in (new.take([at]).infer_objects() for at in range(len(new))):
        pd.testing.assert_frame_equal(
            schema.conform(row), schema.conform(pd.concat([row] * 40))[:1]
        )
