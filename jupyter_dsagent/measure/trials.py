"""Ask Optuna for parameter sets. This runs in a worker, because `space` is a plan's code."""

import ast
import contextlib
import pickle
from dataclasses import dataclass
from typing import Any

from ..plans.compiling import CompiledPath
from ..runtime.cells import PlanError, build_estimator
from ..runtime.estimators import final_estimator
from .failures import blaming
from .jobs import SharedTable
from .rounds import has_searchable_rounds

RANDOM_TRIALS = 4
DIGITS = 3


@dataclass(frozen=True)
class Trial:
    parameters: dict[str, Any]
    point: bytes  # Optuna's record of the draw, pickled so that the kernel need not import it
    has_rounds: bool
    is_untuned: bool  # these are the model plan's own values


@dataclass(frozen=True)
class Question:
    path: CompiledPath
    history: tuple[tuple[bytes, float], ...]  # each earlier trial's point and loss
    count: int


def ask(table: SharedTable, question: Question) -> list[Trial]:
    """Return the next trials. The first of a search starts from the model's own values."""
    import optuna

    *cells, cell = question.path.cells
    with blaming(cell.name):
        space = cell.run().get("space")
        if not callable(space):
            raise PlanError(
                f"{cell.name} defines neither `space(trial)` nor `best`. Add `def space(trial):`, "
                'returning parameters such as {"max_depth": trial.suggest_int("max_depth", 3, 9)}.'
            )
        step = build_estimator(cells, table.problem.seed)
        own = step.get_params() | final_estimator(step).get_params()
        seed = table.problem.seed + len(question.history)
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=RANDOM_TRIALS)
        study = optuna.create_study(sampler=sampler)
        for point, loss in question.history:
            study.add_trial(optuna.trial.create_trial(**pickle.loads(point), value=loss))
        if not question.history:
            study.enqueue_trial(_within(space, own))
        draws = [study.ask() for _ in range(question.count)]
        return [_trial(draw, space(draw), own, step) for draw in draws]


def _trial(draw: Any, returned: Any, own: dict[str, Any], step: Any) -> Trial:
    chosen = returned if isinstance(returned, dict) else draw.params
    parameters = {name: _literal(name, value) for name, value in chosen.items()}
    point = pickle.dumps({"params": draw.params, "distributions": draw.distributions})
    is_untuned = all(name in own and own[name] == value for name, value in chosen.items())
    return Trial(parameters, point, has_searchable_rounds(step, chosen), is_untuned)


def _within(space: Any, own: dict[str, Any]) -> dict[str, Any]:
    """Return those of the model's values that the space can draw."""
    import optuna

    draw = optuna.create_study().ask()
    space(draw)
    inside = {}
    for name, distribution in draw.distributions.items():
        # Optuna refuses a value outside its distribution, which is the test wanted here.
        with contextlib.suppress(KeyError, TypeError, ValueError):
            optuna.trial.create_trial(
                params={name: own[name]}, distributions={name: distribution}, value=0
            )
            inside[name] = own[name]
    return inside


def _literal(name: str, value: Any) -> Any:
    value = value.item() if hasattr(value, "item") else value
    if isinstance(value, float):
        return float(f"{value:.{DIGITS}g}")
    try:
        return ast.literal_eval(repr(value))
    except (ValueError, SyntaxError):
        raise PlanError(
            f"`space` chose {value!r} for {name!r}, which cannot be written into `best`. "
            "Return only numbers, strings, booleans, None and tuples of them."
        ) from None
