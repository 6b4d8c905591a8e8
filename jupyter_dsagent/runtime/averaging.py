"""Average an ensemble's fitted paths: each step runs once, and large batches use the cores."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from .cells import PlanError
from .errors import DSAgentError
from .estimators import without_false_alarms
from .fitting import FittedModel, FittedPath
from .per_text import texts_kept_apart
from .quick.inputs import Inputs
from .quick.route import Encodings
from .quick.trees import MANY_ROWS

# One path's fits: for each target, one per fold.
MemberFits = list[list[FittedPath]]

MOST_THREADS = 8
ROWS_IN_FLIGHT = 1_000_000  # each thread holds the matrices of a whole batch


@dataclass(frozen=True)
class _Group:
    """The models of one target and fold that get the same frame."""

    target: int
    inputs: Inputs
    models: list[tuple[float, FittedModel]]

    def total(self) -> np.ndarray:
        shared = Encodings(self.inputs)
        return sum(
            (
                share * applied(model.name, model.predict_shared, shared)
                for share, model in self.models
            ),
            np.zeros(1),
        )


def averaged(
    members: Sequence[MemberFits], weights: Sequence[float], X: pd.DataFrame
) -> np.ndarray:
    """Return the weighted mean of the members' fold models, with the targets side by side."""
    totals = [np.zeros(1) for _ in members[0]]
    groups = _groups(members, np.asarray(weights, dtype=float) / np.sum(weights), X)
    with without_false_alarms(), texts_kept_apart():
        for target, total in (
            _on_threads(groups, len(X)) if len(X) >= MANY_ROWS else _in_turn(groups)
        ):
            totals[target] = totals[target] + total
    return np.hstack([total / len(fits) for total, fits in zip(totals, members[0], strict=True)])


def applied(plan: str, action: Callable[[Any], Any], rows: Any) -> Any:
    """Run a part of a plan on new rows, and name the plan if that fails."""
    try:
        return action(rows)
    except DSAgentError:
        raise
    except Exception as error:
        raise PlanError(
            f"{plan} failed on these rows with {type(error).__name__}: {error}. Mend the rows, "
            "or make the plan allow for them."
        ) from error


def _groups(members: Sequence[MemberFits], shares: np.ndarray, X: pd.DataFrame) -> Iterator[_Group]:
    """Run the steps, fold by fold. A frame stays while folds have the same fitted steps."""
    frames: dict[tuple[int, ...], pd.DataFrame] = {(): X}
    inputs: dict[tuple[int, ...], Inputs] = {}
    for target, fits in enumerate(zip(*members, strict=True)):
        for paths in zip(*fits, strict=True):
            runs = [tuple(map(id, path.steps)) for path in paths]
            needed = {run[:length] for run in runs for length in range(len(run) + 1)}
            frames = {run: frame for run, frame in frames.items() if run in needed}
            inputs = {run: read for run, read in inputs.items() if run in needed}
            for run, path in dict(zip(runs, paths, strict=True)).items():
                for done, step in enumerate(path.steps):
                    if run[: done + 1] not in frames:
                        before = frames[run[:done]]
                        frames[run[: done + 1]] = applied(step.name, step.transform, before)
                if run not in inputs:
                    inputs[run] = path.model.inputs(frames[run])
                own = (place for place, other in enumerate(runs) if other == run)
                yield _Group(target, inputs[run], [(shares[i], paths[i].model) for i in own])


def _in_turn(groups: Iterable[_Group]) -> Iterator[tuple[int, np.ndarray]]:
    return ((group.target, group.total()) for group in groups)


def _on_threads(groups: Iterable[_Group], rows: int) -> Iterator[tuple[int, np.ndarray]]:
    """Yield in the groups' order, so that the sum is the same on any number of cores.

    Steps, and models that are not of the usual form, stay on this thread: they may share state.
    """
    pools = ThreadpoolController().select(user_api="blas")
    cores = _cores(pools)
    threads = min(cores, MOST_THREADS, ROWS_IN_FLIGHT // rows)
    if threads < 2:
        yield from _in_turn(groups)
        return
    started: deque[tuple[int, Future[np.ndarray]]] = deque()
    with pools.limit(limits=cores // threads), ThreadPoolExecutor(threads) as executor:
        for group in groups:
            if all(model.route.is_short for _, model in group.models):
                future = executor.submit(group.total)
            else:
                future = Future()
                future.set_result(group.total())
            started.append((group.target, future))
            while started and (len(started) > 2 * threads or started[0][1].done()):
                target, future = started.popleft()
                yield target, future.result()
        yield from ((target, future.result()) for target, future in started)


def _cores(pools: ThreadpoolController) -> int:
    """A limit that the user has set on NumPy's threads holds here too."""
    return min([joblib.cpu_count(), *(pool["num_threads"] for pool in pools.info())])
