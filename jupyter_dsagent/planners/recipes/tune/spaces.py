"""Write the search space for a model plan, with ranges that suit the table."""

import ast
from pathlib import Path

from ....plans.plan import Plan
from ..models.design import significant
from ..models.shape import Shape
from ..rendering import render

# The estimator that a cell names, and the template of its space. A user's cell is tuned too.
SPACES = {
    "LGBM": "lightgbm",
    "XGB": "xgboost",
    "CatBoost": "catboost",
    "ExtraTrees": "extra_trees",
    "LogisticRegression": "linear",
    "KernelClassifier": "kernel",
    "KernelRegressor": "kernel",
}
WRAPPING = {"RegressorMixin", "ClassifierMixin"}
MOST_SAMPLED_COLUMNS = 500


def tune_plan(model: Plan, shape: Shape, rank: int) -> Plan | None:
    """Return the plan that tunes a model which ranks so high, or None if there is no space."""
    template = _template(model)
    if template is None:
        return None
    most = min(1.0, significant(MOST_SAMPLED_COLUMNS / max(shape.width(), 1)))
    values = {
        "model": model.name,
        "why": "it is the best model so far." if rank == 0 else "it is among the best models.",
        "depth": 6 if shape.rows < 2000 else 7 if shape.rows < 20_000 else 8,
        "leaf": min(100, max(shape.rows // 10, 10)),
        "fewest": significant(most / 10),
        "most": most,
    }
    source = render(Path(__file__).with_name(f"{template}.jinja"), values)
    return Plan(model.name.replace("model/", "tune/", 1), source, "built-in", model.name)


def _template(model: Plan) -> str | None:
    """Return the space of the last estimator that the cell builds outside its helpers."""
    statements = [
        line for line in (model.tree.body if model.tree else ()) if isinstance(line, ast.Assign)
    ]
    called = [
        ast.unparse(node.func)
        for line in statements
        for node in ast.walk(line)
        if isinstance(node, ast.Call)
    ]
    own = [
        node for node in (model.tree.body if model.tree else ()) if isinstance(node, ast.ClassDef)
    ]
    wrappers = {node.name for node in own if WRAPPING & set(map(ast.unparse, node.bases))}
    # A built-in wrapper hides the parameters of the estimators that it fits.
    if model.author == "built-in" and wrappers - SPACES.keys():
        return None
    spaces = [space for name in called for stem, space in SPACES.items() if stem in name]
    return spaces[-1] if spaces else None
