"""Put an ensemble's fitted paths together as one `Model`."""

import copy
import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

from ..measure.harness import Harness
from ..plans.compiling import CompiledPath
from ..plans.libraries import load_fitted
from ..record.blend import Blend
from ..record.store import Fits
from ..runtime.cells import PlanError
from ..runtime.errors import DSAgentError
from ..runtime.fitting import FittedPath
from ..runtime.model import Model
from ..task.kinds import by_kind
from ..task.table import Table
from ..workers.executor import WorkerFailure
from .evaluator import Evaluator


def model_of(evaluator: Evaluator, ensemble: Blend) -> Callable[[], Model]:
    harness, paths = evaluator.harness, [evaluator.compile(each.path) for each in ensemble.used]
    weights = [member.weight for member in ensemble.used]
    cells = [(path.key, path.cells) for path in paths]
    basis = harness.table, cells, weights, ensemble.decision, ensemble.spec.rows, ensemble.spec.fit
    make = functools.partial(assemble, evaluator, harness, paths, ensemble)
    # The user may fit their model again, or set its parameters.
    return lambda: copy.copy(evaluator.kept("model", basis, make))


def fold_model_of(evaluator: Evaluator, ensemble: Blend) -> Callable[[int], Model]:
    paths = [evaluator.compile(member.path) for member in ensemble.used]
    return functools.partial(assemble, evaluator, evaluator.harness, paths, ensemble)


def assemble(
    evaluator: Evaluator,
    harness: Harness,
    paths: Sequence[CompiledPath],
    ensemble: Blend,
    fold: int | None = None,
) -> Model:
    table = harness.table
    try:
        with evaluator.working():
            fits = harness.fits(paths, fold, ensemble.spec.rows, bool(ensemble.spec.fit))
    except (PlanError, WorkerFailure) as error:
        raise DSAgentError(f"The ensemble could not be fitted. {error}") from None
    return build_model(table, paths, fits, ensemble)


@by_kind
def build_model(
    table: Table, paths: Sequence[CompiledPath], fits: Sequence[Fits], ensemble: Blend
) -> Model:
    # Equal bytes give one object, which lets the model run a shared step once.
    load = functools.cache(load_fitted)
    members = [
        [
            [FittedPath(tuple(map(load, parts[:-1])), load(parts[-1])) for parts in folds]
            for folds in targets
        ]
        for targets in fits
    ]
    once = ensemble.spec.fit and not table.split.refits
    model = Model(
        [path.cells for path in paths],
        [member.weight for member in ensemble.used],
        table.problem,
        None if once else replace(table.scheme, final_rows=ensemble.spec.rows),
        ensemble.decision,
        table.schema.columns,
        table.task.weight,
    )
    return handed_out(model._adopt(members, table.schema, table.problem), table)


@by_kind
def handed_out(model: Model, table: Table) -> Model:
    """Return the model with whatever else it needs to predict."""
    return model
