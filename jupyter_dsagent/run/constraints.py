"""What the constraints cost: one built-in path, measured again with its signs lifted."""

import re
from collections.abc import Sequence
from dataclasses import asdict, replace

from ..measure.harness import Harness
from ..planners.base import YARDSTICK
from ..plans.compiling import CompiledPath, Compiler
from ..plans.literals import ROUNDS, keyword_literals, with_rounds
from ..plans.plan import Plan, PlanPath
from ..record.result import Entry
from ..record.store import Store
from ..tables.profile import Profile
from ..task.findings import Finding
from ..task.metrics.price import Price
from ..task.table import Table, prepare
from .evaluator import Evaluator

SIGNS = re.compile(r"^signs = .*$", re.MULTILINE)
NO_SIGNS = "signs = (0,) * len(increasing + decreasing)"


def price_constraints(evaluator: Evaluator, ranked: Sequence[Entry]) -> None:
    """Note the cost for the findings. The yardstick tells it, as the quickest of the models."""
    plans, table = evaluator.state.plans, evaluator.table
    usable = [e for e in ranked if SIGNS.search(plans[e.path.names[-1]].source) and e.result]
    if not usable:
        return
    entry = min(usable, key=lambda entry: YARDSTICK not in entry.path)
    plan = plans[entry.path.names[-1]]
    free = prepare(evaluator.source.frame, replace(table.task, increasing=(), decreasing=()))
    compiler = Compiler(free.key, evaluator.namespace)

    def compiled(twin: Plan) -> CompiledPath:
        return compiler.compile(entry.path, plans | {twin.name: twin})

    twin = replace(plan, source=SIGNS.sub(NO_SIGNS, plan.source))
    harness = Harness(free, Store(None), evaluator.dispatcher)
    count = keyword_literals(twin).get(ROUNDS)
    if plan.author == "built-in" and count and not table.problem.quantile:
        longer = compiled(with_rounds(twin, 3 * count))
        _, result = harness.measure(longer, rounds=lambda n: compiled(with_rounds(twin, n)))
    else:
        _, result = harness.measure(compiled(twin))
    if result.failure is not None:
        evaluator.outbox.notify(f"The cost of the constraints is unknown. {result.failure}")
        return
    assert entry.result is not None
    price = Price.of(table, (entry.result.predictions, None), (result.predictions, None))
    about = {"path": str(entry.path), "key": entry.result.key, "metric": table.metric.name}
    evaluator.outbox.post({"kind": "constraints", **about, "price": asdict(price)})


def sentinel_findings(profile: Profile, table: Table) -> list[Finding]:
    """Say where a constraint has overruled the usual reading of a value as "unknown"."""
    marks = {name: profile[name].sentinel for name in table.problem.signs}
    remedy = 'If it means "unknown", blank it in the table and in new rows.'
    return [
        Finding(
            "constraints",
            name,
            f"{name!r} is constrained, so its {mark:g} is read as a real value. {remedy}",
        )
        for name, mark in marks.items()
        if mark is not None
    ]


def constraint_findings(evaluator: Evaluator) -> list[Finding]:
    """Return the latest cost, while the path that told it is unchanged."""
    metric = evaluator.table.metric
    for note in [note for note in evaluator.state.notes if note["kind"] == "constraints"][-1:]:
        path = PlanPath.parse(note["path"])
        is_current = evaluator.state.holds(path) and evaluator.compile(path).key == note["key"]
        if is_current and note["metric"] == metric.name:
            price = Price(**note["price"])
            message = f"On {path}, the constraints cost {price.in_words(metric)} without them."
            if price.low > 0:
                message += " That is more than chance, so check the direction of each."
            elif price.high < 0:
                message += " So they help, by keeping the model from following noise."
            return [Finding("constraints", None, message)]
    return []
